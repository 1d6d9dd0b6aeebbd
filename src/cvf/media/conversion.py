"""Between a source's frames, those that an encoder takes, and RGB pictures to work on.

Colours are never mapped here: a picture of HDR or of a wide gamut holds that signal's own values.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from cvf.media.coding import Coding, is_yuv
from cvf.media.colour import FULL_RANGE, over_white
from cvf.media.filters import Converter, filtered
from cvf.media.timing import Frame
from cvf.media.video_display import has_alpha, rows_of

if TYPE_CHECKING:
    from av import VideoFrame

# Without these, a trip through RGB darkens the picture and shifts its colours sideways, which shows as flicker.
_EXACT = "flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp"


class Conversion:
    """For a track that starts with the frame `first`."""

    def __init__(self, first: "VideoFrame", coding: Coding) -> None:
        self.coding = coding
        levels = "pc" if coding.colour.range == FULL_RANGE else "tv"
        read = f"in_color_matrix={coding.matrix}:in_range={levels}:in_chroma_loc=left"
        written = f"out_color_matrix={coding.matrix}:out_range={levels}:out_chroma_loc=left"
        self.to_bytes, self.to_words = (
            Converter([("scale", f"{_EXACT}:{read}"), ("format", name)]) for name in ("rgb24", "rgb48le")
        )
        self.from_rgb = Converter([("scale", f"{_EXACT}:{written}"), ("format", coding.pixel_format())])

        source = f"in_color_matrix={coding.matrix}:" if is_yuv(first) else ""
        self.to_rgba = Converter([("scale", f"{source}{_EXACT}"), ("format", "rgba")])
        height, width = coding.picture_size
        fit = [*coding.applied.filters(), ("scale", f"{source}w={width}:h={height}:{_EXACT}:{written}")]
        if coding.size != coding.picture_size:  # FFmpeg pads an odd side only where each pixel has its own chroma
            rows, columns = coding.size
            fit += [("format", coding.pixel_format("444")), ("pad", f"{columns}:{rows}")]
            fit += [("fillborders", f"right={columns - width}:bottom={rows - height}:mode=smear")]
            fit += [("scale", f"{_EXACT}:{written}")]
        self.fit = Converter([*fit, ("format", coding.pixel_format())])

    def conformed(self, frame: "VideoFrame") -> "VideoFrame":
        """A frame of the source as the encoder takes it, which for most files is the frame itself."""
        import av

        coding = self.coding
        if has_alpha(frame):
            rgba = self.to_rgba(frame).to_ndarray()
            frame = av.VideoFrame.from_ndarray(
                over_white(rgba) if rgba[..., 3].any() else rgba[..., :3].copy(), "rgb24"
            )
        fits = (frame.height, frame.width) == coding.size and frame.format.name == coding.pixel_format()
        keeps_levels = (frame.color_range == FULL_RANGE) == (coding.colour.range == FULL_RANGE)
        return frame if fits and keeps_levels and not any(coding.applied) else self.fit(frame)

    def picture(self, frame: "VideoFrame", deep: bool) -> np.ndarray:
        """Upright RGB of a conformed frame: uint16 if it has more than 8 bits and those are wanted, or uint8."""
        convert = self.to_words if deep and self.coding.is_deep else self.to_bytes
        return np.ascontiguousarray(self.coding.tagged.upright(convert(frame).to_ndarray()))

    def frame(self, picture: np.ndarray) -> "VideoFrame":
        """The inverse of `picture`."""
        import av

        stored = np.ascontiguousarray(self.coding.tagged.as_stored(picture))
        return self.from_rgb(av.VideoFrame.from_ndarray(stored, "rgb24" if stored.dtype == np.uint8 else "rgb48le"))


def fields(frames: Iterable[Frame], first_field: str) -> Iterator[Frame]:
    """Two whole pictures for each interlaced frame. Each keeps the rows of its field exactly."""
    halves: deque[Frame] = deque()

    def contents() -> Iterator["VideoFrame"]:
        first = None
        for index, frame in enumerate(frames):
            middle, content = (frame.start + frame.end) / 2, frame.content
            halves.extend([frame._replace(end=middle), frame._replace(start=middle)])
            assert not isinstance(content, np.ndarray)
            first = first or content
            content = content.reformat(first.width, first.height, first.format.name)  # a broadcast may change them
            content.pts = index  # the filter drops a field whose time it cannot tell
            yield content

    for field in filtered(contents(), [("bwdif", f"mode=send_field:parity={first_field}")]):
        yield halves.popleft()._replace(content=field)


def woven(top: "VideoFrame", bottom: "VideoFrame") -> "VideoFrame":
    """The even rows of `top` and the odd ones of `bottom`."""
    import av

    frame = av.VideoFrame(top.width, top.height, top.format.name)
    for parity, source in enumerate([top, bottom]):
        for planes in zip(frame.planes, source.planes):
            length = min(plane.line_size for plane in planes)
            target, rows = map(rows_of, planes)
            target[parity::2, :length] = rows[parity::2, :length]
    return frame
