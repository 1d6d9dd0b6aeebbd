"""Outlines in photos, model-labelled: a detector finds whole objects, and SAM outlines them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download
from safetensors.torch import load_file
from tqdm.auto import tqdm

from cvf.media import atomic, read_clip, resize, to_tensor
from cvf.media.reading import existing
from cvf.media.suffixes import IMAGE_SUFFIXES
from cvf.models.backbone import standardise
from cvf.models.outlining import stability
from cvf.models.segmenter import Candidates, Segmenter

DETECTOR, DETECTOR_REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
_FORMAT = 1  # part of every key, so raising it retires old labels
_LONG_SIDE = 320  # of the stored photo: a little more than the outliner sees
_DETECTOR_SIDE = 448  # enough for objects that are large enough to drag
_MIN_CONFIDENCE = 0.8
_MIN_AREA = 0.006  # share of the photo
_MAX_BOXES = 6
_PROBES = 3  # points outside the detected objects, which teach sky, ground and things that the detector lacks


@dataclass(frozen=True)
class OutlinedPhoto:
    photo: np.ndarray  # uint8 (H, W, 3)
    masks: np.ndarray  # bool (M, H, W); they may overlap
    detected: np.ndarray  # bool (M,): a whole object that the detector found, and not just a region under a probe


def find_photos(folder: str) -> list[Path]:
    files = existing(folder).rglob("*")
    return sorted(path for path in files if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("."))


def outline_photos(files: Sequence[Path], folder: Path | None = None) -> list[Path]:
    """Label the photos that the cache in `folder` lacks. Returns the entries of those that show an object."""
    folder = folder or cached_assets_path("cvf", "outlines")
    folder.mkdir(parents=True, exist_ok=True)
    teacher, entries = _Teacher(), []
    for file in tqdm(files, "Outlining photos", disable=None, leave=False):
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        entries.append(entry := folder / f"{digest[:32]}-{_FORMAT}.npz")
        with FileLock(entry.with_suffix(".lock")):
            if not entry.exists():
                photo = _scaled(read_clip(file, 1).frames[0], _LONG_SIDE)
                labelled = teacher(photo, np.random.default_rng(int(digest, 16)))
                with atomic(entry) as scratch:
                    np.savez(scratch, **vars(labelled))
    if not (labelled_entries := [entry for entry in entries if len(read_outlined(entry).masks)]):
        raise ValueError(f"found no object to outline in {len(files)} photos")
    return labelled_entries


def read_outlined(entry: Path) -> OutlinedPhoto:
    with np.load(entry) as stored:
        return OutlinedPhoto(**stored)


class _Teacher:
    """Loads its two networks when it is first called."""

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray, rng: np.random.Generator) -> OutlinedPhoto:
        size, features = photo.shape[:2], self.segmenter.encode(photo)
        masks: list[np.ndarray] = []
        if len(boxes := self._detect(photo)):
            found = self.segmenter.in_boxes(features, boxes)
            masks += [mask for mask, good in zip(_at_size(found, size), found.quality > 0.6) if good]
        detected = len(masks)

        taken = np.any([np.zeros(size, bool), *masks], 0)
        for _ in range(_PROBES):
            if taken.mean() > 0.9:
                break
            point = (rng.choice(np.argwhere(~taken)) + 0.5) / size
            found = self.segmenter.at_points(features, point[None, None, ::-1])
            sound = (found.quality > 0.8) & (stability(found.logits) > 0.85)
            apart = [m for m, good in zip(_at_size(found, size), sound) if good and m[taken].sum() < 0.1 * m.sum()]
            if apart:
                masks.append(max(apart, key=np.sum))
                taken |= masks[-1]
        stacked = np.array(masks, bool).reshape(-1, *size)
        large = stacked.mean((1, 2)) >= _MIN_AREA
        return OutlinedPhoto(photo, stacked[large], (np.arange(len(masks)) < detected)[large])

    def _detect(self, photo: np.ndarray) -> np.ndarray:
        """The boxes of the largest objects, as `Segmenter.in_boxes` takes them."""
        answer = self.detector(standardise(to_tensor(_scaled(photo, _DETECTOR_SIDE)[None])))
        confidence = answer.logits[0].softmax(1)[:, :-1].amax(1)  # the last class is "no object"
        centres, sides = answer.pred_boxes[0, confidence > _MIN_CONFIDENCE].chunk(2, 1)
        areas = sides.prod(1)
        largest = areas.argsort(descending=True)[: min(_MAX_BOXES, int((areas > 2 * _MIN_AREA).sum()))]
        return torch.cat([centres - sides / 2, centres + sides / 2], 1)[largest].clamp(0, 1).numpy()

    @cached_property
    def segmenter(self) -> Segmenter:
        from cvf import CVFPipeline

        return CVFPipeline.from_pretrained("cvf-drag-base").segmenter

    @cached_property
    def detector(self) -> Any:
        """DETR (Carion et al., 2020) on transformers' own ResNet: its file is for timm's, which needs torchvision."""
        from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

        stored = load_file(hf_hub_download(DETECTOR, "model.safetensors", revision=DETECTOR_REVISION))
        config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
        weights = {_resnet_name(key): weight for key, weight in stored.items() if "num_batches" not in key}
        return DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights).eval()


def _resnet_name(key: str) -> str:
    """A weight's name in transformers' ResNet, from its name in timm's."""
    key = key.replace("model.conv1.", "model.embedder.embedder.convolution.")
    key = key.replace("model.bn1.", "model.embedder.embedder.normalization.")
    key = key.replace("downsample.0.", "shortcut.convolution.").replace("downsample.1.", "shortcut.normalization.")
    key = re.sub(r"model\.layer(\d)\.", lambda found: f"model.encoder.stages.{int(found[1]) - 1}.layers.", key)
    key = re.sub(r"\.conv(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.convolution.", key)
    return re.sub(r"\.bn(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.normalization.", key)


def _scaled(photo: np.ndarray, long_side: int) -> np.ndarray:
    height, width = (max(1, round(side * long_side / max(photo.shape[:2]))) for side in photo.shape[:2])
    return resize(photo, (height, width))


def _at_size(masks: Candidates, size: tuple[int, ...]) -> np.ndarray:
    return (F.interpolate(masks.logits[None], size, mode="bilinear")[0] > 0).numpy()
