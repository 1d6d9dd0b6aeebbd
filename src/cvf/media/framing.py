"""Bring frames to a fixed size."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image

Size = tuple[int, int]  # (height, width), the order of an array
WidthHeight = tuple[int, int]  # the order of a point, in which users give a size; converted to `Size` at once


def resize(frame: np.ndarray, size: Size) -> np.ndarray:
    """Resize `(H, W, C)` to `size` without aliasing."""
    shrinking = frame.shape[0] >= size[0] and frame.shape[1] >= size[1]
    return cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


@dataclass(frozen=True)
class Framing:
    """Both rules keep the whole picture, whatever its shape: `squash` averages areas, and `bicubic` is Pillow's."""

    size: Size
    rule: Literal["squash", "bicubic"] = "squash"
    grey: bool = False

    def apply(self, frame: np.ndarray) -> np.ndarray:
        if self.rule == "squash":
            frame = resize(frame, self.size)
        else:
            frame = np.asarray(Image.fromarray(frame).resize(self.size[::-1], Image.Resampling.BICUBIC))
        return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if self.grey else frame


def picture_box(frames: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of uint8 `frames` `(T, H, W, 3)` inside any black bars, which come in matching pairs."""
    height, width = frames.shape[1:3]
    rows = frames[:, :, :: max(1, width // 64)].max((0, 2, 3))
    columns = frames[:, :: max(1, height // 64)].max((0, 1, 3))
    return _between_bars(rows, frames[-1]), _between_bars(columns, frames[-1].swapaxes(0, 1))


def _between_bars(brightest: np.ndarray, frame: np.ndarray) -> slice:
    lit, length = np.flatnonzero(brightest > 32), len(brightest)
    if len(lit) and abs(lit[0] - (length - 1 - lit[-1])) <= 2 + length // 50 and lit[-1] - lit[0] > length // 4:
        # A bar has a long straight edge; a bright thing on a dark ground does not.
        inner = frame[[min(lit[0] + 2, lit[-1]), max(lit[-1] - 2, lit[0])]]
        if (inner.max(2) > 24).mean() > 0.4:
            return slice(int(lit[0]), int(lit[-1]) + 1)
    return slice(0, length)
