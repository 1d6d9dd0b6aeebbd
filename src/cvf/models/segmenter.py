"""SAM 2.1 (Ravi et al., 2024), which outlines the object under a point."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from cvf.hardware import has_bfloat16
from cvf.media import resize, to_tensor
from cvf.models.backbone import standardise
from cvf.models.outlining import region_at, spread_over, stability

if TYPE_CHECKING:
    from transformers import Sam2Model

IMAGE_SIZE = 512  # half the side that SAM was trained at, for a quarter of the work
_FEATURE_STRIDES = (4, 8, 16)  # of the three maps that the mask decoder reads
_REMEMBERED = 4  # photos whose features are kept, at 4 MB each
_HINT_POINTS = 3
# The weights in a mask's score, by logistic regression on photos that a detector labelled.
_OVERLAP, _QUALITY, _STABILITY, _LOG_AREA, _SUPPORT = 2.5, 2.6, 6.0, 3.0, 4.5
_PINNED, _MISSED = -0.7, -100.0  # for a mask that holds a pin, and for one that does not hold the point
_LEAST_STABILITY = 0.7  # under one in ten vaguer masks is right, and a ragged cut looks worse than a bend
_MAX_LOGIT = 8.0  # so that no mask is sure enough to overrule all others
_cache_lock = threading.Lock()


class Candidates(NamedTuple):
    """SAM's answers to some prompts, on the CPU. They cover the whole photo, squashed to a square."""

    logits: Tensor  # (M, 128, 128): positive inside
    quality: Tensor  # (M,): SAM's own estimate of each mask's intersection over union with the truth


class Segmenter(nn.Module):
    """Holds SAM as `sam`, set up for square images of `IMAGE_SIZE`."""

    def __init__(self, sam: "Sam2Model") -> None:
        super().__init__()
        self.sam = sam
        self._features: dict[tuple[object, ...], list[Tensor]] = {}  # the latest last

    @property
    def device(self) -> torch.device:
        return self.sam.device

    @property
    def dtype(self) -> torch.dtype:
        return self.sam.dtype

    def outline(self, photo: np.ndarray, point: np.ndarray, pins: np.ndarray, hint: np.ndarray) -> np.ndarray | None:
        """Logits, at the uint8 `photo`'s size, of the whole object at `point` `(x, y)`, if there is a clear one.

        SAM knows edges, but takes one point for a sleeve as readily as for the person. `hint` has the logits of a
        network that knows wholes and is vague about edges. It adds prompts, and helps to choose among the answers.
        """
        features, size = self.encode(photo), np.array(photo.shape[1::-1])
        region = region_at(hint > 0, point)
        points = spread_over(region, point, _HINT_POINTS) / size

        answers = [self.at_points(features, points[:, None])]  # each point alone
        if region.any():
            left, top, width, height = cv2.boundingRect(region)
            box = np.array([[left, top, left + width, top + height]]) / np.tile(size, 2)
            answers += [self.at_points(features, points[None]), self.in_boxes(features, box)]
        masks = Candidates(*map(torch.cat, zip(*answers)))

        scores = _scores(masks, points, pins / size, hint)
        if stability(masks.logits[scores.argmax()]) < _LEAST_STABILITY:
            return None
        # The likely masks vote, which outvotes a neighbour or a hole that only one of them has.
        logits = torch.tensordot(scores.softmax(0), masks.logits.clamp(-_MAX_LOGIT, _MAX_LOGIT), 1)
        return cv2.resize(logits.numpy(), size.tolist(), interpolation=cv2.INTER_CUBIC)

    def encode(self, photo: np.ndarray) -> list[Tensor]:
        """The features of a uint8 photo. This is nearly all the work, so the last few photos' are kept."""
        square = resize(photo, (IMAGE_SIZE, IMAGE_SIZE))
        key = (hashlib.sha256(square.tobytes()).digest(), self.device, self.dtype)
        with _cache_lock:
            features = self._features.pop(key, None)
        if features is None:
            features = self.sam.get_image_embeddings(standardise(to_tensor(square[None], self.device)).to(self.dtype))
        with _cache_lock:
            self._features[key] = features
            if len(self._features) > _REMEMBERED:
                del self._features[next(iter(self._features))]
        return features

    def at_points(self, features: list[Tensor], points: np.ndarray) -> Candidates:
        """Three masks, from a part to a whole, for each prompt of `points` `(prompts, P, 2)`.

        Points are `(x, y)` as shares of the photo's width and height.
        """
        return self._ask(features, multimask_output=True, input_points=self._in_pixels(points))

    def in_boxes(self, features: list[Tensor], boxes: np.ndarray) -> Candidates:
        """One mask for each of `boxes` `(prompts, 4)`: left, top, right and bottom, as shares of the photo."""
        return self._ask(features, multimask_output=False, input_boxes=self._in_pixels(boxes))

    def _in_pixels(self, shares: np.ndarray) -> Tensor:
        return torch.tensor(shares[None] * IMAGE_SIZE - 0.5, dtype=torch.float32, device=self.device)

    def _ask(self, features: list[Tensor], **prompt: Tensor | bool) -> Candidates:
        answer = self.sam(image_embeddings=features, **prompt)
        return Candidates(answer.pred_masks.flatten(0, 2).float().cpu(), answer.iou_scores.flatten().float().cpu())

    @staticmethod
    def check_config(config: dict[str, Any], name: object) -> None:
        if config.get("model_type") not in ("sam2", "sam2_video"):
            raise ValueError(f"{name} does not hold SAM 2 in transformers' format, as facebook/sam2.1-hiera-tiny does")

    @classmethod
    def from_pretrained(
        cls, folder: str | os.PathLike[str], *, dtype: torch.dtype | Literal["auto"] | None = None, device: str = "cpu"
    ) -> Self:
        """Load SAM from a local folder: by default in bfloat16, if that is native on the `device` it is meant for."""
        from transformers import Sam2Config, Sam2Model

        stored = json.loads(Path(folder, "config.json").read_bytes())
        cls.check_config(stored, folder)
        # Meta's checkpoints are of the video model, which holds the image model.
        config = Sam2Config(**{key: stored[key] for key in Sam2Config.sub_configs if key in stored})
        config.vision_config.backbone_config.image_size = [IMAGE_SIZE, IMAGE_SIZE]
        config.vision_config.backbone_feature_sizes = [[IMAGE_SIZE // stride] * 2 for stride in _FEATURE_STRIDES]
        config.prompt_encoder_config.image_size = IMAGE_SIZE
        dtype = dtype or (torch.bfloat16 if has_bfloat16(device) else torch.float32)
        with _quiet():
            sam, report = Sam2Model.from_pretrained(
                folder, config=config, dtype=dtype, use_safetensors=True, output_loading_info=True
            )
        if report["missing_keys"]:
            raise ValueError(f"the weight {min(report['missing_keys'])} is missing")
        for weight in (*sam.parameters(), *sam.buffers()):  # out of the file's mapping, so that it can be replaced
            weight.data = weight.data.clone()
        return cls(sam).eval()

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        with _quiet():
            self.sam.save_pretrained(folder)


def _scores(masks: Candidates, points: np.ndarray, pins: np.ndarray, hint: np.ndarray) -> Tensor:
    """How likely each mask is to be the whole object at `points[0]`. The first masks answer each point alone."""
    side = masks.logits.shape[-1]
    inside = (masks.logits > 0).flatten(1).float()
    believed, areas = torch.from_numpy(cv2.resize(hint, (side, side))).sigmoid().flatten(), inside.sum(1)
    columns, rows = torch.from_numpy(np.vstack([points, pins]) * side).long().clamp(0, side - 1).T
    holds, holds_pins = inside[:, rows * side + columns].tensor_split([len(points)], 1)

    def overlap(others: Tensor) -> Tensor:
        shared = inside @ others.T
        return shared / (areas[:, None] + others.sum(1) - shared + 1)

    # One object is found again from any point in it. Two objects together are found from none.
    found_again = overlap(inside[: 3 * len(points)]).unflatten(1, (-1, 3)).amax(2)
    support = (found_again * holds).sum(1) / holds.sum(1).clamp(min=1)
    scores = _OVERLAP * overlap(believed[None])[:, 0] + _QUALITY * masks.quality + _STABILITY * stability(masks.logits)
    scores += _LOG_AREA * areas.log1p() + _SUPPORT * support
    return scores + _PINNED * holds_pins.any(1) + _MISSED * (1 - holds[:, 0])


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the progress bars that transformers shows for reading and writing local files."""
    from transformers.utils import logging

    def hidden(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return factory(*args, **kwargs | {"disable": True})

    previous = logging.set_tqdm_hook(hidden)
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous)
