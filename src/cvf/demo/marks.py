"""From strokes on the page to trajectories and outlines."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from cvf.demo.forms import Mark
from cvf.media import Size
from cvf.scene import Outliner, find_objects
from cvf.scene.matting import cut_out
from cvf.scene.similarity import to_complex

BRUSH = 0.06  # its width, as a share of the picture's long side
_EVEN_POINTS = 33
_REMEMBERED = 32  # outlines, of up to 1 MB each
_TINT, _EDGE, _SHADOW = (0, 200, 255, 30), (255, 255, 255, 255), (0, 0, 0, 200)


def in_pixels(mark: Mark, size: Size) -> np.ndarray:
    return np.multiply(mark.points, size[::-1]) - 0.5


def stroke(points: np.ndarray, size: Size, width: float) -> np.ndarray:
    """A round-ended line through `points`, as uint8 from 0 to 255. One point gives a dot."""
    line = np.vstack([points[:1], points]).round().astype(np.int32)
    return cv2.polylines(np.zeros(size, np.uint8), [line], False, 255, max(1, round(width)))


def to_trajectories(marks: Sequence[Mark], size: Size) -> list[np.ndarray]:
    """The drags and pins, each at an even speed."""
    trajectories = []
    for points in (in_pixels(mark, size) for mark in marks if mark.tool == "drag"):
        points[0] = points[0].clip(0, np.subtract(size[::-1], 1))
        along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
        even = np.linspace(0, along[-1], _EVEN_POINTS if len(points) > 1 else 1)
        trajectories.append(np.stack([np.interp(even, along, axis) for axis in points.T], 1).round(2))
    return trajectories


class RememberingOutliner:
    """Keeps an outliner's last answers. They take half of a drag's time, and need only the point where it starts."""

    def __init__(self, outliner: Outliner) -> None:
        self._outliner, self.is_reliable = outliner, outliner.is_reliable
        self._answers: dict[bytes, np.ndarray | None] = {}

    def __call__(self, photo: np.ndarray, point: np.ndarray, pins: np.ndarray) -> np.ndarray | None:
        key = hashlib.sha256(f"{photo.shape} {point.tolist()} {pins.tolist()}".encode() + photo.tobytes()).digest()
        if key not in self._answers:
            if len(self._answers) == _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            self._answers[key] = self._outliner(photo, point, pins)
        return self._answers[key]


@dataclass
class _Outline:
    mask: np.ndarray  # empty for a path that holds the background
    members: list[int]


@torch.inference_mode()
def to_masks(
    photo: np.ndarray, marks: Sequence[Mark], outliner: Outliner | None, *, pins_hold: bool
) -> list[np.ndarray | None]:
    """For each trajectory, the outline that it takes once the brush has been over it, or None for the background.

    Args:
        pins_hold: Whether a pin takes an object of its own, as it does where all else moves.
    """
    size = (photo.shape[0], photo.shape[1])
    trajectories = to_trajectories(marks, size)
    if not trajectories:
        return []
    starts = np.array([path[0] for path in trajectories])
    outlines = _found(photo, trajectories, outliner, pins_hold)
    for mark in marks:
        if mark.tool in ("more", "less") and outlines:
            _brush(outlines, stroke(in_pixels(mark, size), size, BRUSH * max(size)) > 0, mark.tool == "more", starts)

    masks: list[np.ndarray | None] = [None] * len(trajectories)
    for outline in outlines:
        if outline.mask.any():
            for member in outline.members:
                outline.mask |= stroke(starts[[member]], size, 1) > 0  # whatever was brushed away
                masks[member] = outline.mask
    return masks


def _found(
    photo: np.ndarray, trajectories: list[np.ndarray], outliner: Outliner | None, pins_hold: bool
) -> list[_Outline]:
    """The objects, and an empty outline for each path that could have taken one and did not."""
    points = np.stack([np.broadcast_to(path, (_EVEN_POINTS, 2)) for path in trajectories], 1)
    wanted = np.array([pins_hold or len(path) > 1 for path in trajectories])
    outlines = []
    for found in find_objects(photo, to_complex(points + 0.5), [None] * len(wanted), wanted, outliner):
        cutout, mask = cut_out(photo, found), np.zeros(photo.shape[:2], bool)
        mask[cutout.box.slices] = cutout.alpha > 127
        outlines.append(_Outline(mask, found.members))
    taken = {member for outline in outlines for member in outline.members}
    without = [index for index in np.flatnonzero(wanted).tolist() if index not in taken]
    return outlines + [_Outline(np.zeros(photo.shape[:2], bool), [index]) for index in without]


def _brush(outlines: list[_Outline], brushed: np.ndarray, adds: bool, starts: np.ndarray) -> None:
    """Take `brushed` from every outline. If the brush `adds`, give it to the nearest."""
    distances = cv2.distanceTransform((~brushed).view(np.uint8), cv2.DIST_L2, 3)

    def distance(outline: _Outline) -> float:
        columns, rows = starts[outline.members].astype(int).T
        return float(distances[outline.mask].min(initial=distances[rows, columns].min()))

    nearest = min(outlines, key=distance)
    for outline in outlines:
        outline.mask[brushed] = adds and outline is nearest


def outline_overlay(masks: Sequence[np.ndarray | None], size: Size) -> np.ndarray:
    """RGBA to lay over the picture: each outline tinted, with an edge that shows on light and dark."""
    overlay = np.zeros((*size, 4), np.uint8)
    for mask in masks:
        if mask is not None:
            overlay[mask] = _TINT
            contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(overlay, contours, -1, _SHADOW, max(2, round(max(size) / 160)), cv2.LINE_AA)
            cv2.drawContours(overlay, contours, -1, _EDGE, max(1, round(max(size) / 320)), cv2.LINE_AA)
    return overlay
