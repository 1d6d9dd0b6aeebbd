"""Write frames as they come. The target appears complete or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np

from cvf.media.encoders import Quality, Write, check_quality, png_folder, video_file
from cvf.media.framing import Size, WidthHeight, resize
from cvf.media.targets import OUTPUT_SUFFIXES, atomic, check_target

DEFAULT_FPS = Fraction(24)


def write_video(
    frames: Iterable[np.ndarray],
    target: str | os.PathLike[str],
    fps: Fraction | float | None = None,
    *,
    quality: Quality = "high",
    size: int | WidthHeight | None = None,
) -> Path:
    """Write uint8 RGB `frames` to a .mp4, .mov, .mkv, .webm, .gif or .webp file, or to a folder of PNG files.

    Args:
        quality: "low", "medium", "high" or "best". Lower gives a smaller file.
        size: Shrink the frames to this longest side, or to fit within `(width, height)`. They keep their shape.
    """
    with frame_writer(target, fps, quality=quality, size=size) as write:
        for frame in frames:
            write(frame)
    return Path(target).expanduser()


@contextmanager
def frame_writer(
    target: str | os.PathLike[str], fps: Fraction | float | None, *, quality: Quality, size: int | WidthHeight | None
) -> Iterator[Callable[[np.ndarray], None]]:
    """`write_video` for a caller that hands in one frame at a time. Each is encoded while the next is made."""
    path, rate = check_target(target), checked_rate(DEFAULT_FPS if fps is None else fps)
    check_quality(quality)
    suffix, indices = path.suffix.lower(), count()
    encode: Write | None = None
    pending: Future[None] | None = None
    fitted = (0, 0)

    def write(frame: np.ndarray) -> None:
        nonlocal encode, pending, fitted
        if encode is None:  # the first frame tells the size
            fitted = fitted_size((frame.shape[0], frame.shape[1]), size)
            scratch = files.enter_context(atomic(path))
            is_video = suffix in OUTPUT_SUFFIXES
            sink = video_file(scratch, suffix, fitted, rate, quality) if is_video else png_folder(scratch)
            encode = files.enter_context(sink)
        if pending:
            pending.result()
        pending = worker.submit(encode, next(indices), frame if frame.shape[:2] == fitted else resize(frame, fitted))

    with ExitStack() as files, ThreadPoolExecutor(1) as worker:
        yield write
        if pending is None:
            raise ValueError("there are no frames to write")
        pending.result()


def checked_rate(fps: Fraction | float) -> Fraction:
    """As a fraction. 23.976, 29.97 and 59.94 stand for NTSC's rates."""
    if not 0.01 <= fps <= 1000:
        raise ValueError(f"fps must lie between 0.01 and 1000, got {float(fps):g}")
    ntsc = Fraction(1000 * round(fps), 1001)
    is_ntsc = round(fps) % 6 == 0 and abs(float(fps - ntsc)) < 0.005
    return ntsc if is_ntsc else Fraction(fps).limit_denominator(1001)


def fitted_size(size: Size, limit: int | WidthHeight | None) -> Size:
    if limit is None:
        return size
    sides = np.asarray(limit)
    if sides.shape not in ((), (2,)) or sides.dtype.kind not in "ui" or sides.min() < 2:
        raise ValueError(f"size must be the longest side or (width, height), in pixels and at least 2, got {limit!r}")
    most_width, most_height = np.broadcast_to(sides, 2).tolist()
    height, width = size
    scale = min(most_height / height, most_width / width)
    if scale >= 1:
        return size
    return _even(height * scale, most_height), _even(width * scale, most_width)


def _even(side: float, most: int) -> int:
    """So that H.264 needs no padding, which would pass the limit."""
    return max(2, 2 * min(round(side / 2), most // 2))
