"""Find the frames that a file repeats to reach its frame rate. Frames are uint8 RGB arrays `(H, W, 3)`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

CADENCE_FRAMES = 13  # hold five pictures that are each shown three times, and two periods of 25 in 30 frames a second
_LONGEST_SHOWING = 5  # 24 pictures a second in a file of 120. A picture that is shown for longer has stopped
_CELLS = (64, 48)  # frames are compared as means over this many cells, which removes most of a codec's noise
_CODEC_LEVELS = 32  # how far a cell may differ in a repeat, at the worst block of a poor file
_REPEAT_SHARE = 0.2  # of the change that the frames around it make, which a repeat stays under
_RECENT_PICTURES = 5
_PERIODIC_TOLERANCE = 0.25  # of the logarithm: so few pictures give a period's pace only this closely


class Cadence(NamedTuple):
    distinct: list[int]  # the index of each picture's last showing, oldest first
    pace: float  # pictures for each frame: 0.8 for 24 pictures a second in a file of 30


def coarse_cells(frame: np.ndarray) -> np.ndarray:
    """All that is read of a frame here. It can be given in the frame's place."""
    return cv2.resize(frame, _CELLS, interpolation=cv2.INTER_AREA)


def repeated_frames(frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """For each frame, whether it shows the picture before it again, in footage that otherwise moves.

    A still scene has no repeats, and nor has one that moves very slowly: each frame changes as much as the next.
    """
    cells = [coarse_cells(frame) for frame in frames]
    repeats = np.zeros(len(cells), bool)
    changes = np.array([cv2.norm(a, b, cv2.NORM_L2) for a, b in pairwise(cells)])
    for index, (a, b) in enumerate(pairwise(cells)):
        around = changes[max(0, index - _LONGEST_SHOWING + 1) : index + _LONGEST_SHOWING]
        is_small = cv2.norm(a, b, cv2.NORM_INF) <= _CODEC_LEVELS
        repeats[index + 1] = is_small and changes[index] < _REPEAT_SHARE * around.max()
    return repeats


def find_cadence(frames: Sequence[np.ndarray] | np.ndarray) -> Cadence:
    """The pictures that lead up to the end of one shot, and the mean pace at which it shows them."""
    count = len(frames)
    firsts = np.flatnonzero(~repeated_frames(frames))
    showings = np.diff(firsts, append=count)
    # A cadence shows all pictures about equally long. One more showing than any before may still be its first repeat.
    if len(firsts) == 1 or showings[-1] > min(showings[:-1].max() + 1, _LONGEST_SHOWING):
        return Cadence(list(range(count)), 1.0)

    lasts = firsts + showings - 1
    usual = np.median(showings[-3:])
    pauses = np.flatnonzero(showings[:-1] > min(usual + 2, _LONGEST_SHOWING))
    if len(pauses):  # the motion began after it
        firsts, lasts = np.r_[lasts[pauses[-1]], firsts[pauses[-1] + 1 :]], lasts[pauses[-1] :]

    return Cadence(lasts.tolist(), _pace(firsts, lasts))


def _pace(firsts: np.ndarray, lasts: np.ndarray) -> float:
    """From the index of each picture's first and last showing."""
    recent = firsts[-_RECENT_PICTURES:]
    lately = (len(recent) - 1) / (lasts[-1] - recent[0])
    # From one repeated picture to another there are whole periods. The outermost two may be cut short, and serve
    # only if they are needed.
    repeated = np.flatnonzero(lasts > firsts)
    if len(repeated) > 3:
        repeated = repeated[1:-1]
    if len(repeated) > 1:
        periodic = (repeated[-1] - repeated[0]) / (lasts[repeated[-1]] - lasts[repeated[0]])
        if abs(np.log(periodic / lately)) < _PERIODIC_TOLERANCE:  # or else the repeats keep to no period
            return float(periodic)
    return float(lately)
