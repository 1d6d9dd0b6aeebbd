"""Choose the clips to score, and hand each process its share of them. Nothing is kept on disk."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Generic, Literal, TypeVar

import numpy as np

from cvf.data.cache import Source
from cvf.data.skipped import Skipped
from cvf.evaluation.continuity import Continuity
from cvf.evaluation.sharing import gather, map_shared, own_share
from cvf.presets import EvaluationProtocol

Result = TypeVar("Result")

MIN_SIDE = 16  # SSIM's window is 11 pixels, and LPIPS halves a frame four times


@dataclass(frozen=True)
class Place:
    """Where a clip is. Its `number` seeds its samples, so that they do not depend on which process draws them."""

    video: int
    start: int
    number: int


@dataclass(frozen=True, eq=False)
class ScoredClip:
    place: Place
    name: str  # ends with the number of its first frame
    frames: np.ndarray  # uint8 (context + horizon, H, W, 3)
    context_length: int

    @property
    def context(self) -> np.ndarray:
        return self.frames[: self.context_length]

    @property
    def future(self) -> np.ndarray:
        return self.frames[self.context_length :]


@dataclass(frozen=True)
class _Found(Generic[Result]):
    video: int
    result: Result


@dataclass(frozen=True)
class _Missing:
    """Why a video has no clip: the frames in its longest shot, or a cause."""

    video: int
    kind: Literal["short", "unreadable", "unfit"]
    detail: int | str


class Clips:
    """The clips of `context + horizon` frames that `protocol` takes from `sources`.

    Args:
        keep_frozen: Also take clips in which the picture stands still.
        openings_only: Take only clips that start with their video.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        protocol: EvaluationProtocol,
        *,
        keep_frozen: bool = False,
        openings_only: bool = False,
    ) -> None:
        self.sources, self.protocol = sources, protocol
        self.keep_frozen, self.openings_only = keep_frozen, openings_only
        self.length = protocol.context + protocol.horizon
        self.skipped = Skipped(self.length, "--context or --horizon")
        self.videos_read = 0

    def map(self, function: Callable[[ScoredClip], Result]) -> list[Result]:
        """`function` of every clip: seeded ones given a size and a number of clips, or else each video's first."""
        if self.protocol.clips and self.protocol.framing and not self.openings_only:
            return self.map_at(function, self._draw_places())

        def on_first_clip(video: int, number: int) -> _Found[Result] | _Missing:
            clip = self._first_clip(video, number)
            return clip if isinstance(clip, _Missing) else _Found(video, function(clip))

        return [found.result for found in self._visit(on_first_clip)]

    def map_at(self, function: Callable[[ScoredClip], Result], places: Sequence[Place]) -> list[Result]:
        """`function` of the clips at `places`. A process reads each video once, and only as far as it needs."""
        by_video: dict[int, dict[int, Place]] = defaultdict(dict)
        for place in own_share(places):
            by_video[place.video][place.start] = place
        results = {}
        for video, by_start in by_video.items():
            recent: deque[np.ndarray] = deque(maxlen=self.length)
            for count, frame in enumerate(islice(self._frames(video), max(by_start) + self.length), 1):
                recent.append(frame)
                if wanted := by_start.get(count - self.length):
                    results[wanted.number] = function(self._clip(wanted, recent))
        return gather(results)

    def _visit(self, examine: Callable[[int, int], _Found[Result] | _Missing]) -> list[_Found[Result]]:
        """Examine every video or, given a number of clips, videos in a seeded order until that many have one."""
        order = list(range(len(self.sources)))
        if self.protocol.clips:
            order = np.random.default_rng(self.protocol.seed).permutation(order).tolist()
        waiting = iter(range(len(order)))
        found: list[_Found[Result]] = []
        while numbers := list(islice(waiting, (self.protocol.clips or len(order)) - len(found))):
            self.videos_read += len(numbers)
            for outcome in map_shared(lambda number: examine(order[number], number), numbers):
                if isinstance(outcome, _Missing):
                    getattr(self.skipped, outcome.kind)[self.sources[outcome.video].name] = outcome.detail
                else:
                    found.append(outcome)
        return found

    def _draw_places(self) -> list[Place]:
        """Seeded clips from each video in turn."""
        videos = sorted(self._visit(lambda video, _: self._all_starts(video)), key=lambda found: found.video)
        rng = np.random.default_rng(self.protocol.seed)
        turns = cycle(rng.permutation(len(videos)).tolist())
        queues = [rng.permutation(found.result).tolist() for found in videos]
        places: list[Place] = []
        count = min(self.protocol.clips or 0, sum(map(len, queues)))
        while len(places) < count:
            if queues[index := next(turns)]:
                places.append(Place(videos[index].video, queues[index].pop(), len(places)))
        return places

    def _first_clip(self, video: int, number: int) -> ScoredClip | _Missing:
        continuity = Continuity(self.length, self.keep_frozen)
        recent: deque[np.ndarray] = deque(maxlen=self.length)
        try:
            for count, frame in enumerate(islice(self._frames(video), self.length if self.openings_only else None), 1):
                if min(frame.shape[:2]) < MIN_SIDE:
                    size = f"{frame.shape[1]}x{frame.shape[0]}"
                    return _Missing(video, "unfit", f"it is {size}, and scores need {MIN_SIDE} pixels each way")
                recent.append(frame)
                continuity.add(frame)
                if continuity.ends_clip():
                    return self._clip(Place(video, count - self.length, number), recent)
            if continuity.is_prepared_clip():
                return self._clip(Place(video, 0, number), recent)
        except (ValueError, OSError) as error:
            return _Missing(video, "unreadable", str(error))
        return self._too_short(video, continuity)

    def _all_starts(self, video: int) -> _Found[list[int]] | _Missing:
        continuity, starts = Continuity(self.length, self.keep_frozen), []
        try:
            for count, frame in enumerate(self._frames(video), 1):
                continuity.add(frame)
                if continuity.ends_clip():
                    starts.append(count - self.length)
        except (ValueError, OSError) as error:
            return _Missing(video, "unreadable", str(error))
        if continuity.is_prepared_clip():
            starts = [0]
        return _Found(video, starts) if starts else self._too_short(video, continuity)

    def _too_short(self, video: int, continuity: Continuity) -> _Missing:
        if not continuity.froze:
            return _Missing(video, "short", continuity.longest)
        part = "its opening" if self.openings_only else f"every clip of {self.length} frames"
        return _Missing(video, "unfit", f"the picture stands still in {part} (--keep-frozen scores such clips)")

    def _frames(self, video: int) -> Iterator[np.ndarray]:
        frames, framing = self.sources[video].frames(), self.protocol.framing
        return map(framing.apply, frames) if framing else iter(frames)

    def _clip(self, place: Place, frames: Sequence[np.ndarray]) -> ScoredClip:
        name = f"{self.sources[place.video].name}@{place.start}"
        return ScoredClip(place, name, np.stack(frames), self.protocol.context)
