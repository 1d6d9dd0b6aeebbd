"""Show what is behind something in a clip's last frame: from the earlier frames, and where they cannot, as texture."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import torch

from cvf.media import resize, to_tensor, to_uint8
from cvf.media.framing import shrink_quickly
from cvf.motion import fill
from cvf.motion.masks import grown, region_around
from cvf.scene.inpainting import inpaint

_RIM = 0.012  # of the long side: the band around a gap on which an earlier frame is checked
_RIM_LEVELS = 6  # by which it may differ there on average
_RIM_GRID = 90  # a rim is checked on a grid of under twice this a side, since `remap` reads at most 32,767 points
_THIN = 0.012  # of the long side: half the width of a gap that has no room for texture
_SMOOTH_REVEAL = 16  # working pixels: a strip that is never wider can do without texture, which takes longer
_COARSENESS = 2.0  # of the search for texture. It halves the time, and behind a moving thing the result looks the same
_SMOOTH_PIXELS = 20_000  # a smooth fill is made no larger than this


class Earlier(NamedTuple):
    """An earlier frame, as a source of background."""

    frame: np.ndarray  # uint8 (H, W, 3)
    matrix: np.ndarray  # (2, 3): from a pixel's index in the last frame to the background's place in this one
    hidden: np.ndarray  # bool, stretched over the frame: where this one does not show the background


def uncover(picture: np.ndarray, gap: np.ndarray, earlier: Iterable[Earlier], reveal: float) -> None:
    """Fill the uint8 `picture` in place where the bool `gap` holds, of which `reveal` working pixels will show."""
    rim_width = max(2, round(_RIM * max(gap.shape)))
    region = region_around(gap, 2 * rim_width)
    target, left = picture[region], gap[region].copy()
    corner = [region[1].start, region[0].start, 1]
    rim = _some_points(grown(left, rim_width) & ~left)
    for source in earlier:
        matrix = np.c_[source.matrix[:, :2], source.matrix @ corner]
        scale = np.divide(source.hidden.shape, gap.shape)[::-1, None]
        seen = _warped((~source.hidden).view(np.uint8), matrix * scale + [0, 0, 0.5] * (scale - 1), left.shape)
        supplied = left & seen.view(bool)
        if supplied.any() and _agrees(target, source.frame, matrix, rim[seen[rim[:, 1], rim[:, 0]] > 0]):
            part = region_around(supplied, 0)
            matrix[:, 2] = matrix @ [part[1].start, part[0].start, 1]
            shown = _warped(source.frame, matrix, left[part].shape, cv2.INTER_LINEAR)
            cv2.copyTo(shown, supplied[part].view(np.uint8), target[part])
            left ^= supplied

    if reveal > _SMOOTH_REVEAL and grown(left, -round(_THIN * max(gap.shape)) - 1).any():
        whole = np.zeros(gap.shape, np.uint8)
        whole[region] = left
        inpaint(picture, whole, coarseness=_COARSENESS)
    elif left.any():
        cv2.copyTo(_smooth(target, ~left), left.view(np.uint8), target)


def _some_points(mask: np.ndarray) -> np.ndarray:
    """`(N, 2)`: the pixels `(x, y)` of `mask`, on a grid that is as coarse as a large frame allows."""
    step = max(1, max(mask.shape) // _RIM_GRID)
    return step * np.argwhere(mask[::step, ::step])[:, ::-1]


def _agrees(picture: np.ndarray, frame: np.ndarray, matrix: np.ndarray, points: np.ndarray) -> bool:
    """Whether `frame` shows what `picture` does at `points`, which `matrix` leads into it."""
    if not len(points):
        return True
    shown = cv2.remap(frame, cv2.transform(points[None].astype(np.float32), matrix), None, cv2.INTER_LINEAR)
    return bool(max(cv2.mean(cv2.absdiff(shown, picture[None, points[:, 1], points[:, 0]]))) <= _RIM_LEVELS)


def _warped(picture: np.ndarray, matrix: np.ndarray, size: tuple[int, ...], how: int = cv2.INTER_NEAREST) -> np.ndarray:
    return cv2.warpAffine(picture, matrix, size[::-1], flags=how | cv2.WARP_INVERSE_MAP)


def _smooth(picture: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`picture` continued smoothly from where it is `known`."""
    shrink = max(1.0, (known.size / _SMOOTH_PIXELS) ** 0.5)
    size = (max(1, round(known.shape[0] / shrink)), max(1, round(known.shape[1] / shrink)))
    coverage = torch.from_numpy(shrink_quickly(known.view(np.uint8) * np.uint8(255), size) == 255).float()[None, None]
    return resize(to_uint8(fill(to_tensor(shrink_quickly(picture, size)[None]), coverage, coverage))[0], known.shape)
