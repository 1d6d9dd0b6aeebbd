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


def shrink_quickly(frame: np.ndarray, size: Size) -> np.ndarray:
    """Nearly `resize`, whose means over areas are ten times faster at a ratio of exactly 2.

    Bilinear sampling is as fast, and skips no pixel up to that ratio.
    """
    while all(side >= 4 * wanted for side, wanted in zip(frame.shape, size)):
        frame = cv2.resize(frame, (frame.shape[1] // 2, frame.shape[0] // 2))
    if all(2 * wanted < side < 5 * wanted for side, wanted in zip(frame.shape, size)):
        frame = cv2.resize(frame, (2 * size[1], 2 * size[0]))
    return resize(frame, size)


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
