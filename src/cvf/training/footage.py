"""What a run trains on."""

import hashlib
import logging
import statistics
from dataclasses import dataclass
from typing import Any

from cvf.data.cache import CachedVideo, Decoded, decode_videos
from cvf.data.layouts import read_layout
from cvf.data.sources import hold_out
from cvf.data.windows import WindowSampler
from cvf.training.run import Run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Footage:
    """Cached videos. The loop and the card use only `held_out` and these methods, which other data can override."""

    videos: list[CachedVideo]
    held_out: list[CachedVideo]

    def windows(self, length: int, augment: bool) -> WindowSampler:
        """What an objective draws its examples from."""
        return WindowSampler(self.videos, length, augment)

    def identity(self) -> dict[str, str]:
        """What must be the same when the run is resumed."""
        return {
            "set of videos": _short_hash([(video.name, video.shots) for video in self.videos]),
            "videos' content": _short_hash([video.digest for video in self.videos]),
        }

    def counts(self) -> dict[str, int]:
        """For the model's card."""
        frames = sum(stop - start for video in self.videos for start, stop in video.shots)
        return {"videos": len(self.videos), "frames": frames, "held_out": len(self.held_out)}


def load_footage(run: Run[Any], min_frames: int, flows: bool, option: str | None = None) -> Footage:
    """Decode the videos of `--data` that have `min_frames` without a cut, with their optical flow if `flows`.

    `option` is the one that lowers `min_frames`, for the message about videos that are too short.
    """
    return _split(run, _decode(run, flows).long_enough(min_frames, option))


def load_rollouts(run: Run[Any], context: int, usual: int, flows: bool) -> tuple[Footage, int]:
    """Like `load_footage`, with the number of frames that each example predicts after `context` frames.

    That is `--rollout_frames`. Left out, it is `usual`, or fewer if that would skip over half of the videos.
    """
    decoded = _decode(run, flows)
    horizon = run.options.rollout_frames or usual
    predates_option = run.resumed is not None and "rollout_frames" not in run.resumed.options
    if run.options.rollout_frames is None and not predates_option:
        room = [video.longest_shot - context for video in decoded.videos if video.longest_shot > context]
        horizon = min(usual, statistics.median_high(room or [1]))
        if room and horizon < usual:
            logger.info("The videos are short, so --rollout_frames is %d and not %d.", horizon, usual)
    lowerable = {"--rollout_frames": horizon > 1, "--context_frames": context > 1}
    option = " or ".join(name for name, can_be_lowered in lowerable.items() if can_be_lowered)
    return _split(run, decoded.long_enough(context + horizon, option)), horizon


def _decode(run: Run[Any], flows: bool) -> Decoded:
    sources = read_layout(run.options.data, run.preset.layout, "train")
    return decode_videos(sources, run.preset.framing, flows=flows, folder=run.options.cache_dir)


def _split(run: Run[Any], usable: list[CachedVideo]) -> Footage:
    videos, held_out = hold_out(usable, run.options.validation_share)
    logger.info("Training on %d videos and validating on %d.", len(videos), len(held_out))
    return Footage(videos, held_out)


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
