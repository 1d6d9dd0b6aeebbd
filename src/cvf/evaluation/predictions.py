"""Read the frames that somebody else's model has predicted."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from torch import Tensor

from cvf.data.cache import Source
from cvf.data.sources import find_sources
from cvf.evaluation.clips import ScoredClip
from cvf.media import Framing, MediaInput, read_clip
from cvf.media.array_files import stored_videos
from cvf.media.arrays import array_to_rgb, as_videos
from cvf.media.reading import existing
from cvf.media.suffixes import ARRAY_SUFFIXES

Videos = str | os.PathLike[str] | np.ndarray | Tensor | Sequence[MediaInput]
"""A file or folder, an array of videos, or a list of videos."""

_MEAN_OVERSHOOT = 0.02  # of an unclamped network; frames on another scale, such as [-1, 1], lie much further out


def predicted_frames(video: MediaInput) -> np.ndarray:
    """One video as uint8 `(T, H, W, 3)`."""
    if isinstance(video, str | os.PathLike) and Path(video).suffix.lower() in ARRAY_SUFFIXES:
        video = _only_array(Path(video))
    if not isinstance(video, np.ndarray | Tensor):
        return read_clip(video).frames
    videos = as_videos(video)  # type: ignore[type-var]
    if len(videos) > 1:
        raise ValueError(f"expected the frames of one prediction, got shape {tuple(video.shape)}")
    return _clamped(videos[0])


class SavedPredictions:
    """The frames that follow the opening of each of `videos`, paired with them by name or else by order."""

    def __init__(self, saved: Videos, videos: Sequence[Source], named_videos: bool) -> None:
        self.label = os.fspath(saved) if isinstance(saved, str | os.PathLike) else "the predictions"
        readers: list[Callable[[], np.ndarray]]
        if isinstance(saved, str | os.PathLike) and Path(saved).suffix.lower() in ARRAY_SUFFIXES:
            saved = _only_array(existing(saved))
        if isinstance(saved, str | os.PathLike):
            readers = self._in_folder(existing(saved), videos, named_videos)
        elif isinstance(saved, np.ndarray | Tensor):
            readers = [partial(_clamped, video) for video in _videos_first(saved, len(videos))]
        else:
            readers = [partial(predicted_frames, video) for video in saved]
        if len(readers) != len(videos):
            raise ValueError(f"{self.label}: there are {len(readers)} predictions for {len(videos)} videos")
        self.readers = readers

    def length(self) -> int:
        """The frames in a prediction."""
        return len(self.readers[0]())

    def future(self, clip: ScoredClip, framing: Framing | None) -> list[np.ndarray]:
        frames = self.readers[clip.place.video]()
        if len(frames) != len(clip.future):
            raise ValueError(
                f"{self.label}: the prediction for {clip.name} has {len(frames)} frames, and the horizon is "
                f"{len(clip.future)}. Save only the predicted frames, or change --horizon"
            )
        if framing:
            frames = np.stack([framing.apply(frame) for frame in frames])
        if frames.shape != clip.future.shape:
            height, width = frames.shape[1:3]
            raise ValueError(
                f"{self.label}: the prediction for {clip.name} is of another size. "
                f"To score at its size, pass --size {height} {width}"
            )
        return [frames]

    def _in_folder(self, root: Path, videos: Sequence[Source], named_videos: bool) -> list[Callable[[], np.ndarray]]:
        saved = find_sources(root)
        if named_videos and root.is_dir() and len(saved) + len(videos) > 2:
            by_name = {_stem(source.name): source for source in saved} | {source.name: source for source in saved}
            saved = []
            for video in videos:
                if not (match := by_name.get(video.name) or by_name.get(_stem(video.name))):
                    raise ValueError(f"{self.label} has no prediction named like {video.name}")
                saved.append(match)
        return [partial(_read_source, root, source) for source in saved]


def _read_source(root: Path, source: Source) -> np.ndarray:
    path = root / source.name
    return predicted_frames(path) if path.is_file() else np.stack(list(source.frames()))


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix) if not name.endswith("]") else name  # ] ends an array's item


def _only_array(path: Path) -> np.ndarray:
    arrays = stored_videos(path)
    if len(arrays) > 1:
        raise ValueError(
            f"{path} holds several arrays ({', '.join(array.name for array in arrays)}): save the predictions alone"
        )
    return arrays[0].load()


def _videos_first(array: np.ndarray | Tensor, count: int) -> np.ndarray | Tensor:
    """`(count, T, H, W, C)`. Moving MNIST's convention puts time first."""
    if array.ndim >= 4 and array.shape[0] != count and array.shape[1] == count > 1:
        array = array.swapaxes(0, 1)
    return as_videos(array)  # type: ignore[type-var]


def _clamped(frames: np.ndarray | Tensor) -> np.ndarray:
    """`array_to_rgb`, which also takes floats that leave [0, 1] a little."""
    if isinstance(frames, Tensor):
        frames = frames.detach().cpu()
        frames = (frames.float() if frames.is_floating_point() else frames).numpy()
    if frames.dtype.kind == "f":
        inside = frames.clip(0, 1)
        if np.abs(frames - inside).mean() < _MEAN_OVERSHOOT:
            frames = inside
    return array_to_rgb(frames)
