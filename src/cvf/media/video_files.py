"""Decode video files as a player shows them."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from cvf.media.limits import check_frame_size
from cvf.media.tone_mapping import HLG, PQ, tone_map

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

# Playlists and scripts that FFmpeg would follow to other files or hosts are not videos.
_DEMUXERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,flv,asf,ogg,ivf,mxf,dv,nut,yuv4mpegpipe,h264,hevc,m4v,obu"
_UNTAGGED, _BT709 = 2, 1
_RATE_FRAMES = 6


def video_frames(path: Path) -> Iterator[np.ndarray]:
    """Every frame, as uint8 RGB."""
    with _open(path) as container:
        show = _Display(container)
        for frame in _decode(container):
            yield show(frame)


def video_pixels(path: Path) -> int:
    with _open(path) as container:
        return container.streams.video[0].width * container.streams.video[0].height


class Excerpt(NamedTuple):
    frames: list[np.ndarray]
    later: list[np.ndarray]
    fps: Fraction | None
    seconds: float  # the time of the last of `frames`


def video_excerpt(path: Path, count: int, until: float = math.inf, later: int = 0) -> Excerpt:
    """The last `count` frames up to `until` seconds, and `later` more. A long file costs no more."""
    reach = 0.5
    while True:
        with _open(path) as container:
            start = _start(container)
            end = min(start + until, _end(container))
            from_start = not math.isfinite(_end(container)) or end - reach <= start or not _seek(container, end - reach)
            frames: deque[VideoFrame] = deque(maxlen=max(count, _RATE_FRAMES))
            decoded, following = _decode(container), []
            for frame in decoded:
                if (frame.time or 0) > start + until + 1e-3 and (frames or not from_start):
                    following = list(islice(chain([frame], decoded), later))
                    break
                frames.append(frame)
            if len(frames) >= max(count, _RATE_FRAMES) or from_start:
                if not frames:
                    raise ValueError(f"{path} has no frames")
                show, fps = _Display(container), _rate(container.streams.video[0], frames)
                seconds = (frames[-1].time or start) - start
                return Excerpt([*map(show, list(frames)[-count:])], [*map(show, following)], fps, seconds)
        reach *= 8


@contextmanager
def _open(path: Path) -> Iterator["InputContainer"]:
    import av

    try:
        options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
        with av.open(f"file:{path}", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise ValueError(f"{path} has no video stream")
            stream = container.streams.video[0]
            check_frame_size(max(stream.height, 1), max(1, round(stream.width * (stream.sample_aspect_ratio or 1))))
            stream.thread_type = "AUTO"
            stream.codec_context.options = {"err_detect": "explode"}
            yield container
    except av.FFmpegError as error:
        raise ValueError(f"{path} is not a video or image, or is damaged ({error.strerror})") from error


def _start(container: "InputContainer") -> float:
    stream = container.streams.video[0]
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _end(container: "InputContainer") -> float:
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return _start(container) + float(stream.duration * stream.time_base)
    return _start(container) + container.duration / 1e6 if container.duration else math.inf


def _seek(container: "InputContainer", seconds: float) -> bool:
    stream = container.streams.video[0]
    if stream.time_base is None or container.format.name in ("h264", "hevc", "m4v", "obu", "mpegvideo"):  # no index
        return False
    container.seek(int(seconds / stream.time_base), stream=stream)
    return True


def _decode(container: "InputContainer") -> Iterator["VideoFrame"]:
    """Decode from the next key frame on, and refuse a file that ends before its header says it does."""
    stream, started, reached = container.streams.video[0], False, -math.inf
    for packet in container.demux():
        if (stamp := packet.pts if packet.pts is not None else packet.dts) is not None and packet.time_base:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream and (started := started or packet.is_keyframe):
            for frame in stream.decode(packet):
                if frame.is_corrupt or packet.is_corrupt:
                    raise ValueError(f"{container.name.removeprefix('file:')} is damaged near {frame.time or 0:.1f} s")
                yield frame
    promised = (container.duration or 0) / 1e6
    if container.format.name == "avi" and stream.time_base:  # its duration is recomputed from what is left
        promised = float(stream.frames * stream.time_base)
    if -math.inf < reached < promised - max(0.25, 3 / float(stream.guessed_rate or 1)):
        name = container.name.removeprefix("file:")
        raise ValueError(f"{name} is truncated: it ends at {reached:.1f} s of {promised:.1f} s")


def _rate(stream: Any, frames: "deque[VideoFrame]") -> Fraction | None:
    """The stated rate if these frames keep to it, which spares 29.97 from rounding; otherwise their own."""
    stated = [Fraction(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
    gaps = [b - a for a, b in pairwise(sorted(frame.time for frame in frames if frame.time is not None))]
    gap = float(np.median(gaps[1 - _RATE_FRAMES :])) if gaps else 0
    matching = [rate for rate in stated if not gap or abs(1 / rate - gap) < 0.02 * gap + 1e-3]
    return matching[0] if matching else Fraction(1 / gap).limit_denominator(1001) if gap else None


class _Display:
    """Deinterlaces, converts colour, squares the pixels and turns the frame upright, at the first frame's size."""

    def __init__(self, container: "InputContainer") -> None:
        self.stream = container.streams.video[0]
        self.size: tuple[int, int] | None = None
        self.matrix = [1, 0, 0, 0, 1]  # the display matrix as far as its last entry that turns or mirrors
        self.graphs: dict[tuple[Any, ...], Any] = {}

    def __call__(self, frame: "VideoFrame") -> np.ndarray:
        if self.size is None:
            self.size = (round(frame.width * (self.stream.sample_aspect_ratio or 1)), frame.height)
            if matrix := frame.side_data.get("DISPLAYMATRIX"):
                self.matrix = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        key = (frame.width, frame.height, frame.format.name, frame.interlaced_frame, frame.colorspace, frame.color_trc)
        if key not in self.graphs:
            self.graphs[key] = self._graph(frame, *self.size)
        self.graphs[key].push(frame)
        rgb = self.graphs[key].pull().to_ndarray()
        if rgb.dtype == np.uint16:
            rgb = tone_map(rgb, frame.color_trc, wide_gamut=frame.color_primaries != _BT709)
        a, b, _, c, d = self.matrix
        if abs(b) > abs(a):
            rgb, a, d = cv2.transpose(rgb), c, b
        if a < 0 or d < 0:
            rgb = cv2.flip(rgb, -1 if a < 0 and d < 0 else int(a < 0))
        return np.ascontiguousarray(rgb)

    def _graph(self, frame: "VideoFrame", width: int, height: int) -> Any:
        import av

        graph, scale = av.filter.Graph(), f"w={width}:h={height}:flags=bicubic+accurate_rnd+full_chroma_int"
        pixels = "rgb48le" if frame.color_trc in (PQ, HLG) else "rgb24"
        if frame.colorspace == _UNTAGGED and (frame.width >= 1280 or frame.height > 576):
            scale += ":in_color_matrix=bt709"  # as players assume for untagged HD
        # One field is the picture at one moment; it needs no neighbouring frame, so the last frame works too.
        steps = [("field", "top")] * frame.interlaced_frame + [("scale", scale), ("format", pixels)]
        source = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base or Fraction(1, 25)
        )
        graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink")).configure()
        return graph
