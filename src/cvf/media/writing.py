"""Write frames as they come. The target appears complete or not at all."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cvf.media.targets import OUTPUT_SUFFIXES, atomic, check_target

DEFAULT_FPS = Fraction(24)


def write_video(
    frames: Iterable[np.ndarray], target: str | os.PathLike[str], fps: Fraction | float | None = None
) -> Path:
    """Write uint8 RGB `frames` to a .mp4, .webm or .gif file, or to a folder of PNG files."""
    path, fps = check_target(target), DEFAULT_FPS if fps is None else fps
    if not 0.01 <= fps <= 1000:
        raise ValueError(f"fps must lie between 0.01 and 1000, got {fps}")
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise ValueError("there are no frames to write")
    suffix, rate = path.suffix.lower(), Fraction(fps).limit_denominator(1001)
    with atomic(path) as scratch:
        sink = _encoder(scratch, suffix, first.shape[:2], rate) if suffix in OUTPUT_SUFFIXES else _folder(scratch)
        with sink as write, ThreadPoolExecutor(1) as worker:  # one frame is encoded while the next is made
            pending = None
            for index, frame in enumerate(chain([first], frames)):
                if pending:
                    pending.result()
                pending = worker.submit(write, index, frame)
            assert pending
            pending.result()
    return path


@contextmanager
def _folder(path: Path) -> Iterator[Any]:
    path.mkdir()
    yield lambda index, frame: Image.fromarray(frame).save(path / f"{index:05}.png", compress_level=1)


@contextmanager
def _encoder(path: Path, suffix: str, size: tuple[int, ...], rate: Fraction) -> Iterator[Any]:
    import av

    height, width = size
    # 4:2:0 needs even sides. H.264 in 4:4:4 keeps an odd size but few browsers play it, whereas VP9 takes any size.
    codec = "gif" if suffix == ".gif" else "libvpx-vp9" if suffix == ".webm" or height % 2 or width % 2 else "libx264"
    options = {
        "gif": {},
        "libx264": {"crf": "17", "preset": "superfast"},
        "libvpx-vp9": {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "8", "row-mt": "1"},
    }[codec]
    flags = {"movflags": "+faststart"} if suffix == ".mp4" else {}
    with av.open(f"file:{path}", "w", suffix[1:], container_options=flags) as container:
        stream: Any = container.add_stream(codec, rate, options)
        stream.width, stream.height, stream.pix_fmt = width, height, "pal8" if codec == "gif" else "yuv420p"
        if codec != "gif":
            context = stream.codec_context
            context.colorspace = context.color_primaries = context.color_trc = context.color_range = (
                1  # BT.709, limited
            )
            context.thread_type = "AUTO"

        def write(index: int, rgb: np.ndarray) -> None:
            if codec == "gif":
                indexed = Image.fromarray(rgb).quantize(255, Image.Quantize.FASTOCTREE)
                palette = np.full((256, 4), 255, np.uint8)  # ARGB
                colours = np.reshape(indexed.getpalette() or [], (-1, 3))
                palette[: len(colours), 1:] = colours
                frame = av.VideoFrame.from_ndarray((np.asarray(indexed), palette), "pal8")  # type: ignore[arg-type]
            else:
                frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
                frame = converter.reformat(
                    frame, format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", threads=1
                )
            frame.pts, frame.time_base = index, 1 / rate
            container.mux(stream.encode(frame))

        converter: Any = av.video.reformatter.VideoReformatter()
        yield write
        container.mux(stream.encode())
