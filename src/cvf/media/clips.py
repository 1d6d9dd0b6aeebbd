"""Frames with their rate."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np

from cvf.media.framing import Size

RATE_FRAMES = 6  # the last this many frames set the rate
PAUSE = 0.3  # seconds. A frame that is shown for longer is a pause, unless all of them are
_USUAL_RATES = [Fraction(rate) for rate in (8, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 120)]
_GIF_TICK, _OTHER_TICK = 0.01, 0.001  # seconds, to which files round their times


class Clip(NamedTuple):
    frames: np.ndarray  # uint8 (T, H, W, 3)
    fps: Fraction | None = None


def stack(frames: Sequence[np.ndarray], what: str) -> np.ndarray:
    check_one_size([(frame.shape[0], frame.shape[1]) for frame in frames], what)
    return np.stack(frames)


def check_one_size(sizes: Iterable[Size], what: str) -> None:
    distinct = [f"{width}x{height}" for height, width in dict.fromkeys(sizes)]
    if len(distinct) > 1:
        raise ValueError(f"{what} must have one size, got {' and '.join(distinct[:3])}")


def frame_rate(gaps: Sequence[float], stated: Sequence[Fraction] = ()) -> Fraction | None:
    """The rate at which a video last moved, from the seconds between its frames.

    It is a `stated` rate if the frames keep to it, which spares 29.97 from rounding.
    """
    gaps = [gap for gap in gaps if gap > 0]
    moving = [gap for gap in gaps if gap <= PAUSE]
    if len(moving) > 1:
        gaps = moving
    if not gaps:
        return stated[0] if stated else None
    # A GIF at 30 fps has gaps of 3, 4 and 3 ticks. Only their mean is right, and only to a tick over their sum.
    in_ticks = np.divide(gaps, _GIF_TICK)
    tick = _GIF_TICK if np.allclose(in_ticks, in_ticks.round(), atol=1e-3) else _OTHER_TICK
    typical = median_low(gaps[1 - RATE_FRAMES :])
    steady = [gap for gap in gaps if abs(gap - typical) <= tick + typical / 10]
    mean = fmean(steady)
    for rate in stated:
        if abs(1 / rate - mean) < mean / 50 + _OTHER_TICK:
            return rate
    error = max(tick / len(steady) if np.ptp(steady) > tick / 2 else 0, 0.7 * _OTHER_TICK)
    usual = min(_USUAL_RATES, key=lambda rate: abs(1 / rate - mean))
    return usual if abs(1 / usual - mean) < error else Fraction(1 / mean).limit_denominator(1001)
