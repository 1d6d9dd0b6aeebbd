"""Draw training windows from cached videos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.data.cache import CachedVideo
from cvf.motion import FLOW_STRIDE, cell_centres, chain, repeated_frames, sample


class Crop(NamedTuple):
    """A box that is enlarged to the full frame, and may slide. Each field is `(x, y)`."""

    origin: np.ndarray  # in pixels, at the window's first frame
    share: np.ndarray  # of the frame's sides
    drift: np.ndarray  # pixels per frame


@dataclass(frozen=True)
class Window:
    """Frames `start, start + step, ...` of a video, read only when asked for. A negative step plays it backwards."""

    video: CachedVideo
    start: int
    step: int = 1
    mirror: bool = False
    crop: Crop | None = None

    def frames(self, indices: Sequence[int]) -> np.ndarray:
        """uint8 `(len(indices), H, W, 3)`."""
        stored, frames = self.video.frames(), []
        for index in indices:
            frame = stored[self.start + index * self.step]
            if crop := self.crop:
                view = np.c_[np.diag(crop.share), crop.origin + index * crop.drift + (crop.share - 1) / 2]
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                frame = cv2.warpAffine(frame, view, self.video.size[::-1], None, flags, cv2.BORDER_REPLICATE)
            frames.append(cv2.flip(frame, 1) if self.mirror else frame)
        return np.stack(frames)

    def pictures(self, length: int) -> np.ndarray:
        """The indices of those of the first `length` frames that do not show the picture before them again."""
        stored = self.video.frames()
        return np.flatnonzero(~repeated_frames([stored[self.start + index * self.step] for index in range(length)]))

    def flows(self, first: int, last: int) -> Tensor:
        """The flows `(|last - first|, 2, H/4, W/4)` that lead from frame `first`, one frame at a time, to `last`."""
        begin, end = self.start + first * self.step, self.start + last * self.step
        stored = self.video.flows()
        flows = torch.from_numpy(np.array(stored[begin:end, 0] if begin < end else stored[end:begin, 1][::-1])).float()
        if abs(self.step) > 1:
            flows = chain(flows.unflatten(0, (-1, abs(self.step))), FLOW_STRIDE)[:, -1]
        if self.crop:
            origin, share, drift = torch.tensor(np.stack(self.crop), dtype=torch.float32)[..., None, None]
            direction = 1 if first < last else -1
            origins = origin + drift * torch.arange(first, last, direction).view(-1, 1, 1, 1)
            flows = sample(flows, origins + share * cell_centres(flows, FLOW_STRIDE), FLOW_STRIDE)
            flows = (flows - direction * drift) / share
        return flows.flip(3) * torch.tensor([-1.0, 1.0]).view(2, 1, 1) if self.mirror else flows


class WindowSampler:
    """Windows of `length` frames that never straddle a cut.

    A top-level folder's share grows with the square root of its number of videos, so a large one does not drown the
    others. With `augment`, windows are also mirrored, reversed, sped up, zoomed and panned.
    """

    def __init__(self, videos: Sequence[CachedVideo], length: int, augment: bool) -> None:
        self.length, self.augment = length, augment
        folders = [PurePosixPath(video.name).parent.parts[:1] for video in videos]
        sizes, self.shots, weights = Counter(folders), [], []
        for video, folder in zip(videos, folders):
            shots = [(start, stop) for start, stop in video.shots if stop - start >= length]
            total = sum(stop - start for start, stop in shots)
            self.shots += [(video, start, stop) for start, stop in shots]
            weights += [(stop - start) / total / sizes[folder] ** 0.5 for start, stop in shots]
        self.cumulative = np.cumsum(weights)

    def draw(self, rng: np.random.Generator) -> Window:
        video, first, stop = self.shots[np.searchsorted(self.cumulative, rng.random() * self.cumulative[-1])]
        if not self.augment:
            return Window(video, int(rng.integers(first, stop - self.length + 1)))
        step = 2 if rng.random() < 0.15 and stop - first > 2 * (self.length - 1) else 1
        span = step * (self.length - 1)
        start = int(rng.integers(first, stop - span))
        if rng.random() < 0.25:
            start, step = start + span, -step
        crop = None
        if rng.random() < 0.4:
            share = rng.uniform(0.65, 1, 2)
            origin, end = rng.random((2, 2)) * (1 - share) * video.size[::-1]
            drift = (end - origin) / max(self.length, 16) * (rng.random() < 0.45)
            crop = Crop(origin, share, drift * [1, 0.4])  # cameras pan more than they tilt
        return Window(video, start, step, rng.random() < 0.5, crop)
