"""How an edited video is stored: as much like its source as the target's format allows."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cvf.media.colour import BT709, HLG, LIMITED_RANGE, PQ, UNTAGGED
from cvf.media.encoders import QUALITIES, Quality, h264_options, vp9_options
from cvf.media.framing import Size, WidthHeight
from cvf.media.orientation import Orientation, display_matrix
from cvf.media.video_display import assumed_matrix
from cvf.media.writing import fitted_size

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

VIDEO_TARGETS = (".mp4", ".mov", ".mkv", ".webm")
FIELD_ORDERS = {"tff": 4, "bff": 5}  # the numbers that FFmpeg writes for top and bottom field first
_BOTTOM_FIELD_FIRST = (3, 5)  # and those that it reads


@dataclass(frozen=True)
class Colour:
    """Tags, by their numbers in ITU-T H.273."""

    matrix: int
    primaries: int
    transfer: int
    range: int


@dataclass(frozen=True)
class Coding:
    codec: str
    options: dict[str, str]
    chroma: str  # "420", "422" or "444"
    is_deep: bool  # 10 bits, and not 8
    colour: Colour
    matrix: int  # the one that the pixels use, which an untagged file leaves to the player's guess
    picture_size: Size
    pixel_shape: Fraction
    applied: Orientation  # to the pixels
    tagged: Orientation  # left for the player
    display_matrix: list[int] | None
    can_interlace: bool

    @property
    def size(self) -> Size:
        """With the row or column that an odd side gains where chroma is shared between two pixels."""
        height, width = self.picture_size
        if self.chroma == "444" or self.codec == "libvpx-vp9":
            return height, width
        return height + height % 2, width + width % 2

    def pixel_format(self, chroma: str | None = None) -> str:
        return f"yuv{chroma or self.chroma}p{'10le' if self.is_deep else ''}"


def choose_coding(
    stream: "VideoStream", first: "VideoFrame", suffix: str, quality: Quality, limit: int | WidthHeight | None
) -> Coding:
    """For a track that starts with the frame `first`, to be shrunk to `limit`."""
    orientation, stored_shape = Orientation.of(first), stream.sample_aspect_ratio or Fraction(1)
    shown = (first.height, round(first.width * stored_shape))
    order = -1 if orientation.transposed else 1
    fitted = fitted_size(shown[::order], limit)[::order]  # type: ignore[arg-type]
    # VP9 has no tag for the pixels' shape, and players heed a rotation tag only in MP4 and QuickTime.
    is_resized = fitted != shown or (suffix == ".webm" and stored_shape != 1)
    height, width = fitted if is_resized else (first.height, first.width)
    pixel_shape = Fraction(1) if is_resized else stored_shape
    keeps_tag = suffix in (".mp4", ".mov")
    applied = Orientation() if keeps_tag else orientation
    if applied.transposed:
        height, width, pixel_shape = width, height, 1 / pixel_shape

    chroma = _chroma(first) if suffix in (".mov", ".mkv") else "420"
    is_prores = suffix == ".mov" and chroma != "420"
    is_deep = is_prores or is_hdr(first) or first.format.components[0].bits > 8
    codec, options = _codec(first, suffix, quality, chroma, is_deep)

    if is_yuv(first):
        matrix = assumed_matrix(first)
        tag = matrix if is_resized else first.colorspace  # a player's guess goes by the size
        colour = Colour(tag, first.color_primaries, first.color_trc, LIMITED_RANGE if is_prores else first.color_range)
    else:
        matrix = BT709
        primaries, transfer = (BT709 if tag == UNTAGGED else tag for tag in (first.color_primaries, first.color_trc))
        colour = Colour(matrix, primaries, transfer, LIMITED_RANGE)
    keeps_rows = not is_resized and not any(applied) and height % 4 == 0
    return Coding(
        codec=codec,
        options=options,
        chroma=chroma,
        is_deep=is_deep,
        colour=colour,
        matrix=matrix,
        picture_size=(height, width),
        pixel_shape=pixel_shape,
        applied=applied,
        tagged=orientation if keeps_tag else Orientation(),
        display_matrix=display_matrix(first) if keeps_tag else None,
        can_interlace=keeps_rows and codec in ("libx264", "prores_ks"),
    )


def is_hdr(frame: "VideoFrame") -> bool:
    return frame.color_trc in (PQ, HLG)


def is_yuv(frame: "VideoFrame") -> bool:
    return not (frame.format.is_rgb or frame.format.has_palette or len(frame.format.components) < 3)


def first_field(stream: "VideoStream") -> str:
    """Of an interlaced track: "tff" if it is the top one, or "bff"."""
    context = stream.codec_context
    return "bff" if context.field_order in _BOTTOM_FIELD_FIRST or context.name == "dvvideo" else "tff"


def _chroma(frame: "VideoFrame") -> str:
    """The coarsest sampling that loses none of the frame's. Grey, palettes and RGB are graphics, and get the usual."""
    if not is_yuv(frame):
        return "420"
    chroma = frame.format.components[1]
    if chroma.height < frame.height or 2 * chroma.width < frame.width:
        return "420"
    return "422" if chroma.width < frame.width else "444"


def _codec(
    first: "VideoFrame", suffix: str, quality: Quality, chroma: str, is_deep: bool
) -> tuple[str, dict[str, str]]:
    if suffix == ".webm":
        return "libvpx-vp9", vp9_options(quality)
    if suffix == ".mov" and chroma != "420":  # editors do not open H.264 with finer chroma
        return "prores_ks", {"profile": "4444" if chroma == "444" else QUALITIES[quality].prores_profile}
    if not is_deep:
        return "libx264", h264_options(quality)
    return "libx265", h264_options(quality) | {"x265-params": ":".join(["log-level=error", *_mastering(first)])}


def _mastering(frame: "VideoFrame") -> list[str]:
    """HDR10's account of the display that it was graded on, in the units of x265's parameters."""
    parameters = []
    if data := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        numerators, denominators = np.frombuffer(bytes(data), np.int32)[:20].reshape(10, 2).T
        values = numerators / np.maximum(denominators, 1)
        red, green, blue, white = (f"({x:.0f},{y:.0f})" for x, y in 50_000 * values[:8].reshape(4, 2))
        darkest, brightest = 10_000 * values[8:]
        parameters.append(f"master-display=G{green}B{blue}R{red}WP{white}L({brightest:.0f},{darkest:.0f})")
    if data := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        brightest_pixel, brightest_frame = np.frombuffer(bytes(data), np.uint32)
        parameters.append(f"max-cll={brightest_pixel},{brightest_frame}")
    return parameters
