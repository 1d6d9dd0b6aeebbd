"""The arrays in `.npy` and `.npz` files, known from their headers until they are loaded."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np


@dataclass(frozen=True)
class StoredArray:
    path: Path
    name: str  # empty in a .npy file
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def placeholder(self) -> np.ndarray:
        """Zeros of this shape and type, which take no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def load(self) -> np.ndarray:
        """A `.npy` file is mapped. Of an `.npz` file, this array is read whole, and no other."""
        with _naming_damage(self.path):
            if not self.name:
                return np.load(self.path, mmap_mode="r")
            with np.load(self.path) as archive:
                return archive[self.name]


def stored_arrays(path: Path) -> list[StoredArray]:
    """The arrays of numbers in a file. Text and pickled objects beside them are left out."""
    arrays = []
    with _naming_damage(path), path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        if not is_archive:
            arrays.append(_from_header(file, path, ""))
        else:
            with zipfile.ZipFile(file) as archive:
                for member in (name for name in archive.namelist() if name.endswith(".npy")):
                    with archive.open(member) as content:
                        arrays.append(_from_header(content, path, member.removesuffix(".npy")))
    if not (numeric := [array for array in arrays if array.dtype.kind in "buif"]):
        raise ValueError(f"{path} is not an array of numbers")
    return numeric


def stored_videos(path: Path) -> list[StoredArray]:
    """The arrays that could be frames, and not the actions or labels beside them."""
    arrays = [array for array in stored_arrays(path) if len(array.shape) > 2 or not array.name]
    if not arrays:
        raise ValueError(f"{path} holds no array with the axes of a video")
    return arrays


def _from_header(file: IO[bytes], path: Path, name: str) -> StoredArray:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return StoredArray(path, name, shape, dtype)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not an array of numbers, or is damaged") from error
