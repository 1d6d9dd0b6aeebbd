"""Decode video files, and the stills that only FFmpeg knows."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import IO, TYPE_CHECKING, NamedTuple, TypeVar, cast

import numpy as np

from cvf.media.clips import PAUSE, RATE_FRAMES, Clip, frame_rate
from cvf.media.limits import check_frame_size
from cvf.media.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cvf.media.video_display import Display

if TYPE_CHECKING:
    from av import Packet, VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer

_Item = TypeVar("_Item")

_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would draw a text file
_STATES_ITS_LENGTH = ("mov", "matroska", "avi", "flv", "asf", "mxf")  # for others, FFmpeg guesses a duration
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # WebM keeps alpha aside, where only these look
_PACKETS_TO_JOIN = 2  # MPEG-TS reports a break this far before the key frame at which two files were joined
_PACKETS_TO_CHOOSE = 500  # enough to meet a second frame of any track that moves


class Excerpt(NamedTuple):
    frames: np.ndarray
    later: list[np.ndarray]
    fps: Fraction | None
    seconds: float  # the time of the last of `frames`


def video_excerpt(path: Path, count: int, until: float = math.inf, later: int = 0) -> Excerpt:
    with path.open("rb") as file, open_video(file, path) as video:
        return video.excerpt(count, until, later)


@contextmanager
def open_video(file: IO[bytes], path: Path) -> Iterator["VideoFile"]:
    video = VideoFile(file, path)
    try:
        yield video
    finally:
        video.container.close()


class VideoFile:
    """The main picture track of an open file."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file, self.path = file, path
        self.container, self.at_start = self._open(), True
        with self._naming_damage():
            self.index = self._main_track().index
        width = round(self.stream.width * (self.stream.sample_aspect_ratio or 1))
        self.size = (max(self.stream.height, 1), max(width, 1))  # some headers leave it to the first frame
        check_frame_size(*self.size)
        self.kind = self.container.format.name.split(",")[0]
        self.is_still = self.kind.endswith(("_pipe", "image2")) and path.suffix.lower() not in VIDEO_SUFFIXES

    @property
    def stream(self) -> "VideoStream":
        return next(stream for stream in self.container.streams.video if stream.index == self.index)

    def picture(self) -> np.ndarray:
        return self.end(1).frames[0]

    def frames(self) -> Iterator[np.ndarray]:
        """Every frame, as uint8 RGB."""
        decoded = self.decoded()
        with self._naming_damage():
            yield from map(Display(self.stream), decoded)

    def decoded(self) -> Iterator["VideoFrame"]:
        """Every frame, as it is stored."""
        self._rewind()
        return self._named(self._decode())

    def packets(self, index: int) -> Iterator["Packet"]:
        """All of another track."""
        self._rewind()
        return self._named(packet for packet in self._packets() if packet.stream.index == index)

    def seconds(self) -> float | None:
        """The length that the header gives."""
        return self._duration() if math.isfinite(self._duration()) else None

    def gaps(self) -> list[float]:
        """The seconds between all its frames, without decoding them."""
        return self._gaps([packet.pts for packet in self.packets(self.index)])

    def end(self, count: int | None) -> Clip:
        """The last `count` frames, or all."""
        excerpt = self.excerpt(count or 1)
        return Clip(excerpt.frames if count else np.stack(list(self.frames())), excerpt.fps)

    def excerpt(self, count: int, until: float = math.inf, later: int = 0) -> Excerpt:
        """The last `count` frames up to `until` seconds, and `later` more. A long file costs no more."""
        start, needed, reach = self._start(), max(count, RATE_FRAMES), 0.5
        end = min(until, self._duration())
        with self._naming_damage():
            while True:
                from_start = not self._seek(start + end - reach) if end > reach else True
                if from_start:
                    self._rewind()
                frames: deque[VideoFrame] = deque(maxlen=needed)
                decoded, following = self._decode(), []
                for frame in decoded:
                    if self._seconds(frame.pts) > start + until + 1e-3 and (frames or not from_start):
                        following = list(islice(chain([frame], decoded), later))
                        break
                    frames.append(frame)
                if len(frames) == needed or from_start:
                    break
                reach *= 8
            show = Display(self.stream)
            return Excerpt(
                frames=show.stack(list(frames)[-count:]),
                later=[*map(show, following)],
                fps=None if self.is_still else self._rate(list(frames)[-RATE_FRAMES:]),
                seconds=max(self._seconds(frames[-1].pts) - start, 0),
            )

    def _open(self) -> "InputContainer":
        import av

        self.file.seek(0)
        try:
            # With no protocol allowed, a playlist or script cannot lead FFmpeg to other files or hosts.
            options = {"protocol_whitelist": "none"}
            return av.open(self.file, "r", container_options=options, metadata_errors="ignore")
        except av.FFmpegError as error:
            raise self._unknown_kind(error.strerror) from error

    def _unknown_kind(self, cause: str | None) -> ValueError:
        suffix = self.path.suffix.lower()
        if suffix and suffix not in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
            return ValueError(f"{self.path} is not a video or image that can be read: {suffix} files are not supported")
        return ValueError(f"{self.path} is not a video or image, or is damaged ({cause})")

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        import av

        try:
            yield
        except (av.error.PatchWelcomeError, av.error.DecoderNotFoundError) as error:
            raise ValueError(f"{self.path} uses a feature that FFmpeg does not support: convert it to H.264") from error
        except av.FFmpegError as error:
            raise self._unknown_kind(error.strerror) from error

    def _named(self, items: Iterator[_Item]) -> Iterator[_Item]:
        with self._naming_damage():
            yield from items

    def _rewind(self) -> None:
        """Not every format can seek to its start, so its header is read anew."""
        if not self.at_start:
            self.container.close()
            self.container, self.at_start = self._open(), True

    def _seek(self, seconds: float) -> bool:
        import av

        flags = av.format.Flags(self.container.format.flags)
        if not math.isfinite(seconds) or not self.stream.time_base or av.format.Flags.no_timestamps in flags:
            return False
        self.at_start = False
        try:
            self.container.seek(int(seconds / self.stream.time_base), stream=self.stream)
        except av.FFmpegError:
            return False
        return True

    def _main_track(self) -> "VideoStream":
        """Of the tracks that move, the default one or else the largest. A cover is not always marked as one."""
        from av.stream import Disposition

        covers = Disposition.attached_pic | Disposition.timed_thumbnails
        tracks = [stream for stream in self.container.streams.video if not stream.disposition & covers]
        if not tracks:
            raise ValueError(f"{self.path} has no video stream")
        packets: Counter[int] = Counter()
        if len(tracks) > 1:
            self.at_start = False
            demuxed = islice(self.container.demux(tracks), _PACKETS_TO_CHOOSE)
            packets.update(packet.stream.index for packet in demuxed if packet.size)

        def rank(track: "VideoStream") -> tuple[bool, bool, int]:
            pixels = track.width * track.height if track.codec_context else 0
            return packets[track.index] > 1, Disposition.default in track.disposition, pixels

        track = max(tracks, key=rank)
        if packets[track.index] < 2 and any(Disposition.dependent in other.disposition for other in tracks):
            raise ValueError(f"{self.path} is a picture in tiles that cannot be joined, or is damaged")
        if track.codec_context is None:
            raise ValueError(f"{self.path} has a codec that is not supported: convert it to H.264 or PNG")
        if track.codec_context.name in _TEXT_CODECS:
            raise self._unknown_kind("it holds text")
        return track

    def _seconds(self, stamp: int | None) -> float:
        return float((stamp or 0) * (self.stream.time_base or 0))

    def _start(self) -> float:
        return self._seconds(self.stream.start_time)

    def _duration(self) -> float:
        return self._seconds(self.stream.duration) or (self.container.duration or math.inf) / 1e6

    def _packets(self) -> Iterator["Packet"]:
        """Those of every track. An empty one repeats a frame or marks the end, and would flush a decoder."""
        self.at_start = False
        return (packet for packet in self.container.demux() if packet.size)

    def _decode(self) -> Iterator["VideoFrame"]:
        """Decode from the next key frame on, and refuse a file that is damaged there or ends early."""
        from_start, count = self.at_start, 0
        for frame in self._decoded_packets():
            if frame.is_corrupt:  # FFmpeg had to patch it up
                raise ValueError(f"{self.path} is damaged near {self._seconds(frame.pts):.1f} s")
            count += 1
            yield frame
        if from_start and not count:
            raise ValueError(f"{self.path} has no frames, or is damaged")

    def _decoded_packets(self) -> Iterator["VideoFrame"]:
        decoder, reached = self._decoder(), -math.inf
        started = self.kind == "swf"  # which marks no key frames
        since_break: list[Packet] = []
        for packet in self._packets():
            reached = max(reached, _end_of(packet))
            if packet.stream.index != self.index or not (started := started or packet.is_keyframe):
                continue
            if packet.is_keyframe and self.kind == "mpegts":
                since_break.clear()
            if since_break or packet.is_corrupt:
                since_break.append(packet)
            if len(since_break) > (_PACKETS_TO_JOIN if self.kind == "mpegts" else 0):
                break
            yield from decoder.decode(packet)
        if since_break:
            raise ValueError(f"{self.path} is truncated or damaged near {self._seconds(since_break[0].pts):.1f} s")
        yield from decoder.decode(None)
        self._check_complete(reached)

    def _decoder(self) -> "VideoCodecContext":
        import av

        decoder = self.stream.codec_context
        tags = {key.lower(): value for key, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
            decoder = cast("VideoCodecContext", av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
        if not decoder.is_open:
            decoder.thread_type = "AUTO"
            if decoder.codec.intra_only:  # with other codecs, this also objects to starting anywhere but the start
                decoder.options = {"err_detect": "explode"}
        return decoder

    def _check_complete(self, reached: float) -> None:
        if self.kind not in _STATES_ITS_LENGTH:
            return
        promised = (self.container.duration or 0) / 1e6
        if self.kind == "avi":  # its duration is recomputed from what is left
            promised = self._seconds(self.stream.frames)
        enough = promised - max(0.25, 3 / float(self.stream.guessed_rate or 1))
        if reached < enough:  # what lasts longest, such as a subtitle, may begin before the place that was sought
            self._rewind()
            reached = max(map(_end_of, self._packets()), default=-math.inf)
        if -math.inf < reached < enough:
            raise ValueError(f"{self.path} is truncated: it ends at {reached:.1f} s of {promised:.1f} s")

    def _rate(self, frames: Sequence["VideoFrame"]) -> Fraction | None:
        stated = [Fraction(rate) for rate in (self.stream.guessed_rate, self.stream.average_rate) if rate]
        if frames[-1].pts is None and (coded := self.stream.codec_context.framerate):
            stated.insert(0, coded)  # for slow raw H.264, FFmpeg's guess counts fields
        gaps = self._gaps([frame.pts for frame in frames])
        if gaps and median_high(gaps) > PAUSE:  # a screen recording that ends idle: look for when it last moved
            gaps = self.gaps() or gaps
        return frame_rate(gaps, stated)

    def _gaps(self, stamps: Sequence[int | None]) -> list[float]:
        known = sorted(stamp for stamp in stamps if stamp is not None)
        return [self._seconds(after - before) for before, after in pairwise(known)]


def _end_of(packet: "Packet") -> float:
    stamp = packet.pts if packet.pts is not None else packet.dts
    if stamp is None or not packet.time_base:
        return -math.inf
    return float((stamp + (packet.duration or 0)) * packet.time_base)
