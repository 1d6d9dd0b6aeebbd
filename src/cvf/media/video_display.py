"""Turn decoded frames into what a player shows."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cvf.media.colour import BT601, BT709, BT2020, LINEAR, UNTAGGED, map_colours, needs_mapping, over_white
from cvf.media.filters import filter_graph
from cvf.media.limits import check_frame_size
from cvf.media.orientation import Orientation

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.filter import Graph
    from av.video.plane import VideoPlane

_BT2020_MATRICES = (9, 10)  # in ITU-T H.273
_HD_LONG_SIDE, _SD_SHORT_SIDE = 1280, 576


class Display:
    """Deinterlaces, converts colour, squares the pixels and turns the frame upright, at the first frame's size."""

    def __init__(self, stream: "VideoStream") -> None:
        self.pixel_shape = stream.sample_aspect_ratio or 1
        self.is_raw = stream.codec_context.name == "rawvideo"
        self.width = self.height = 0
        self.orientation = Orientation()
        self.graphs: dict[tuple[object, ...], Graph] = {}

    def __call__(self, frame: "VideoFrame") -> np.ndarray:
        if not self.width:
            self.width, self.height = round(frame.width * self.pixel_shape), frame.height
            check_frame_size(self.height, self.width)
            self.orientation = Orientation.of(frame)
        return np.ascontiguousarray(self.orientation.upright(self._colours(frame)))

    def stack(self, frames: "Sequence[VideoFrame]") -> np.ndarray:
        """`(T, H, W, 3)`. Only one frame at a time is held twice."""
        first = self(frames[0])
        stacked = np.empty((len(frames), *first.shape), np.uint8)
        for index, picture in enumerate(chain([first], map(self, frames[1:]))):
            stacked[index] = picture
        return stacked

    def _colours(self, frame: "VideoFrame") -> np.ndarray:
        transfer, primaries = frame.color_trc, frame.color_primaries
        if primaries == UNTAGGED and frame.colorspace in _BT2020_MATRICES:
            primaries = BT2020
        if transfer == LINEAR and not re.search("f16|f32", frame.format.name):
            transfer = UNTAGGED  # files of integers such as DPX say "linear" for what is not logarithmic
        mapped = needs_mapping(transfer, primaries)
        with_alpha = has_alpha(frame)
        if not mapped and not with_alpha:  # FFmpeg makes the same RGB in under half the time as planes
            green, blue, red = (rows_of(plane)[:, : plane.width] for plane in self._converted(frame, "gbrp").planes)
            return cv2.merge([red, green, blue])
        pixel_format = "rgba" if not mapped else "rgba64le" if with_alpha else "rgb48le"
        pixels: np.ndarray = self._converted(frame, pixel_format).to_ndarray()
        if with_alpha and transfer == LINEAR:  # EXR's colours are already multiplied by alpha
            pixels = np.minimum(pixels[..., :3].astype(np.int32) + (65535 - pixels[..., 3:]), 65535)
            return map_colours(pixels, transfer, primaries)
        if mapped:
            alpha = (pixels[..., 3:] >> 8).astype(np.uint8)
            pixels = np.dstack([map_colours(pixels[..., :3], transfer, primaries), alpha])
        if not with_alpha or (self.is_raw and not pixels[..., 3].any()):  # screen grabbers leave the fourth byte at 0
            return pixels[..., :3]
        return over_white(pixels)

    def _converted(self, frame: "VideoFrame", pixel_format: str) -> "VideoFrame":
        key = (frame.width, frame.height, frame.format.name, frame.interlaced_frame, frame.colorspace, pixel_format)
        if key not in self.graphs:
            self.graphs[key] = self._graph(frame, pixel_format)
        self.graphs[key].vpush(frame)
        return self.graphs[key].vpull()

    def _graph(self, frame: "VideoFrame", pixel_format: str) -> "Graph":
        scale = f"w={self.width}:h={self.height}:flags=bicubic+accurate_rnd+full_chroma_int"
        if frame.colorspace == UNTAGGED:
            scale += f":in_color_matrix={assumed_matrix(frame)}"
        steps = [("scale", scale), ("format", pixel_format)]
        if frame.interlaced_frame:
            # One field is the picture at one moment; it needs no neighbouring frame, so the last frame works too.
            steps.insert(0, ("field", "top"))
        return filter_graph(frame, steps)


def assumed_matrix(frame: "VideoFrame") -> int:
    """The frame's colour matrix, or if it is untagged the one that players guess from its size."""
    if frame.colorspace != UNTAGGED:
        return frame.colorspace
    short_side, long_side = sorted((frame.width, frame.height))
    return BT709 if long_side >= _HD_LONG_SIDE or short_side > _SD_SHORT_SIDE else BT601


def rows_of(plane: "VideoPlane") -> np.ndarray:
    """A view of the plane's bytes, with the padding at the end of each row."""
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)


def has_alpha(frame: "VideoFrame") -> bool:
    return frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
