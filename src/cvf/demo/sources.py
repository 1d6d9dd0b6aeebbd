"""An example or an upload, of which the page can show any moment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cvf.media import Size, iter_frames, read_clip, resize, write_video
from cvf.media.files import open_media
from cvf.media.suffixes import ARRAY_SUFFIXES
from cvf.media.video_files import VideoFile, video_excerpt
from cvf.media.writing import DEFAULT_FPS, fitted_size

MAX_SIDE = 640  # so that a drag is answered at once
_LEAD_IN = 16  # real frames that play before the predicted ones, and no fewer than the predictor reads
_MOST_COPIED = 3000  # frames


class Moment(NamedTuple):
    """Shrunken frames around one moment of a source."""

    seen: np.ndarray  # up to it
    later: list[np.ndarray]


@dataclass(frozen=True)
class Source:
    path: Path
    seekable: Path | None  # a video of it with time stamps; None for a still
    size: Size
    num_frames: int  # at `fps`, so of a variable rate this only counts the moments on offer
    fps: Fraction

    def moment(self, frame: int | None = None, later: int = 0) -> Moment:
        """At `frame`, by default the last, with up to `later` frames after it."""
        if frame is None or frame >= self.num_frames - 1:
            return _end(self)
        return self._excerpt(_LEAD_IN, frame, later)

    def picture(self, frame: int | None = None) -> np.ndarray:
        if frame is None or frame >= self.num_frames - 1:
            return _end(self).seen[-1]
        return self._excerpt(1, frame).seen[-1]

    def _excerpt(self, count: int, frame: float, later: int = 0) -> Moment:
        if self.seekable is None:
            return Moment(np.stack(_shrunk(read_clip(self.path, 1).frames)), [])
        # Half way through the frame, since files round their times.
        excerpt = video_excerpt(self.seekable, count, (frame + 0.5) / self.fps, later)
        return Moment(np.stack(_shrunk(excerpt.frames)), _shrunk(excerpt.later))


@lru_cache(maxsize=8)
def _end(source: Source) -> Moment:
    """Kept, since each drag starts from it."""
    return source._excerpt(_LEAD_IN, math.inf)


def open_source(path: Path, copy: Path) -> Source:
    """Read anything that `read_clip` does. What cannot be sought in, such as a GIF, is written as a video to `copy`."""
    end = read_clip(path, 2)
    size, fps = (end.frames.shape[1], end.frames.shape[2]), end.fps or DEFAULT_FPS
    if len(end.frames) == 1:
        return Source(path, None, size, 1, fps)
    seekable = path
    if not (seconds := _last_stamp(path)):
        seekable = write_video(_few_enough(path), copy, fps, quality="best", size=MAX_SIDE)
        seconds = _last_stamp(seekable)
    return Source(path, seekable, size, max(2, round(seconds * fps) + 1), fps)


def _last_stamp(path: Path) -> float:
    """The seconds at which a video's last frame begins, or 0 if `path` has no time stamps."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return 0
    with open_media(path) as file:
        return file.excerpt(1).seconds if isinstance(file, VideoFile) else 0


def _few_enough(path: Path) -> Iterator[np.ndarray]:
    for index, frame in enumerate(iter_frames(path)):
        if index == _MOST_COPIED:
            raise ValueError(f"{path} has more than {_MOST_COPIED:,} frames: convert it to MP4, or use cvf predict")
        yield frame


def _shrunk(frames: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [resize(frame, fitted_size((frame.shape[0], frame.shape[1]), MAX_SIDE)) for frame in frames]
