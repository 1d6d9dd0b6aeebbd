"""What both pipelines return."""

import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers.utils import BaseOutput

from cvf import media


@dataclass
class VideoOutput(BaseOutput):
    """New frames, batch first.

    Args:
        frames: float32 `(B, T, H, W, 3)` in [0, 1], a tensor `(B, T, 3, H, W)` or lists of PIL images.
        fps: The frame rate of each video's input, or None where it had none.
        paths: For each video with trajectories, `(T + 1, N, 2)`: where each point starts and is in each frame.
        flow: `(B, T, H, W, 2)`: from each new pixel to where it came from in the image, in pixels.
        warped: The image moved along `flow`.
        hallucination: The painted pixels.
        mask: `(B, T, H, W, 1)`: 1 where a frame shows `warped`, 0 where it shows `hallucination`.
        uncertainty: `(B, T, h, w, 1)`: the expected error, in pixels, of where each part of the last real frame went.
        inputs: The files that were read, which `save` will not replace.
    """

    frames: Any
    fps: list[Fraction | None] | None = None
    paths: list[np.ndarray] | None = None
    flow: Any = None
    warped: Any = None
    hallucination: Any = None
    mask: Any = None
    uncertainty: np.ndarray | None = None
    inputs: list[Path] | None = None

    def save(
        self, path: str | os.PathLike[str], index: int = 0, *, fps: float | None = None, draw_paths: bool = False
    ) -> Path:
        """Write video `index` of the batch as .mp4, .webm, .gif or a folder of PNG files."""
        media.check_target(path, self.inputs or ())
        frames = map(as_uint8, self.frames[index])
        if draw_paths:
            if (paths := self.paths) is None:
                raise ValueError("there are no paths to draw: this video was made without trajectories")
            frames = (media.draw_paths(frame, paths[index], now) for now, frame in enumerate(frames, 1))  # type: ignore[assignment]
        return media.write_video(frames, path, self.fps[index] if fps is None and self.fps else fps)


def as_uint8(frame: Any) -> np.ndarray:
    """One frame of any output type as uint8 `(H, W, 3)`."""
    if isinstance(frame, np.ndarray):
        frame = torch.from_numpy(frame).movedim(-1, 0)
    return media.to_uint8(frame) if isinstance(frame, torch.Tensor) else np.asarray(frame)
