"""A video at a higher or a steady frame rate, or in slow motion."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import cast

from cvf.between import View, betweens
from cvf.editing.progress import frame_progress
from cvf.editing.repeats import without_repeats
from cvf.hardware import keep_freed_memory
from cvf.media import Quality, WidthHeight
from cvf.media.clips import PAUSE
from cvf.media.footage import Original, open_footage
from cvf.media.timing import Frame
from cvf.media.writing import checked_rate
from cvf.pipelines.inputs import check_options

_CLOSE_ENOUGH = Fraction(1, 10)  # of a frame's time: a real frame that is this near to a moment is shown at it
_MOST_MISSING = 4  # frames in a row. A longer gap that is also longer than `PAUSE` is a pause, and stays one


def interpolate_video(
    video: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    factor: int | None = None,
    fps: Fraction | float | None = None,
    slow_motion: int = 1,
    quality: Quality = "high",
    size: int | WidthHeight | None = None,
    progress: bool = True,
) -> Path:
    """Write `video` to `output` with frames between its own, and its sound in step. This needs no model.

    Args:
        factor: Multiplies the frame rate. It is 2 unless `fps` or `slow_motion` is given.
        fps: A steady rate in place of `factor`. Dropped and repeated frames are then repaired.
        slow_motion: Makes the video this many times as long.

    ```python
    interpolate_video("clip.mp4", "smooth.mp4", fps=60)
    ```
    """
    check_options("uint8", factor=factor, slow_motion=slow_motion or 0)
    if factor is not None and fps is not None:
        raise ValueError("give factor or fps, not both")
    factor = factor or (2 if slow_motion == 1 else 1)

    keep_freed_memory()
    with open_footage(video, output, quality, size) as footage:
        rate = checked_rate(footage.rate * factor if fps is None else fps)
        reals: Iterable[_Real] = (_Real(footage, frame) for frame in footage.frames())
        if fps is not None:
            reals = without_repeats(reals)
        is_steady = fps is not None or footage.pictures_per_frame > 1
        schedule = _Steady(1 / (rate * slow_motion), 1 / footage.rate) if is_steady else _Divided(factor * slow_motion)
        with (
            frame_progress(footage.seconds, rate * slow_motion, 0, progress) as bar,
            footage.writer(rate if is_steady else rate * footage.ticks_per_frame, slow_motion) as writer,
        ):
            for frame in _retimed(reals, schedule, footage):
                writer.write(Frame(frame.content, frame.start * slow_motion, frame.end * slow_motion))
                bar.update()
        return footage.target


class _Real(View):
    def __init__(self, footage: Original, frame: Frame) -> None:
        super().__init__(footage.picture(frame, deep=True), float(frame.start))
        self.frame = frame


@dataclass
class _Divided:
    """Every frame's time in equal parts, so a variable rate stays one."""

    parts: int
    tolerance = Fraction(0)

    def moments(self, start: Fraction, end: Fraction) -> Iterator[tuple[Fraction, Fraction]]:
        """When each frame from `start` until `end` begins and ends."""
        length = (end - start) / self.parts
        return ((start + part * length, start + (part + 1) * length) for part in range(self.parts))


@dataclass
class _Steady:
    """A frame every `period`, from the first on."""

    period: Fraction
    real_period: Fraction
    origin: Fraction | None = None

    @property
    def tolerance(self) -> Fraction:
        return _CLOSE_ENOUGH * min(self.period, self.real_period)

    def moments(self, start: Fraction, end: Fraction) -> Iterator[tuple[Fraction, Fraction]]:
        origin = self.origin = start if self.origin is None else self.origin
        first, stop = (math.ceil((time - self.tolerance - origin) / self.period) for time in (start, end))
        return ((origin + tick * self.period, origin + (tick + 1) * self.period) for tick in range(first, stop))


def _retimed(reals: Iterable[_Real], schedule: _Divided | _Steady, footage: Original) -> Iterator[Frame]:
    longest_step, last = max(Fraction(PAUSE), (_MOST_MISSING + 1) / footage.rate), None
    for between in betweens(reals):
        first, last = cast("_Real", between.step.first).frame, cast("_Real", between.step.second).frame
        span = last.start - first.start
        for start, end in schedule.moments(first.start, last.start):
            if start - first.start <= schedule.tolerance or span > longest_step or not between.step.moves:
                yield Frame(first.content, start, end)
            else:
                yield Frame(between.draw(float((start - first.start) / span)), start, end)
    if last is None:
        raise ValueError("interpolation needs at least two frames, got one")
    # Nothing follows the last frame, so it is held for as long as it was shown.
    for start, end in islice(schedule.moments(last.start, last.end), None if footage.keeps_length else 1):
        yield Frame(last.content, start, end)
