"""Tell the picture that moves from what is fixed to the screen."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from cvf.between.steps import FramePair, View
from cvf.media import resize
from cvf.motion.masks import grown, region_around, shares
from cvf.motion.overlays import Sketch, find_overlay, picture_box

_PAINTED_PIXELS = 10_000  # a larger overlay is painted over on a smaller copy, since the time grows with its area


class Picture(NamedTuple):
    """A step's two frames without what is fixed to the screen: bars, captions and logos."""

    first: View
    second: View
    fixed: np.ndarray | None  # bool (H, W)
    shown: np.ndarray  # (h, w): 0 where it hides the picture, and otherwise 1


def find_picture(earlier: FramePair | None, step: FramePair, later: FramePair | None) -> Picture:
    first, second, size = step.first, step.second, step.forward.shape[:2]
    steps = [each for each in (earlier, step, later) if each and each.moves]
    frames = _frames_of(steps)
    inside = picture_box(frames)
    # In two frames alone, much stays the same by chance. Three are tried for a caption that comes or goes.
    runs = [steps, steps[:2], steps[1:]] if len(steps) == 3 else [steps]
    overlay = next((found for run in runs if (found := _overlay(run, inside)) is not None), None)
    if overlay is None and frames[0][inside].shape == frames[0].shape:
        return Picture(first, second, None, np.ones(size, np.float32))
    fixed = np.ones(frames[0].shape[:2], bool)
    fixed[inside] = False
    if overlay is not None:
        overlay = grown(overlay, 1)  # with its soft rim
        fixed |= overlay
        first, second = _without(first, overlay), _without(second, overlay)
    return Picture(first, second, fixed, (shares(fixed, size) == 0).astype(np.float32))


def _frames_of(steps: Sequence[FramePair]) -> list[np.ndarray]:
    return [steps[0].first.eight_bits, *(step.second.eight_bits for step in steps)]


def _overlay(steps: Sequence[FramePair], inside: tuple[slice, slice]) -> np.ndarray | None:
    cameras = accumulate((step.camera for step in reversed(steps)), lambda so_far, further: further @ so_far)
    return find_overlay([*map(Sketch, _frames_of(steps))], np.stack(list(cameras))[:, :2], inside)


def _without(view: View, overlay: np.ndarray) -> View:
    """With `overlay` painted over, so that no ghost of it moves with the picture."""
    region, pixels = region_around(overlay, 4), view.pixels.copy()
    patch, hole = pixels[region], overlay[region].copy()
    shrink = max(1.0, (np.count_nonzero(hole) / _PAINTED_PIXELS) ** 0.5)
    size = (math.ceil(hole.shape[0] / shrink), math.ceil(hole.shape[1] / shrink))
    small_hole = (shares(hole, size) > 0).view(np.uint8)
    painted = cv2.merge([cv2.inpaint(plane, small_hole, 1, cv2.INPAINT_NS) for plane in cv2.split(resize(patch, size))])
    cv2.copyTo(resize(painted, patch.shape[:2]), hole.view(np.uint8), patch)
    return View(pixels, view.time)
