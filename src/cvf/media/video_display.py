"""Turn decoded frames into what a player shows."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cvf.media.colour import BT2020, LINEAR, UNTAGGED, map_colours, needs_mapping, over_white
from cvf.media.limits import check_frame_size

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.filter import Graph

_BT2020_MATRICES = (9, 10)  # in ITU-T H.273
_HD_LONG_SIDE, _SD_SHORT_SIDE = 1280, 576


class Display:
    """Deinterlaces, converts colour, squares the pixels and turns the frame upright, at the first frame's size."""

    def __init__(self, stream: "VideoStream") -> None:
        self.pixel_shape = stream.sample_aspect_ratio or 1
        self.is_raw = stream.codec_context.name == "rawvideo"
        self.width = self.height = 0
        self.matrix = [1, 0, 0, 0, 1]  # the display matrix as far as its last entry that turns or mirrors
        self.graphs: dict[tuple[object, ...], Graph] = {}

    def __call__(self, frame: "VideoFrame") -> np.ndarray:
        if not self.width:
            self.width, self.height = round(frame.width * self.pixel_shape), frame.height
            check_frame_size(self.height, self.width)
            if matrix := frame.side_data.get("DISPLAYMATRIX"):
                self.matrix = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return np.ascontiguousarray(self._upright(self._colours(frame)))

    def _colours(self, frame: "VideoFrame") -> np.ndarray:
        transfer, primaries = frame.color_trc, frame.color_primaries
        if primaries == UNTAGGED and frame.colorspace in _BT2020_MATRICES:
            primaries = BT2020
        if transfer == LINEAR and not re.search("f16|f32", frame.format.name):
            transfer = UNTAGGED  # files of integers such as DPX say "linear" for what is not logarithmic
        mapped = needs_mapping(transfer, primaries)
        has_alpha = frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
        if mapped:
            pixels = self._converted(frame, "rgba64le" if has_alpha else "rgb48le")
        else:
            pixels = self._converted(frame, "rgba" if has_alpha else "rgb24")
        if has_alpha and transfer == LINEAR:  # EXR's colours are already multiplied by alpha
            pixels = np.minimum(pixels[..., :3].astype(np.int32) + (65535 - pixels[..., 3:]), 65535)
            return map_colours(pixels, transfer, primaries)
        if mapped:
            alpha = (pixels[..., 3:] >> 8).astype(np.uint8)
            pixels = np.dstack([map_colours(pixels[..., :3], transfer, primaries), alpha])
        if not has_alpha or (self.is_raw and not pixels[..., 3].any()):  # screen grabbers leave the fourth byte at 0
            return pixels[..., :3]
        return over_white(pixels)

    def _converted(self, frame: "VideoFrame", pixel_format: str) -> np.ndarray:
        key = (frame.width, frame.height, frame.format.name, frame.interlaced_frame, frame.colorspace, pixel_format)
        if key not in self.graphs:
            self.graphs[key] = self._graph(frame, pixel_format)
        self.graphs[key].vpush(frame)
        return self.graphs[key].vpull().to_ndarray()

    def _graph(self, frame: "VideoFrame", pixel_format: str) -> "Graph":
        import av

        scale = f"w={self.width}:h={self.height}:flags=bicubic+accurate_rnd+full_chroma_int"
        short_side, long_side = sorted((frame.width, frame.height))
        if frame.colorspace == UNTAGGED and (long_side >= _HD_LONG_SIDE or short_side > _SD_SHORT_SIDE):
            scale += ":in_color_matrix=bt709"  # as players assume for untagged HD
        steps = [("scale", scale), ("format", pixel_format)]
        if frame.interlaced_frame:
            # One field is the picture at one moment; it needs no neighbouring frame, so the last frame works too.
            steps.insert(0, ("field", "top"))
        graph = av.filter.Graph()
        source = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base or Fraction(1, 25)
        )
        graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink")).configure()
        return graph

    def _upright(self, rgb: np.ndarray) -> np.ndarray:
        a, b, _, c, d = self.matrix
        if abs(b) > abs(a):
            rgb, a, d = cv2.transpose(rgb), c, b
        if a < 0 or d < 0:
            rgb = cv2.flip(rgb, -1 if a < 0 and d < 0 else int(a < 0))
        return rgb
