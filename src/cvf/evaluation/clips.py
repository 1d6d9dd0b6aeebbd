"""Choose the clips to score."""

import logging
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from cvf.data.cache import CachedVideo, Source, build_cache, report_skipped
from cvf.motion import is_cut
from cvf.presets import EvaluationProtocol

logger = logging.getLogger(__name__)

NamedClip = tuple[str, np.ndarray]


def read_clips(sources: Sequence[Source], protocol: EvaluationProtocol) -> Iterator[NamedClip]:
    """Clips of `context + horizon` frames without a cut. Each name ends with the clip's first frame."""
    length = protocol.context + protocol.horizon
    if protocol.framing:
        yield from cached_clips(build_cache(sources, protocol.framing, flows=False, min_frames=length), protocol)
        return
    order = np.random.default_rng(protocol.seed).permutation(len(sources)) if protocol.clips else range(len(sources))
    skipped = used = 0
    for source in (sources[index] for index in order):
        try:
            clip = _first_clip(source, length)
        except (ValueError, OSError) as error:
            logger.warning("Skipped %s: %s", source.name, error)
            skipped += 1
            continue
        yield clip
        if (used := used + 1) == protocol.clips:
            break
    report_skipped(skipped, skipped + used, length)


def cached_clips(videos: Sequence[CachedVideo], protocol: EvaluationProtocol) -> Iterator[NamedClip]:
    """The first clip of each video or, given a number of `clips`, that many seeded ones from each video in turn."""
    length, rng = protocol.context + protocol.horizon, np.random.default_rng(protocol.seed)
    starts = [np.concatenate([np.arange(start, stop - length + 1) for start, stop in video.shots]) for video in videos]
    if protocol.clips:
        turns = islice(cycle(rng.permutation(len(videos)).tolist()), len(videos) * max(map(len, starts)))
        queues = [rng.permutation(choices).tolist() for choices in starts]
        chosen = list(islice(((index, queues[index].pop()) for index in turns if queues[index]), protocol.clips))
    else:
        chosen = [(index, choices[0]) for index, choices in enumerate(starts) if len(choices)]
    for index, start in chosen:
        yield f"{videos[index].name}@{start}", np.array(videos[index].frames()[start : start + length])


def _first_clip(source: Source, length: int) -> NamedClip:
    frames: list[np.ndarray] = []
    for index, frame in enumerate(source.frames()):
        if frames and (frame.shape != frames[-1].shape or is_cut(frames[-1], frame)):
            frames.clear()
        frames.append(frame)
        if len(frames) == length:
            return f"{source.name}@{index + 1 - length}", np.stack(frames)
    raise ValueError(f"it has no {length} frames without a cut")
