"""Training of the animator's outliner: from one point of an object to all of it, on model-labelled photos."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.data.outlines import OutlinedPhoto, read_outlined
from cvf.data.scenes import random_shape
from cvf.media import resize, to_tensor
from cvf.models.grouping import STRIDE, lone_drags
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.render import Box
from cvf.training.footage import Footage
from cvf.training.objective import Batch, Example, Objective

_POINTS = 2  # asked about each picture, whose features they share
_CLOSE_UP_SHARE = 0.5  # of the examples, which are framed as the outliner's second look is
_PASTE_SHARE = 0.25  # of the examples, whose object is pasted in: that teaches edges where meaning is no help
_DETECTED_ODDS = 3.0  # of a whole object being asked about, against a region that the detector did not name
_MISS_COST = 1.5  # leaving part of an object behind looks worse than taking some background along


@dataclass(frozen=True)
class Photos(Footage):
    """Labelled photos in the place of videos."""

    entries: list[Path]

    def windows(self, length: int, augment: bool) -> Any:
        return self

    def draw(self, rng: np.random.Generator) -> OutlinedPhoto:
        return read_outlined(self.entries[rng.integers(len(self.entries))])

    def identity(self) -> dict[str, str]:
        return {"set of photos": hashlib.sha256(repr([entry.name for entry in self.entries]).encode()).hexdigest()[:12]}

    def counts(self) -> dict[str, int]:
        return {"videos": len(self.entries), "frames": len(self.entries), "held_out": 0}


class OutlineObjective(Objective):
    """Cross-entropy and soft intersection over union. The rest of the network stays as it is."""

    window_length = 1

    def __init__(self, network: TrajectoryNetwork, size: tuple[int, int]) -> None:
        super().__init__()
        self.network, self.size = network.requires_grad_(False), size
        network.add_outliner().requires_grad_(True)

    def example(self, windows: Any, rng: np.random.Generator) -> Example:
        while True:  # until a view holds something to point at
            labelled = windows.draw(rng)
            photo, masks = labelled.photo, labelled.masks
            odds = np.where(labelled.detected, _DETECTED_ODDS, 1) * masks.mean((1, 2)) ** 0.25
            subject = int(rng.choice(len(masks), p=odds / odds.sum()))
            if rng.random() < _PASTE_SHARE:
                photo, masks, subject = *_pasted(photo, masks[subject], windows.draw(rng), rng), 0
            view = _close_up(masks[subject], rng) if rng.random() < _CLOSE_UP_SHARE else _wide(photo.shape[:2], rng)
            if example := self._asked(photo[view.slices], masks[:, *view.slices], subject, rng):
                return example

    def _asked(self, photo: np.ndarray, masks: np.ndarray, subject: int, rng: np.random.Generator) -> Example | None:
        """The picture, recoloured and perhaps mirrored, with a point on the subject and others on any object."""
        cells, mirror = (self.size[0] // STRIDE, self.size[1] // STRIDE), slice(None, None, rng.choice([1, -1]))
        targets = np.stack([resize(mask[:, mirror].astype(np.float32), cells) for mask in masks]).clip(0, 1)
        areas = targets.sum((1, 2))
        # A point on two objects means the smaller one, such as the tie and not the man.
        own = [(target > 0.5) & ~(targets[areas < area] > 0.5).any(0) for target, area in zip(targets, areas)]
        visible = [index for index, where in enumerate(own) if where.mean() > 0.004]
        if subject not in visible:
            return None
        asked = [subject, *rng.choice(visible, _POINTS - 1)]
        colours = np.eye(3) * rng.uniform(0.7, 1.2) + rng.normal(0, 0.07, (3, 3))
        colours = colours[rng.permutation(3)] if rng.random() < 0.15 else colours
        return {
            "photo": cv2.transform(resize(photo[:, mirror], self.size), colours),
            "points": np.stack([STRIDE * _point_in(own[index], rng) for index in asked]),
            "masks": targets[asked],
        }

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        assert self.network.outliner is not None
        features = [level.repeat_interleave(_POINTS, 0) for level in self.network.backbone(to_tensor(batch["photo"]))]
        logits = self.network.outliner(features, lone_drags(batch["points"].flatten(0, 1))).outline()
        true = batch["masks"].flatten(0, 1)
        errors = F.binary_cross_entropy_with_logits(
            logits, true, pos_weight=true.new_tensor(_MISS_COST), reduction="none"
        )
        shared = (logits.sigmoid() * true).sum((1, 2))
        return {
            # Relative to the object's area, so that a small one counts nearly as much as a large one.
            "cross_entropy": (errors.mean((1, 2)) / (true.mean((1, 2)) + 0.1)).mean(),
            "overlap": (1 - shared / ((logits.sigmoid() + true).sum((1, 2)) - shared)).mean(),
        }


def _point_in(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As people point: anywhere, but seldom near the edge."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1].ravel().astype(float)
    row, column = divmod(rng.choice(len(depth), p=depth / depth.sum()), mask.shape[1])
    return np.array([column + 0.5, row + 0.5], np.float32)


def _wide(size: tuple[int, ...], rng: np.random.Generator) -> Box:
    sides = (np.array(size) * rng.uniform(0.75, 1, 2)).astype(int).clip(min=1)
    top, left = rng.integers(size - sides + 1)
    return Box(left, top, left + sides[1], top + sides[0])


def _close_up(mask: np.ndarray, rng: np.random.Generator) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margins = (max(width, height, max(mask.shape) / 4) * rng.uniform(0.05, 0.55, 4)).astype(int) * [-1, -1, 1, 1]
    return Box(*(margins + (left, top, left + width, top + height))).inside(Box.whole(mask.shape))


def _pasted(
    source: np.ndarray, mask: np.ndarray, scene: OutlinedPhoto, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`scene` with the object in `mask`, or a random shape of `source`, on top. Its mask comes first."""
    size = scene.photo.shape[:2]
    is_cut = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    if is_cut or rng.random() < 0.3:
        source, alpha = resize(source, (size[0], size[1])), random_shape(size, rng).astype(np.float32)
    else:
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        centre = np.array([left + width / 2, top + height / 2])
        zoom = min(rng.uniform(0.25, 0.8) * min(size) / max(width, height), 2)
        motion = cv2.getRotationMatrix2D(centre, rng.normal(0, 12), zoom)
        motion[:, 2] += rng.uniform(0.25, 0.75, 2) * size[::-1] - centre
        source, alpha = (cv2.warpAffine(part, motion, size[::-1]) for part in (source, mask.astype(np.float32)))
    soft, top_most = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.3, 0.9)), alpha > 0.5
    return cv2.blendLinear(source, scene.photo, soft, 1 - soft), np.stack([top_most, *(scene.masks & ~top_most)])
