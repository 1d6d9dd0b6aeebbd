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
    evidence: np.ndarray  # the motion's, for each pixel: from -1 for the background to 1 for the thing

    def clarity(self) -> float:
        """How far the evidence steps at the outline: about 1 for a rigid object, and 0 within one."""
        inner, outer = self._sides()
        return float(self.evidence[inner].mean() - self.evidence[outer].mean()) if inner.any() and outer.any() else 0.0

    def joined(self, picture: np.ndarray) -> float:
        """The share of the outline that runs through something, with no step in colour or in motion."""
        inner, outer = self._sides()
        values = np.dstack([picture, self.evidence]).astype(np.float32)
        rim = self.mask & ~grown(self.mask, -1) & grown(outer, 1)
        steps = _local_mean(values, inner, rim) - _local_mean(values, outer, rim)
        return float(((np.linalg.norm(steps[:, :3], axis=1) < _SAME_COLOUR) & (steps[:, 3] < _SAME_MOTION)).mean())

    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mask & ~grown(self.mask, -_RIM), grown(self.mask, _RIM) & ~self.mask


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
    return Outline(without_holes(np.any([np.zeros_like(rough), *kept], 0)), evidence)


def _local_mean(values: np.ndarray, where: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Of the `values` in the mask `where`, around each pixel of the mask `at`."""
    window, chosen = (2 * _RIM + 1,) * 2, np.nonzero(at)
    total = cv2.blur(cv2.copyTo(values, where.view(np.uint8)), window)[chosen]
    return total / (cv2.blur(where.astype(np.float32), window)[chosen][:, None] + 1e-6)


def _smoothed(score: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(score, (0, 0), _SMOOTHING)
