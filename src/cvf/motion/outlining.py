"""Outline a moving thing: by which motion explains each pixel, and where that cannot tell, by colour."""

from typing import NamedTuple

import cv2
import numpy as np

from cvf.motion.colours import Colours
from cvf.motion.masks import closed, grown, pieces, without_holes

_NOISE_LEVELS = 4.0  # differences well under this decide nothing
_TEXTURED = 4.0  # grey levels a pixel, from which a pixel's evidence for the thing counts in full
_COLOUR_BITS = 4
_COLOUR_WEIGHT, _ROUGH_WEIGHT = 0.3, 0.1  # beside the motion's evidence, which lies within 1 of 0
_REACH = 16  # pixels beyond the rough outline, which the thing may extend to
_ROUNDS = 2
_SMOOTHING = 1.5
_RIM = 6  # pixels either side of an outline, over which its clarity is measured
_SAME_COLOUR, _SAME_MOTION = 30.0, 0.6  # steps, in grey levels and in evidence, under which a body goes on across it


class Outline(NamedTuple):
    mask: np.ndarray
    clarity: float  # how far the motion's evidence steps at it: about 1 for a rigid object, and 0 within one
    joined: float  # the share of it that runs through something, with no step in colour or in motion


def outline(
    picture: np.ndarray, slope: np.ndarray, rough: np.ndarray, as_thing: np.ndarray, as_background: np.ndarray
) -> Outline:
    """The thing in the uint8 `picture` that `rough` about covers.

    `as_thing` and `as_background` `(n, h, w)` are the differences that each motion leaves against each earlier frame.
    """
    as_thing, as_background = (
        np.stack([cv2.blur(each, (3, 3)) for each in part]) for part in (as_thing, as_background)
    )
    weights = 1 / np.arange(1, len(as_thing) + 1, dtype=np.float32)  # a thing changes its shape with time
    ratios = (as_background - as_thing) / (as_background + as_thing + _NOISE_LEVELS)
    evidence = np.tensordot(weights / weights.sum(), ratios, 1)
    # Flat background that the thing has just uncovered fits the thing's motion too.
    evidence *= np.where(evidence > 0, np.minimum(cv2.blur(slope, (3, 3)) / _TEXTURED, 1), 1)

    colours = Colours(picture, _COLOUR_BITS)
    allowed = grown(rough, _REACH)
    prior = evidence + _ROUGH_WEIGHT * (2 * cv2.blur(rough.astype(np.float32), (9, 9)) - 1)
    mask = rough & (_smoothed(prior) > 0)
    for _ in range(_ROUNDS):
        inside, outside = colours.frequencies(mask), colours.frequencies(~mask)
        likeness = ((inside - outside) / (inside + outside + 1e-4))[colours.bins]
        mask = allowed & (_smoothed(prior + _COLOUR_WEIGHT * likeness) > 0)

    found = pieces(closed(mask, 2), 1, 8)
    kept = [piece for piece in found if np.count_nonzero(piece & rough) > np.count_nonzero(piece) / 4]
    mask = without_holes(np.any([np.zeros_like(rough), *kept], 0))
    inner, outer = mask & ~grown(mask, -_RIM), grown(mask, _RIM) & ~mask
    if not (inner.any() and outer.any()):
        return Outline(mask, 0.0, 1.0)
    values, rim = np.dstack([picture, evidence]).astype(np.float32), mask & ~grown(mask, -1)
    steps = (_local_mean(values, inner) - _local_mean(values, outer))[rim & grown(outer, 1)]
    joined = (np.linalg.norm(steps[:, :3], axis=1) < _SAME_COLOUR) & (steps[:, 3] < _SAME_MOTION)
    return Outline(mask, float(evidence[inner].mean() - evidence[outer].mean()), float(joined.mean()))


def _local_mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    weight, window = where.astype(np.float32), (2 * _RIM + 1,) * 2
    return cv2.blur(values * weight[..., None], window) / (cv2.blur(weight, window)[..., None] + 1e-6)


def _smoothed(score: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(score, (0, 0), _SMOOTHING)
