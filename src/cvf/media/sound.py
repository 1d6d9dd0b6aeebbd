"""Carry a file's sound and subtitles over into its edit, a little at a time."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from cvf.media.filters import filtered
from cvf.media.timing import Clock
from cvf.media.video_files import VideoFile

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import OutputContainer
    from av.stream import Stream

logger = logging.getLogger(__name__)

_PCM = {"pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le"}
_EVERYWHERE = {"aac", "ac3", "eac3", "mp3", "alac"}
_PLAYABLE = {  # FFmpeg would write more, such as PCM into MP4, which editors and phones then do not play
    ".mp4": _EVERYWHERE | {"mov_text"},
    ".mov": _EVERYWHERE | _PCM | {"pcm_s16be", "pcm_s24be", "mov_text"},
    ".mkv": _EVERYWHERE
    | _PCM
    | {"dts", "flac", "opus", "vorbis", "ass", "subrip", "webvtt", "hdmv_pgs_subtitle", "dvd_subtitle"},
    ".webm": {"opus", "vorbis", "webvtt"},
}
_EXACT_STAMPS = ("mov", "matroska")  # packets from other formats cannot be copied with their times
_BITS_PER_CHANNEL = 128_000  # a second, at which another generation of AAC or Opus is not heard
_USUAL_RATE = 48_000

# In seconds.
_JITTER = 0.03  # a smaller gap or overlap in the sound is the rounding of its stamps
_PADDING = 0.1  # a codec fills its first and last packets with up to this much silence
_MIRRORED = 1  # the end of the sound, which is played back and forth where there is no more
_LONGEST_FADE = 10


class Track(Protocol):
    def write_until(self, time: Fraction) -> None: ...

    def finish(self) -> None:
        """Write all that is left."""


def add_track(
    source: VideoFile, index: int, output: "OutputContainer", suffix: str, origin: Fraction, slowdown: int, fades: bool
) -> Track | None:
    """Track `index` of `source`, which this goes on reading. Sound is copied unless it has to change."""
    packets = source.packets(index)
    stream = source.container.streams[index]
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
    can_copy = codec in _PLAYABLE[suffix] and source.kind in _EXACT_STAMPS
    track: CopiedTrack | SoundTrack
    if can_copy and (stream.type == "subtitle" or (slowdown == 1 and not fades)):
        track = CopiedTrack(stream, packets, output, origin, slowdown)
    elif stream.type == "audio" and codec and cast("AudioStream", stream).channels:
        track = SoundTrack(cast("AudioStream", stream), packets, output, suffix, Clock(source, origin), slowdown)
    else:
        what = f"{stream.type} track {index} ({codec or 'of an unknown codec'})"
        logger.warning("%s: %s cannot be written to a %s, and is left out.", source.path, what, suffix)
        return None
    track.stream.disposition = stream.disposition
    track.stream.metadata.update({key: stream.metadata[key] for key in ("language", "title") if key in stream.metadata})
    return track


class CopiedTrack:
    def __init__(
        self, stream: "Stream", packets: Iterator["Packet"], output: "OutputContainer", origin: Fraction, slowdown: int
    ) -> None:
        self.output, self.stream = output, output.add_stream_from_template(stream)
        self.packets = self._retimed(packets, origin, slowdown)
        self.reached = -math.inf

    def write_until(self, time: Fraction | float) -> None:
        while self.reached < time and (packet := next(self.packets, None)):
            self.reached = float((packet.pts or 0) * packet.time_base)
            packet.stream = self.stream
            self.output.mux(packet)

    def finish(self) -> None:
        self.write_until(math.inf)

    @staticmethod
    def _retimed(packets: Iterator["Packet"], origin: Fraction, slowdown: int) -> Iterator["Packet"]:
        last = -math.inf
        for packet in packets:
            if packet.pts is None:
                continue
            stamp = packet.pts - round(origin / packet.time_base)
            is_trimmed = stamp * packet.time_base < -_PADDING or (packet.is_discard and stamp > 0)  # by an edit list
            if not is_trimmed and stamp >= last:
                packet.pts = packet.dts = stamp * slowdown
                packet.duration, last = (packet.duration or 0) * slowdown, stamp
                yield packet


class SoundTrack:
    """Decodes, changes and encodes. Samples are float64 `(N, channels)`, which hold any PCM exactly."""

    def __init__(
        self,
        source: "AudioStream",
        packets: Iterator["Packet"],
        output: "OutputContainer",
        suffix: str,
        clock: Clock,
        slowdown: int,
    ) -> None:
        self.output, self.stream = output, _add_encoder(source, output, suffix)
        self.rate, self.channels = self.stream.rate, source.channels
        self.chunks = self._placed(_decoded(packets), clock)
        if slowdown > 1:
            self.chunks = self._slowed(self.chunks, slowdown)
        self.written, self.unwritten = 0, self._silence(0)
        self.recent: deque[np.ndarray] = deque()

    def write_until(self, time: Fraction) -> None:
        while (missing := round(time * self.rate) - self.written) > 0:
            if not len(samples := self._take(min(missing, self.rate))):
                return
            self._write(samples)

    def fade_out(self, start: Fraction, end: Fraction) -> None:
        """End the track at `end`. Sound that stops with the picture at `start` is carried on by its mirror image."""
        self.write_until(start)
        begin, padding = round(start * self.rate), round(_PADDING * self.rate)
        if not self.written or self.written < begin - padding:  # it stopped of itself
            return
        length = min(round(end * self.rate) - begin, _LONGEST_FADE * self.rate)
        wanted = begin + length - self.written
        real = self._take(wanted + padding)[:-padding]
        known = np.concatenate([*self.recent, real])
        tail = np.pad(known, [(0, wanted - len(real)), (0, 0)], "reflect")[len(known) - len(real) :]
        progress = (np.arange(self.written - begin, length) / max(length, 1)).clip(0)
        faded = tail * np.cos(progress * np.pi / 2)[:, None] ** 2
        self.unwritten = self._silence(0)
        self.chunks = chain([faded], self._silences(round(end * self.rate) - begin - length))

    def finish(self) -> None:
        while len(samples := self._take(self.rate)):
            self._write(samples)
        self.output.mux(self.stream.encode(None))

    def _take(self, count: int) -> np.ndarray:
        """The next `count` samples, or those that are left."""
        parts, length = [self.unwritten], len(self.unwritten)
        while length < count and (chunk := next(self.chunks, None)) is not None:
            parts.append(chunk)
            length += len(chunk)
        samples = np.concatenate(parts) if len(parts) > 1 else self.unwritten
        self.unwritten = samples[count:]
        return samples[:count]

    def _write(self, samples: np.ndarray) -> None:
        self.output.mux(self.stream.encode(self._frame(samples, self.written)))
        self.written += len(samples)
        self.recent.append(samples)
        while sum(map(len, self.recent)) - len(self.recent[0]) >= _MIRRORED * self.rate:
            self.recent.popleft()

    def _placed(self, frames: Iterable["AudioFrame"], clock: Clock) -> Iterator[np.ndarray]:
        """Samples from the edit's start on, with silence where the source has none."""
        import av

        position, kind = 0, None
        for frame in frames:
            if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):  # a broadcast changes them
                resampler = av.AudioResampler("dbl", self.stream.layout, self.rate)
            time = clock.time(frame.pts, frame.time_base, Fraction(position, self.rate))
            gap = round(time * self.rate) - position
            if position and abs(gap) < _JITTER * self.rate:
                gap = 0
            frame.pts = None
            samples = np.concatenate([self._silence(0), *map(self._samples, resampler.resample(frame))])
            for chunk in chain(self._silences(gap), [samples[max(-gap, 0) :]]):
                position += len(chunk)
                yield chunk

    def _slowed(self, chunks: Iterable[np.ndarray], slowdown: int) -> Iterator[np.ndarray]:
        """At the same pitch. One filter at most doubles the length."""
        stages = math.ceil(math.log2(slowdown))
        steps = [("atempo", f"{max(slowdown ** (-1 / stages), 0.5)}")] * stages
        return map(self._samples, filtered((self._frame(chunk, None) for chunk in chunks if len(chunk)), steps))

    def _frame(self, samples: np.ndarray, position: int | None) -> "AudioFrame":
        import av

        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "dbl", self.stream.layout.name)
        frame.sample_rate, frame.time_base, frame.pts = self.rate, Fraction(1, self.rate), position
        return frame

    def _samples(self, frame: "AudioFrame") -> np.ndarray:
        return frame.to_ndarray().reshape(-1, self.channels)

    def _silence(self, count: int) -> np.ndarray:
        return np.zeros((count, self.channels))

    def _silences(self, count: int) -> Iterator[np.ndarray]:
        """A second at a time."""
        return (self._silence(min(self.rate, count - start)) for start in range(0, count, self.rate))


def _decoded(packets: Iterator["Packet"]) -> Iterator["AudioFrame"]:
    """A broken packet, with which a recorded broadcast usually starts, leaves a gap."""
    import av

    for packet in packets:
        try:
            yield from cast("list[AudioFrame]", packet.decode())
        except av.InvalidDataError:
            continue


def _add_encoder(source: "AudioStream", output: "OutputContainer", suffix: str) -> "AudioStream":
    """Lossless sound stays so where the format allows."""
    import av

    codec = source.codec_context.codec
    is_lossless = codec.lossless and not codec.lossy
    if is_lossless and codec.canonical_name in _PLAYABLE[suffix]:
        name = codec.canonical_name
    elif is_lossless and suffix in (".mov", ".mkv"):
        name = "pcm_s24le"
    else:
        name = "libopus" if suffix == ".webm" else "aac"
    encoder = av.Codec(name, "w")
    rate = source.rate if source.rate in (encoder.audio_rates or [source.rate]) else _USUAL_RATE
    layout = source.layout.name
    if "channels" in layout or name == "libopus" or (name, layout) == ("aac", "5.1(side)"):
        layout = f"{source.channels}c"  # the usual one for that many
    stream = cast("AudioStream", output.add_stream(name, rate, layout=layout, time_base=Fraction(1, rate)))
    if encoder.lossy:
        stream.bit_rate = min(_BITS_PER_CHANNEL, 4 * rate) * source.channels
    elif source.format.bytes > 2:
        stream.format = max(encoder.audio_formats or [stream.format], key=lambda each: each.bytes)
    return stream
