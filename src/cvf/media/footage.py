"""Open a video to edit it: its frames with their times, and a writer for the result."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from fractions import Fraction
from itertools import accumulate, count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from cvf.media.clips import frame_rate
from cvf.media.coding import VIDEO_TARGETS, is_hdr
from cvf.media.encoders import Quality, check_quality
from cvf.media.files import open_media
from cvf.media.frame_folders import frame_files
from cvf.media.framing import WidthHeight
from cvf.media.images import ImageFile
from cvf.media.reading import existing, iter_frames
from cvf.media.recoding import Recoding
from cvf.media.suffixes import ARRAY_SUFFIXES
from cvf.media.targets import OUTPUT_SUFFIXES, check_target
from cvf.media.timing import Frame, timed
from cvf.media.video_display import Display
from cvf.media.video_files import VideoFile
from cvf.media.writing import DEFAULT_FPS, frame_writer

if TYPE_CHECKING:
    from av import VideoFrame

_FASTEST_SHARE = 0.1  # of a video's frames. Fewer that are quicker than the rest are its clock's jitter
_ROUNDING = 0.25  # of a frame's time, by which a GIF's delays fall short of its rate
_MOST_TICKS = 50  # a second, as many as a GIF can show


class Writer(Protocol):
    def write(self, frame: Frame) -> None:
        """Its content is that of a real frame, or like a `picture`."""

    def fade_out(self, start: Fraction, end: Fraction) -> None:
        """Fade the sound over the frames that are written next, which are the last."""


class Original(Protocol):
    target: Path
    rate: Fraction  # frames a second, at the video's end
    pictures_per_frame: int  # 2 if it is interlaced
    ticks_per_frame: int  # above 1 if the target has one rate, which must be higher for the video's faster parts
    seconds: float | None  # as far as its header tells
    keeps_length: bool  # whether the target has a duration, which a folder has not

    def frames(self) -> Iterator[Frame]:
        """Every picture, once."""

    def picture(self, frame: Frame, deep: bool = False) -> np.ndarray:
        """Upright RGB: uint8, or with `deep` uint16 if the target keeps more than 8 bits."""

    def writer(self, rate: Fraction | None = None, slowdown: int = 1) -> AbstractContextManager[Writer]:
        """With a `rate`, of a retimed video that is `slowdown` times as long. Without one, of a continued video."""


@contextmanager
def open_footage(
    source: str | os.PathLike[str], target: str | os.PathLike[str], quality: Quality, size: int | WidthHeight | None
) -> Iterator[Original]:
    path = existing(source)
    output = check_target(target, [path])
    check_quality(quality)
    with ExitStack() as stack:
        is_file = path.is_file() and path.suffix.lower() not in ARRAY_SUFFIXES
        file = stack.enter_context(open_media(path)) if is_file else None
        if isinstance(file, VideoFile) and not file.is_still:
            yield _open_video(file, output, quality, size)
        elif isinstance(file, ImageFile) and (delays := file.delays()):
            rate = frame_rate(delays[:-1] or delays) or DEFAULT_FPS
            times = accumulate(
                (Fraction(delay).limit_denominator() or 1 / rate for delay in delays), initial=Fraction(0)
            )
            yield _Pictures(_at(file.frames(), times), rate, sum(delays), output, quality, size, delays)
        else:
            seconds = float(len(frame_files(path)) / DEFAULT_FPS) if path.is_dir() else None
            frames = _at(iter_frames(path), (index / DEFAULT_FPS for index in count()))
            yield _Pictures(frames, DEFAULT_FPS, seconds, output, quality, size)


def _open_video(video: VideoFile, target: Path, quality: Quality, size: int | WidthHeight | None) -> Original:
    rate = video.excerpt(1).fps or DEFAULT_FPS  # which also refuses a file whose end is missing
    first = next(video.decoded())
    if first.side_data.get("DOVI_METADATA") and not is_hdr(first):
        raise ValueError(f"{video.path} is Dolby Vision without an HDR10 or HLG base, which cannot be kept: convert it")
    if target.suffix.lower() in VIDEO_TARGETS:
        return Recoding(video, rate, target, quality, size)
    if is_hdr(first):
        raise ValueError(f"{video.path} is HDR, which {target} cannot hold: write one of {', '.join(VIDEO_TARGETS)}")
    gaps = video.gaps()
    decoded, show = video.decoded(), Display(video.stream)
    origin = (first.pts or 0) * (first.time_base or Fraction(0))
    frames = (
        each._replace(content=show(cast("VideoFrame", each.content))) for each in timed(video, decoded, origin, rate)
    )
    return _Pictures(frames, rate, video.seconds(), target, quality, size, gaps)


def _at(pictures: Iterable[np.ndarray], times: Iterable[Fraction]) -> Iterator[Frame]:
    return (Frame(picture, start, end) for picture, (start, end) in zip(pictures, pairwise(times)))


def _ticks_per_frame(rate: Fraction, gaps: Sequence[float]) -> int:
    """The multiple of `rate` at which frames that are `gaps` seconds apart can all be shown."""
    if not (lasting := [gap for gap in gaps if gap > 0]):
        return 1
    needed = math.ceil(float(1 / rate) / float(np.quantile(lasting, _FASTEST_SHARE)) - _ROUNDING)
    return max(1, min(needed, _MOST_TICKS // rate))


class _Pictures:
    """An original that is read as RGB and written at one rate, without sound: its source or target is no video file."""

    pictures_per_frame = 1

    def __init__(
        self,
        source: Iterator[Frame],
        rate: Fraction,
        seconds: float | None,
        target: Path,
        quality: Quality,
        size: int | WidthHeight | None,
        gaps: Sequence[float] = (),
    ) -> None:
        self.source, self.rate, self.seconds = source, rate, seconds
        self.target, self.quality, self.size = target, quality, size
        self.keeps_length = target.suffix.lower() in OUTPUT_SUFFIXES
        self.ticks_per_frame = _ticks_per_frame(rate, gaps)

    def frames(self) -> Iterator[Frame]:
        size = None
        for frame in self.source:
            height, width = self.picture(frame).shape[:2]
            if (size := size or (height, width)) != (height, width):
                raise ValueError(
                    f"the frames of a video must have one size, got {size[1]}x{size[0]} and {width}x{height}"
                )
            yield frame

    def picture(self, frame: Frame, deep: bool = False) -> np.ndarray:
        return cast("np.ndarray", frame.content)

    @contextmanager
    def writer(self, rate: Fraction | None = None, slowdown: int = 1) -> Iterator[Writer]:
        rate = rate or self.rate * self.ticks_per_frame
        with frame_writer(self.target, rate, quality=self.quality, size=self.size) as write:
            yield _PictureWriter(write, rate if self.keeps_length else None)


class _PictureWriter:
    """At a `rate`, a frame that lasts longer than others is shown several times. No rounding adds up."""

    def __init__(self, write: Callable[[np.ndarray], None], rate: Fraction | None) -> None:
        self.write_picture, self.rate = write, rate
        self.reached: Fraction | None = None  # the time until which pictures were written

    def write(self, frame: Frame) -> None:
        showings = 1
        if self.rate:
            reached = frame.start if self.reached is None else self.reached
            showings = max(round((frame.end - reached) * self.rate), 1) if frame.end > reached else 0
            self.reached = reached + showings / self.rate
        for _ in range(showings):
            self.write_picture(cast("np.ndarray", frame.content))

    def fade_out(self, start: Fraction, end: Fraction) -> None:
        """There is no sound."""
