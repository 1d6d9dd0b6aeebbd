"""The one way in: any supported input becomes uint8 RGB frames."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from cvf.media.arrays import array_to_rgb, as_videos
from cvf.media.images import frame_files, image_frames, image_to_rgb, open_image
from cvf.media.limits import check_result_size
from cvf.media.video_files import video_excerpt, video_frames, video_pixels

ARRAY_SUFFIXES = {".npy", ".npz"}
MediaInput = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor | Sequence[Any]


class Clip(NamedTuple):
    frames: np.ndarray  # uint8 (T, H, W, 3)
    fps: Fraction | None = None


def read_clip(source: MediaInput, last: int | None = None) -> Clip:
    """Read one video or still, whole or only its `last` frames."""
    clips = read_batch(source, last)
    if len(clips) > 1:
        raise ValueError(f"expected one video, got a batch of {len(clips)}")
    return clips[0]


def read_batch(source: MediaInput, last: int | None, *, stills: bool = False, frames_held: int = 0) -> list[Clip]:
    """Read one input or a batch of one size. A flat list of images is one video, or with `stills` a batch.

    If `frames_held` frames for each item would be past the memory limit, the input is refused from its header.
    """
    items = source if isinstance(source, list | tuple) else [source]
    if frames_held and (files := [Path(item) for item in items if isinstance(item, str | os.PathLike)]):
        check_result_size(frames_held * len(files), stored_pixels(files[0]))
    elif isinstance(source, np.ndarray | Tensor):
        batch, _, height, width, _ = as_videos(source, stills=stills).shape
        check_result_size(frames_held * batch, height * width)
    clips = _read_batch(source, last, stills)
    check_result_size(frames_held * len(clips), clips[0].frames[0, ..., 0].size)
    return clips


def _read_batch(source: MediaInput, last: int | None, stills: bool) -> list[Clip]:
    if isinstance(source, str | os.PathLike):
        return _read_path(existing(source), last, stills)
    if isinstance(source, Image.Image):
        return [_from_image(source, last) if getattr(source, "fp", None) and not stills else _still(source)]
    if isinstance(source, np.ndarray | Tensor):
        return [Clip(array_to_rgb(video[-(last or 0) :])) for video in as_videos(source, stills=stills)]
    if not isinstance(source, list | tuple):
        raise TypeError(f"expected a path, PIL image, array, tensor or a list of them, got {type(source).__name__}")
    if not source:
        raise ValueError("the list of frames or videos is empty")
    if not stills and all(map(_is_frame, source)):
        frames = [read_batch(frame, 1, stills=True)[0].frames[0] for frame in source[-(last or 0) :]]
        return [Clip(_stack(frames, "the frames of a video"))]
    clips = [clip for item in source for clip in read_batch(item, last, stills=stills)]
    _same_size([clip.frames[0] for clip in clips], "the items of a batch")
    return clips


def iter_frames(source: MediaInput) -> Iterator[np.ndarray]:
    """The frames of one video. Files and folders are decoded one frame at a time."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() in ARRAY_SUFFIXES:
        yield from read_clip(source).frames
        return
    path = existing(source)
    if path.is_dir():
        for file in _frames_in(path):
            yield read_clip(file, 1).frames[0]
        return
    with open_image(path) as image:
        yield from (frame for frame, _ in image_frames(image)) if image else video_frames(path)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of frames in a `.npy` (mapped, not read) or `.npz` file."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            arrays = {name: array for name, array in loaded.items() if array.ndim > 2}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not an array of numbers, or is damaged") from error
    if not arrays:
        raise ValueError(f"{path} holds no array with the axes of a video")
    return arrays


def stored_pixels(source: Path) -> int:
    """The pixels in a frame of a video or image file, from its header; 0 for a folder or an array."""
    if (path := existing(source)).is_dir() or path.suffix.lower() in ARRAY_SUFFIXES:
        return 0
    with open_image(path) as image:
        return image.width * image.height if image else video_pixels(path)


def existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not os.fspath(source) or not path.exists():
        raise FileNotFoundError(f"{os.fspath(source)!r} does not exist")
    if not path.is_dir() and not path.stat().st_size:
        raise ValueError(f"{path} is empty")
    return path


def _read_path(path: Path, last: int | None, stills: bool) -> list[Clip]:
    if path.is_dir():
        frames = [read_clip(file, 1).frames[0] for file in _frames_in(path)[-(last or 0) :]]
        return [Clip(_stack(frames, f"the frames in {path}"))]
    if path.suffix.lower() in ARRAY_SUFFIXES:
        arrays = load_arrays(path)
        if len(arrays) > 1:
            raise ValueError(f"{path} holds several arrays ({', '.join(arrays)}): load the one you mean and pass that")
        return read_batch(next(iter(arrays.values())), last, stills=stills)
    with open_image(path) as image:
        if image:
            return [_from_image(image, last)]
    end = video_excerpt(path, last or 1)
    return [Clip(np.stack(end.frames if last else list(video_frames(path))), end.fps)]


def _still(image: Image.Image) -> Clip:
    return Clip(image_to_rgb(image)[None])


def _from_image(image: Image.Image, last: int | None) -> Clip:
    frames, delays = zip(*image_frames(image, last))
    delay = float(np.median(delays))
    return Clip(
        _stack(frames, "the frames of an image"), Fraction(1000 / delay).limit_denominator(1001) if delay else None
    )


def _is_frame(item: object) -> bool:
    if isinstance(item, np.ndarray | Tensor):
        return item.ndim <= 3 and as_videos(item).shape[1] == 1
    return isinstance(item, Image.Image)


def _frames_in(folder: Path) -> list[Path]:
    if not (files := frame_files(folder)):
        raise ValueError(f"{folder} holds no images")
    return files


def _stack(frames: Sequence[np.ndarray], what: str) -> np.ndarray:
    _same_size(frames, what)
    return np.stack(frames)


def _same_size(frames: Sequence[np.ndarray], what: str) -> None:
    if len(sizes := dict.fromkeys(f"{frame.shape[1]}x{frame.shape[0]}" for frame in frames)) > 1:
        raise ValueError(f"{what} must have one size, got {' and '.join(list(sizes)[:3])}")
