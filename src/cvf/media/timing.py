"""From a track's time stamps to the times of an edit."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvf.media.clips import PAUSE

if TYPE_CHECKING:
    from av import VideoFrame

    from cvf.media.video_files import VideoFile

_JOINED_BY_APPENDING = ("mpegts", "mpeg", "ogg")  # so their time stamps may start anew
_LONGEST_GAP, _LONGEST_OVERLAP = 10, 0.1  # seconds. In those formats, more is such a new start
_ROUNDING = Fraction(1, 1000)  # seconds. Matroska stores times no finer
_LEADING_SOUND = Fraction(1, 10)  # seconds. Less than this before the first frame is the codecs' delay, and is cut


class Frame(NamedTuple):
    """One frame of an edit, with its start and end in seconds."""

    content: "VideoFrame | np.ndarray"  # as its file stores it, or as upright RGB
    start: Fraction
    end: Fraction


class Clock:
    """The seconds since `origin` of one track's frames."""

    def __init__(self, video: "VideoFile", origin: Fraction) -> None:
        self.origin, self.may_restart = origin, video.kind in _JOINED_BY_APPENDING

    def time(self, stamp: int | None, time_base: Fraction | None, expected: Fraction) -> Fraction:
        """`expected` is where the track's last frame ended."""
        if stamp is None or not time_base:
            return expected
        time = stamp * time_base - self.origin
        if self.may_restart and not -_LONGEST_OVERLAP < time - expected < _LONGEST_GAP:
            self.origin += time - expected
            return expected
        return time


def origin_of(video: "VideoFile", first: "VideoFrame") -> Fraction:
    """The stamp, in seconds, at which an edit begins: that of the `first` frame, unless sound comes well before."""
    picture = (_stamp(video, first) or 0) * (video.stream.time_base or Fraction(0))
    sounds = [
        track.start_time * track.time_base
        for track in video.container.streams.audio
        if track.start_time is not None and track.time_base
    ]
    earliest = min(sounds, default=picture)
    return earliest if picture - earliest > _LEADING_SOUND else picture


def timed(video: "VideoFile", frames: Iterable["VideoFrame"], origin: Fraction, rate: Fraction) -> Iterator[Frame]:
    """Each of the decoded `frames` lasts until the next. Their times rise, whatever their stamps say."""
    stream = video.stream
    stated_end = ((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0) - origin
    for frame, following in pairwise(chain(_started(video, frames, origin, rate), [None])):
        assert frame
        if following:
            yield frame._replace(end=following.start)
        elif video.kind == "mov" and stated_end - frame.end > PAUSE:  # a screen recording that ends idle
            yield frame._replace(end=stated_end)
        else:
            yield frame


def _started(video: "VideoFile", frames: Iterable["VideoFrame"], origin: Fraction, rate: Fraction) -> Iterator[Frame]:
    clock, period, time_base = Clock(video, origin), 1 / rate, video.stream.time_base
    last = None
    for content in frames:
        start = clock.time(_stamp(video, content), time_base, last.end if last else Fraction(0))
        if last:
            on_the_beat = last.start + round((start - last.start) * rate) * period
            if abs(start - on_the_beat) <= _ROUNDING:
                start = on_the_beat
            if start <= last.start:
                start = last.end
        last = Frame(content, start, start + period)
        yield last


def _stamp(video: "VideoFile", frame: "VideoFrame") -> int | None:
    """AVI stores no time of display, and what FFmpeg makes up for B-frames is out of order."""
    return frame.dts if video.kind == "avi" else frame.pts
