"""Write frames as they come. The target appears complete or not at all."""

import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from cvf.media.encoders import QUALITIES, Quality, png_folder, video_file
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
    path, fps = check_target(target), DEFAULT_FPS if fps is None else fps
    if not 0.01 <= fps <= 1000:
        raise ValueError(f"fps must lie between 0.01 and 1000, got {fps}")
    if quality not in QUALITIES:
        raise ValueError(f"quality must be one of {', '.join(QUALITIES)}, got {quality!r}")
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise ValueError("there are no frames to write")
    suffix, rate = path.suffix.lower(), Fraction(fps).limit_denominator(1001)
    fitted = _fitted((first.shape[0], first.shape[1]), size)
    with atomic(path) as scratch:
        sink = video_file(scratch, suffix, fitted, rate, quality) if suffix in OUTPUT_SUFFIXES else png_folder(scratch)
        with sink as write, ThreadPoolExecutor(1) as worker:  # one frame is encoded while the next is made
            pending: Future[None] | None = None
            for index, frame in enumerate(chain([first], frames)):
                if pending:
                    pending.result()
                pending = worker.submit(write, index, frame if frame.shape[:2] == fitted else resize(frame, fitted))
            assert pending
            pending.result()
    return path


def _fitted(size: Size, limit: int | WidthHeight | None) -> Size:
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
