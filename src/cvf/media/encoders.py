"""How frames become each kind of output."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import cv2
import numpy as np
from PIL import Image

from cvf.media.colour import BT709, LIMITED_RANGE
from cvf.media.framing import Size

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import OutputContainer

logger = logging.getLogger(__name__)

Quality = Literal["low", "medium", "high", "best"]
Write = Callable[[int, np.ndarray], None]  # takes a frame's index and its uint8 RGB


class _Settings(NamedTuple):
    h264_crf: int
    prores_profile: str
    vp9_crf: int
    webp_quality: int
    gif_colours: int  # FFmpeg keeps the 256th for what has not changed


QUALITIES: dict[Quality, _Settings] = {
    "low": _Settings(h264_crf=28, prores_profile="proxy", vp9_crf=42, webp_quality=50, gif_colours=64),
    "medium": _Settings(h264_crf=23, prores_profile="standard", vp9_crf=31, webp_quality=75, gif_colours=128),
    "high": _Settings(h264_crf=17, prores_profile="hq", vp9_crf=18, webp_quality=90, gif_colours=255),
    "best": _Settings(h264_crf=10, prores_profile="hq", vp9_crf=8, webp_quality=100, gif_colours=255),
}
_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".gif": "gif", ".webp": "webp"}
_FASTEST_ANIMATION = {".gif": 50, ".webp": 90}  # fps. Browsers hold a frame of 10 ms or less for 100 ms
_PHONE_PIXELS = 4096 * 2304  # the largest frame of H.264's level 5.2


def check_quality(quality: str) -> None:
    if quality not in QUALITIES:
        raise ValueError(f"quality must be one of {', '.join(QUALITIES)}, got {quality!r}")


def open_container(path: Path, suffix: str) -> "OutputContainer":
    import av

    options = {".mp4": {"movflags": "+faststart"}, ".mov": {"movflags": "+faststart"}, ".webp": {"loop": "0"}}
    return av.open(f"file:{path}", "w", _CONTAINERS[suffix], container_options=options.get(suffix))


def h264_options(quality: Quality) -> dict[str, str]:
    """HEVC takes the same."""
    return {"crf": str(QUALITIES[quality].h264_crf), "preset": "superfast"}


def vp9_options(quality: Quality) -> dict[str, str]:
    return {"crf": str(QUALITIES[quality].vp9_crf), "b": "0", "deadline": "realtime", "cpu-used": "8", "row-mt": "1"}


@contextmanager
def png_folder(path: Path) -> Iterator[Write]:
    path.mkdir()
    yield lambda index, frame: Image.fromarray(frame).save(path / f"{index:05}.png", compress_level=1)


@contextmanager
def video_file(path: Path, suffix: str, size: Size, rate: Fraction, quality: Quality) -> Iterator[Write]:
    stride = math.ceil(rate / _FASTEST_ANIMATION.get(suffix, rate))
    if stride > 1:
        logger.warning(
            "A %s plays at up to %d fps, so one frame in %d is kept. Ask for that rate to keep them all, slowed down.",
            suffix,
            _FASTEST_ANIMATION[suffix],
            stride,
        )
    with open_container(path, suffix) as container:
        codec = _codec(suffix, size, quality)
        stream = cast("VideoStream", container.add_stream(codec.name, rate / stride, codec.options))
        stream.height, stream.width = codec.size
        stream.pix_fmt = codec.pixel_format
        if codec.pixel_format == "yuv420p":
            context = stream.codec_context
            context.colorspace = context.color_primaries = context.color_trc = BT709
            context.color_range = LIMITED_RANGE
            context.thread_type = "AUTO"

        def write(index: int, rgb: np.ndarray) -> None:
            if index % stride == 0:
                frame = codec.convert(rgb)
                frame.pts, frame.time_base = index // stride, stride / rate
                container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


class _Codec(NamedTuple):
    name: str
    options: dict[str, str]
    pixel_format: str
    size: Size
    convert: Callable[[np.ndarray], "VideoFrame"]


def _codec(suffix: str, size: Size, quality: Quality) -> _Codec:
    settings = QUALITIES[quality]
    if suffix == ".gif":
        return _Codec("gif", {}, "pal8", size, lambda rgb: _dithered(rgb, settings.gif_colours))
    if suffix == ".webp":
        options = {"quality": str(settings.webp_quality), "compression_level": "2"}
        # libwebp_anim skips each block that changes little from one frame to the next, which leaves stale ones.
        return _Codec("libwebp", options, "bgra", size, _to_bgra)
    if suffix == ".webm":
        return _Codec("libvpx-vp9", vp9_options(quality), "yuv420p", size, _yuv_converter(size))
    height, width = size
    if height * width > _PHONE_PIXELS:
        logger.warning("Many phones do not play video of %dx%d. With a size of 3072 or less they do.", width, height)
    # Editors and phones open H.264 only in 4:2:0, which needs even sides.
    even = (height + height % 2, width + width % 2)
    return _Codec("libx264", h264_options(quality), "yuv420p", even, _yuv_converter(even))


def _yuv_converter(size: Size) -> Callable[[np.ndarray], "VideoFrame"]:
    """A frame that is smaller than `size` repeats its last row or column, so no pixel is lost or moved."""
    import av

    reformatter, (height, width) = av.video.reformatter.VideoReformatter(), size

    def convert(rgb: np.ndarray) -> "VideoFrame":
        if rgb.shape[:2] != size:
            rgb = cv2.copyMakeBorder(rgb, 0, height - rgb.shape[0], 0, width - rgb.shape[1], cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
        return reformatter.reformat(frame, format="yuv420p", dst_colorspace=BT709, dst_color_range="MPEG", threads=1)

    return convert


def _to_bgra(rgb: np.ndarray) -> "VideoFrame":
    import av

    return av.VideoFrame.from_ndarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA), "bgra")


def _dithered(rgb: np.ndarray, count: int) -> "VideoFrame":
    """With its own palette of `count` colours. Error diffusion keeps a clear sky free of bands."""
    import av

    image = Image.fromarray(rgb)
    indexed = image.quantize(count, Image.Quantize.FASTOCTREE)
    indexed = image.quantize(palette=indexed, dither=Image.Dither.FLOYDSTEINBERG)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), argb), "pal8")  # type: ignore[arg-type]
