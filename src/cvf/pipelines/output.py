"""What both pipelines return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from diffusers.utils import BaseOutput
from PIL import Image
from torch import Tensor

from cvf import media
from cvf.pipelines.large_frames import LargeFrames

Maps = np.ndarray | Tensor
Videos = Maps | list[list[Image.Image]]


@dataclass
class VideoOutput(BaseOutput):
    """New frames, batch first.

    Args:
        frames: float32 `(B, T, H, W, 3)` in [0, 1], the same as uint8, a tensor `(B, T, 3, H, W)` or
            lists of PIL images. Floats that would take over 4 GiB come as `LargeFrames`, which index like them.
        fps: The frame rate of each video's input, or None where it had none.
        paths: For each video with trajectories, `(T + 1, N, 2)`: where each point starts and is in each frame.
        flow: `(B, T, H, W, 2)`: from each new pixel to where it came from in the image, in pixels.
        warped: The image moved along `flow`.
        hallucination: The painted pixels.
        mask: `(B, T, H, W, 1)`: 1 where a frame shows `warped`, 0 where it shows `hallucination`.
        uncertainty: `(B, T, h, w, 1)`: the expected error, in pixels, of where each part of the last real frame went.
        objects: For each video, bool `(N, H, W)`: the outline that each trajectory took. It is empty for one that
            holds the background.
        inputs: The files that were read, which `save` will not replace.
    """

    frames: Videos
    fps: list[Fraction | None] | None = None
    paths: list[np.ndarray] | None = None
    flow: Maps | None = None
    warped: Videos | None = None
    hallucination: Videos | None = None
    mask: Maps | None = None
    uncertainty: Maps | None = None
    inputs: list[Path] | None = None
    objects: list[np.ndarray] | None = None

    def save(
        self,
        path: str | os.PathLike[str],
        index: int = 0,
        *,
        fps: float | None = None,
        draw_paths: bool = False,
        quality: media.Quality = "high",
        size: int | media.WidthHeight | None = None,
    ) -> Path:
        """Write video `index` of the batch. `cvf.media.write_video` has the formats, `quality` and `size`."""
        media.check_target(path, self.inputs or ())
        videos = self.frames.pixels if isinstance(self.frames, LargeFrames) else self.frames
        frames: Iterator[np.ndarray] = (as_uint8(frame) for frame in videos[index])
        if draw_paths:
            if (paths := self.paths) is None:
                raise ValueError("there are no paths to draw: this video was made without trajectories")
            frames = (media.draw_paths(frame, paths[index], now) for now, frame in enumerate(frames, 1))
        rate = self.fps[index] if fps is None and self.fps else fps
        return media.write_video(frames, path, rate, quality=quality, size=size)


def as_uint8(frame: np.ndarray | Tensor | Image.Image) -> np.ndarray:
    """One frame of any output type as uint8 `(H, W, 3)`."""
    if isinstance(frame, np.ndarray) and frame.dtype != np.uint8:
        frame = torch.from_numpy(frame).movedim(-1, 0)
    return media.to_uint8(frame) if isinstance(frame, torch.Tensor) else np.asarray(frame)
