"""Frames that would be past the memory limit as floats."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cvf.media.limits import MAX_RESULT_BYTES


class LargeFrames:
    """Reads like a float32 array in [0, 1], but holds the uint8 `pixels` and converts only what is indexed.

    A part that is within the limit is a plain array. `np.asarray` converts all of it, if you have the memory.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.shape, self.ndim = pixels.shape, pixels.ndim

    def __len__(self) -> int:
        return len(self.pixels)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        part = LargeFrames(self.pixels[index])
        return part if is_too_large(part.shape) else np.asarray(part)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("these frames are held as uint8, so floats are a copy. `.pixels` has them as they are")
        return np.asarray(np.divide(self.pixels, 255, dtype=np.float32), dtype)

    def __repr__(self) -> str:
        return f"LargeFrames(shape={self.shape})"


def is_too_large(shape: tuple[int, ...]) -> bool:
    """Whether a float32 array of `shape` is past the limit."""
    return bool(np.prod(shape, dtype=np.int64) * LargeFrames.dtype.itemsize > MAX_RESULT_BYTES)
