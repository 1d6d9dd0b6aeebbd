"""Outlines of real objects, model-labelled by DINOv2, so that generated scenes can move them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from tqdm.auto import tqdm

from cvf.data.cache import CachedVideo
from cvf.extras import require
from cvf.hardware import has_bfloat16
from cvf.media import resize, to_tensor

_FRAMES, _SEEDS = 2, 4  # for each video, and for each of its frames
_GRID = (18, 24)


class ObjectBank:
    """Masks found once for each video and kept beside it in the cache."""

    def __init__(self, videos: Sequence[CachedVideo], teacher: str) -> None:
        self.suffix = "." + "".join(filter(str.isalnum, teacher))
        for video in tqdm(videos, "Outlining objects", disable=None, leave=False):
            path = video.path.with_suffix(self.suffix)
            with FileLock(video.path.with_suffix(".lock")):
                if not path.exists():
                    frames = video.frames()
                    indices = np.linspace(0, len(frames) - 1, _FRAMES + 2)[1:-1].astype(int)
                    found = [(index, mask) for index in indices for mask in _outline(frames[index], teacher)]
                    with path.with_suffix(".part").open("wb") as file:
                        np.savez_compressed(file, frames=[i for i, _ in found], masks=[mask for _, mask in found])
                    path.with_suffix(".part").replace(path)

    def draw(self, video: CachedVideo, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
        """A frame of `video` and a uint8 mask of one object in it, if it has any."""
        with np.load(video.path.with_suffix(self.suffix)) as stored:
            if not len(stored["frames"]):
                return None
            pick = rng.integers(len(stored["frames"]))
            return np.array(video.frames()[stored["frames"][pick]]), stored["masks"][pick]


@cache
def _load_teacher(name: str) -> Any:
    return require("transformers", "dino").AutoModel.from_pretrained(name, attn_implementation="eager").eval()


@torch.inference_mode()
def _outline(frame: np.ndarray, teacher: str) -> list[np.ndarray]:
    """Grow regions from the patches that the teacher attends to most, then snap them to the picture's edges."""
    pixels = (to_tensor(resize(frame, (14 * _GRID[0], 14 * _GRID[1])))[None] - 0.45) / 0.226
    with torch.autocast("cpu", enabled=has_bfloat16("cpu")):
        output = _load_teacher(teacher)(pixels, output_attentions=True)
    tokens = output.last_hidden_state[0, 1:].float()
    tokens = F.normalize(tokens - tokens.mean(0), dim=1)
    attention = output.attentions[-1][0, :, 0, 1:].float().mean(0).view(_GRID).numpy()
    interest, masks = cv2.medianBlur(attention, 3), []
    for _ in range(_SEEDS):
        seed = int(interest.argmax())
        region = np.arange(len(tokens)) == seed
        for _ in range(4):
            likeness = (tokens @ F.normalize(tokens[region].mean(0), dim=0)).view(_GRID).numpy()
            labels = cv2.connectedComponents((likeness > min(0.3, likeness.flat[seed] - 1e-3)).astype(np.uint8))[1]
            region = (labels == labels.flat[seed]).ravel()
        inside = region.reshape(_GRID)
        fresh = (interest[inside] >= 0).mean() > 0.7
        interest[inside] = -1
        thing = 0.012 < inside.mean() < 0.5 and inside.any(0).mean() < 0.85  # floors and crowds span the frame
        if fresh and thing and attention[inside].mean() > attention.mean():
            masks.append(_snap(frame, np.where(inside, likeness, np.minimum(likeness, 0.3))))
    return [mask for mask in masks if mask.mean() > 0.01]


def _snap(frame: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    small = resize(frame, (frame.shape[0] // 2, frame.shape[1] // 2))
    kinds = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD], np.uint8)
    labels = kinds[np.digitize(resize(likeness, small.shape[:2]), [0.2, 0.36, 0.62])]
    cv2.setRNGSeed(0)
    cv2.grabCut(small, labels, None, np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    mask = cv2.morphologyEx(labels % 2 * np.uint8(255), cv2.MORPH_CLOSE, np.ones((3, 3)))
    return (cv2.GaussianBlur(resize(mask, frame.shape[:2]), (0, 0), 1.5) > 127).astype(np.uint8)
