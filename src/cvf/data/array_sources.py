"""The videos in `.npy` and `.npz` files."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cvf.media.array_files import StoredArray, stored_videos
from cvf.media.arrays import array_to_rgb, as_videos

Frames = Callable[[], Iterator[np.ndarray]]


class ArrayVideos:
    """An `.npz` array can only be read whole, so the last batch that was read is kept for its other videos."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[StoredArray, np.ndarray] = {}

    def in_file(self, path: Path) -> dict[tuple[str, int], Frames]:
        """A reader for each video, by the array's name and the video's index. What is unreadable fails when read."""
        try:
            arrays = stored_videos(path)
        except (ValueError, OSError) as error:
            return {("", 0): partial(_fail, error)}
        readers: dict[tuple[str, int], Frames] = {}
        for array in arrays:
            try:
                count = len(self._batch(array)) if _is_batch(array) else 1
            except ValueError as error:
                readers[array.name, 0] = partial(_fail, error)
            else:
                readers |= {(array.name, index): partial(self._frames, array, index) for index in range(count)}
        return readers

    def _frames(self, array: StoredArray, index: int) -> Iterator[np.ndarray]:
        videos = self._batch(array) if _is_batch(array) else as_videos(array.load())
        for frame in videos[index]:
            yield array_to_rgb(frame[None])[0]

    def _batch(self, array: StoredArray) -> np.ndarray:
        with self._lock:
            if array not in self._kept:
                self._kept.clear()
                self._kept[array] = as_videos(array.load())
            return self._kept[array]


def _is_batch(array: StoredArray) -> bool:
    return len(as_videos(array.placeholder)) > 1


def _fail(error: Exception) -> Iterator[np.ndarray]:
    raise error
