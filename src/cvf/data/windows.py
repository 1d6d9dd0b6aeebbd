"""Draw training windows from cached videos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.data.cache import CachedVideo
from cvf.motion import FLOW_STRIDE, chain, upsample


@dataclass(frozen=True)
class Window:
    """Frames `start, start + step, ...` of a video, read only when asked for. A negative step plays it backwards."""

    video: CachedVideo
    start: int
    step: int = 1
    mirror: bool = False
    crop: tuple[slice, slice] | None = None  # in flow cells; the crop is enlarged to the full size

    def frames(self, indices: Sequence[int]) -> np.ndarray:
        """uint8 `(len(indices), H, W, 3)`."""
        stored = self.video.frames()
        frames = [stored[self.start + index * self.step] for index in indices]
        if self.crop:
            box = tuple(slice(side.start * FLOW_STRIDE, side.stop * FLOW_STRIDE) for side in self.crop)
            frames = [cv2.resize(frame[box], self.video.size[::-1]) for frame in frames]
        return np.stack([cv2.flip(frame, 1) for frame in frames] if self.mirror else frames)

    def flows(self, first: int, last: int) -> Tensor:
        """The flows `(|last - first|, 2, H/4, W/4)` that lead from frame `first`, one frame at a time, to `last`."""
        begin, end = self.start + first * self.step, self.start + last * self.step
        stored = self.video.flows()
        flows = torch.from_numpy(np.array(stored[begin:end, 0] if begin < end else stored[end:begin, 1][::-1])).float()
        if abs(self.step) > 1:
            flows = chain(flows.unflatten(0, (-1, abs(self.step))), FLOW_STRIDE)[:, -1]
        if self.crop:
            size, part = flows.shape[-2:], flows[..., self.crop[0], self.crop[1]]
            zoom = torch.tensor([size[1] / part.shape[3], size[0] / part.shape[2]])
            flows = upsample(part * zoom.view(2, 1, 1), size)
        return flows.flip(3) * torch.tensor([-1.0, 1.0]).view(2, 1, 1) if self.mirror else flows


class WindowSampler:
    """Windows of `length` frames that never straddle a cut.

    A top-level folder's share grows with the square root of its number of videos, so a large one does not drown the
    others. With `augment`, windows are also mirrored, reversed, sped up and zoomed.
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
        if rng.random() < 0.35:
            rows, columns = (_part(rng, side // FLOW_STRIDE) for side in video.size)
            crop = (rows, columns)
        return Window(video, start, step, rng.random() < 0.5, crop)


def _part(rng: np.random.Generator, cells: int) -> slice:
    kept = round(cells * rng.uniform(0.65, 1))
    start = int(rng.integers(cells - kept + 1))
    return slice(start, start + kept)
