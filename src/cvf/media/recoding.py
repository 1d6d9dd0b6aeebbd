"""Edit a video file into another, and keep what a player or an editor needs of it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from cvf.media.coding import FIELD_ORDERS, Coding, choose_coding, first_field
from cvf.media.conversion import Conversion, fields, woven
from cvf.media.encoders import Quality, open_container
from cvf.media.filters import Converter
from cvf.media.framing import WidthHeight
from cvf.media.sound import SoundTrack, Track, add_track
from cvf.media.targets import atomic
from cvf.media.timing import Frame, origin_of, timed
from cvf.media.video_files import VideoFile, open_video

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import OutputContainer

_LEAST_TICKS = 12_000  # a second, in the output's time base
_OF_THE_OLD_FILE = ("encoder", "duration", "major_brand", "minor_version", "compatible_brands", "timecode")


class Recoding:
    """The `Original` of a video file whose target is one too. Real frames never pass through RGB."""

    keeps_length = True
    ticks_per_frame = 1

    def __init__(
        self, video: VideoFile, rate: Fraction, target: Path, quality: Quality, size: int | WidthHeight | None
    ) -> None:
        self.video, self.target, self.suffix = video, target, target.suffix.lower()
        decoded = video.decoded()
        first = next(decoded)
        self.coding = choose_coding(video.stream, first, self.suffix, quality, size)
        self.conversion, self.origin = Conversion(first, self.coding), origin_of(video, first)
        self.source = timed(video, chain([first], decoded), self.origin, rate)
        self.first_field = first_field(video.stream) if first.interlaced_frame else None
        self.rate, self.pictures_per_frame = rate, 2 if self.first_field else 1
        self.seconds = video.seconds()

    def frames(self) -> Iterator[Frame]:
        for frame in fields(self.source, self.first_field) if self.first_field else self.source:
            yield frame._replace(content=self.conversion.conformed(cast("VideoFrame", frame.content)))

    def picture(self, frame: Frame, deep: bool = False) -> np.ndarray:
        return self.conversion.picture(cast("VideoFrame", frame.content), deep)

    @contextmanager
    def writer(self, rate: Fraction | None = None, slowdown: int = 1) -> Iterator["_Writer"]:
        import av

        try:
            with atomic(self.target) as scratch, ExitStack() as stack:
                output = stack.enter_context(open_container(scratch, self.suffix))
                if rate is None and self.coding.can_interlace:
                    picture = _PictureTrack(output, self.coding, self.rate, self.first_field)
                else:
                    picture = _PictureTrack(output, self.coding, rate or self.rate * self.pictures_per_frame, None)
                self._copy_notes(output, picture.stream, slowdown, keeps_rate=rate is None)
                tracks, path = [], self.video.path
                for stream in (*self.video.container.streams.audio, *self.video.container.streams.subtitles):
                    # Each is read by itself, so nothing piles up however the file interleaves them.
                    source = stack.enter_context(open_video(stack.enter_context(path.open("rb")), path))
                    if track := add_track(
                        source, stream.index, output, self.suffix, self.origin, slowdown, rate is None
                    ):
                        tracks.append(track)
                yield _Writer(self.conversion, picture, tracks)
                picture.finish()
                for track in tracks:
                    track.finish()
        except av.FFmpegError as error:
            raise ValueError(f"{self.video.path} could not be written to {self.target} ({error.strerror})") from error

    def _copy_notes(self, output: "OutputContainer", picture: "VideoStream", slowdown: int, keeps_rate: bool) -> None:
        """Title, date, chapters and the like. A time code counts frames, and so holds only at its own rate."""
        source = self.video.container
        output.metadata.update(
            {key: text for key, text in source.metadata.items() if key.lower() not in _OF_THE_OLD_FILE}
        )
        timecode = self.video.stream.metadata.get("timecode") or source.metadata.get("timecode")
        if timecode and keeps_rate:
            picture.metadata["timecode"] = timecode
        chapters = source.chapters()
        for chapter in chapters:
            chapter["start"], chapter["end"] = chapter["start"] * slowdown, chapter["end"] * slowdown
        output.set_chapters(chapters)


class _Writer:
    def __init__(self, conversion: Conversion, picture: "_PictureTrack", tracks: list[Track]) -> None:
        self.conversion, self.picture, self.tracks = conversion, picture, tracks

    def write(self, frame: Frame) -> None:
        content = self.conversion.frame(frame.content) if isinstance(frame.content, np.ndarray) else frame.content
        self.picture.write(content, frame.start, frame.end)
        for track in self.tracks:
            track.write_until(frame.start)

    def fade_out(self, start: Fraction, end: Fraction) -> None:
        for track in self.tracks:
            if isinstance(track, SoundTrack):
                track.fade_out(start, end)


class _PictureTrack:
    """With a `first_field`, it weaves every two pictures into one interlaced frame."""

    def __init__(self, output: "OutputContainer", coding: Coding, rate: Fraction, first_field: str | None) -> None:
        self.output, self.colour, self.first_field = output, coding.colour, first_field
        self.tick = Fraction(1, rate.numerator * math.ceil(_LEAST_TICKS / rate.numerator))
        options = dict(coding.options)
        if first_field:
            options["flags"] = "+ildct+ilme"
        if first_field and coding.codec == "libx264":  # which would otherwise start with the top field
            options["x264-params"] = f"{first_field}=1"
        self.stream = cast("VideoStream", output.add_stream(coding.codec, rate, options, time_base=self.tick))
        self.stream.height, self.stream.width = coding.size
        self.stream.pix_fmt = coding.pixel_format()
        self.stream.set_display_matrix(coding.display_matrix)
        context = self.stream.codec_context
        context.sample_aspect_ratio, context.thread_type = coding.pixel_shape, "AUTO"
        context.colorspace, context.color_range = self.colour.matrix, self.colour.range
        context.color_primaries, context.color_trc = self.colour.primaries, self.colour.transfer
        if coding.codec == "libx265" and output.format.name != "matroska":
            context.codec_tag = "hvc1"  # Apple's players open no other
        if first_field:
            context.field_order = FIELD_ORDERS[first_field]
        self.mark_fields = Converter([("setfield", first_field or "prog")])
        self.waiting: Frame | None = None
        self.durations: dict[int | None, int] = {}  # by time stamp, of the frames that the encoder still holds
        self.reached = 0

    def write(self, content: "VideoFrame", start: Fraction, end: Fraction) -> None:
        from av.video.frame import PictureType

        if self.first_field:
            if not self.waiting:
                self.waiting = Frame(content, start, end)
                return
            earlier, start, self.waiting = cast("VideoFrame", self.waiting.content), self.waiting.start, None
            content = woven(earlier, content) if self.first_field == "tff" else woven(content, earlier)
        if self.first_field or content.interlaced_frame:
            content = self.mark_fields(content)
        stamp = max(round(start / self.tick), self.reached)
        self.reached = max(round(end / self.tick), stamp + 1)
        self.durations[stamp] = self.reached - stamp
        content.pts, content.time_base = stamp, self.tick
        content.pict_type = PictureType.NONE  # or the encoder would copy the source's choice
        content.colorspace, content.color_range = self.colour.matrix, self.colour.range
        content.color_primaries, content.color_trc = self.colour.primaries, self.colour.transfer
        self._encode(content)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, content: "VideoFrame | None") -> None:
        for packet in self.stream.encode(content):
            packet.duration = self.durations.pop(packet.pts, 0)
            self.output.mux(packet)
