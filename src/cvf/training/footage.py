"""What a run trains on."""

import hashlib
import logging
from dataclasses import dataclass
from typing import Any

from cvf.data.cache import CachedVideo, build_cache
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
    options, preset = run.options, run.preset
    sources = read_layout(options.data, preset.layout, "train")
    cached = build_cache(
        sources, preset.framing, flows=flows, min_frames=min_frames, folder=options.cache_dir, option=option
    )
    videos, held_out = hold_out(cached, options.validation_share)
    logger.info("Training on %d videos and validating on %d.", len(videos), len(held_out))
    return Footage(videos, held_out)


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
