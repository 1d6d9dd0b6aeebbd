"""The one way in: any supported input becomes uint8 RGB frames."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from cvf.media.array_files import stored_videos
from cvf.media.arrays import array_to_rgb, as_videos
from cvf.media.clips import Clip, check_one_size
from cvf.media.files import MediaFile, open_media
from cvf.media.frame_folders import check_listed_order, frame_files
from cvf.media.framing import Size
from cvf.media.images import ImageFile, image_to_picture, image_to_rgb
from cvf.media.limits import check_result_size
from cvf.media.pictures import Loader, all_frames, last_frames
from cvf.media.suffixes import ARRAY_SUFFIXES, IMAGE_SUFFIXES

MediaInput = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor | Sequence["MediaInput"]


def read_clip(source: MediaInput, last: int | None = None) -> Clip:
    """Read one video or still, whole or only its `last` frames."""
    clips = read_batch(source, last)
    if len(clips) > 1:
        raise ValueError(f"expected one video, got a batch of {len(clips)}")
    return clips[0]


def read_batch(source: MediaInput, last: int | None, *, stills: bool = False, frames_held: int = 0) -> list[Clip]:
    """Read one input or a batch of one size. A flat list of stills is one video, or with `stills` a batch.

    If `frames_held` frames for each item would be past the memory limit, the input is refused from its header.
    """
    return _Reader(last, stills, frames_held).read(source)


def iter_frames(source: MediaInput) -> Iterator[np.ndarray]:
    """The frames of one video. Files and folders are decoded one frame at a time."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() in ARRAY_SUFFIXES:
        yield from read_clip(source).frames
    elif (path := existing(source)).is_dir():
        yield from iter_stills(frame_files(path))
    else:
        with open_media(path) as file:
            yield from file.frames()


def iter_stills(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    """The frames of a video that is stored as one image for each."""
    return all_frames([partial(_Reader().picture, path) for path in paths])


def existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not os.fspath(source) or not path.exists():
        raise FileNotFoundError(f"{os.fspath(source)!r} does not exist")
    if not path.is_dir() and not path.stat().st_size:
        raise ValueError(f"{path} is empty")
    return path


class _NotAStillError(ValueError):
    pass


@dataclass(frozen=True)
class _Reader:
    last: int | None = None
    stills: bool = False
    frames_held: int = 0

    def read(self, source: MediaInput) -> list[Clip]:
        if isinstance(source, str | os.PathLike):
            return self._path(existing(source))
        if isinstance(source, Image.Image):
            return [self._image(source)]
        if isinstance(source, np.ndarray | Tensor):
            videos = as_videos(source, stills=self.stills)
            self._admit((videos.shape[2], videos.shape[3]), len(videos))
            return [Clip(array_to_rgb(video[-(self.last or 0) :])) for video in videos]
        if not isinstance(source, list | tuple):
            raise TypeError(f"expected a path, PIL image, array, tensor or a list of them, got {type(source).__name__}")
        if not source:
            raise ValueError("the list of frames or videos is empty")
        return self._list(source)

    def picture(self, frame: MediaInput) -> np.ndarray:
        """One frame of a video, not yet brought to 8 bits if it is an image."""
        if isinstance(frame, Image.Image):
            self._admit((frame.height, frame.width))
            return image_to_picture(frame)
        if isinstance(frame, str | os.PathLike) and Path(frame).suffix.lower() not in ARRAY_SUFFIXES:
            with open_media(existing(frame)) as file:
                if not file.is_still:
                    raise _NotAStillError(f"{frame} is a video of its own and not one frame: name it, not its folder")
                self._admit(file.size)
                return file.picture()
        return replace(self, stills=True).read(frame)[0].frames[0]

    def _admit(self, size: Size, count: int = 1) -> None:
        height, width = size
        check_result_size(self.frames_held * count, height * width)

    def _path(self, path: Path) -> list[Clip]:
        if path.is_dir():
            return [self._frames(frame_files(path), f"the frames in {path}")]
        if path.suffix.lower() in ARRAY_SUFFIXES:
            array, *others = stored_videos(path)
            if others:
                names = ", ".join(each.name for each in (array, *others))
                raise ValueError(f"{path} holds several arrays ({names}): load the one you mean and pass that")
            height, width = as_videos(array.placeholder).shape[2:4]
            self._admit((height, width))
            return self.read(array.load())
        with open_media(path) as file:
            return [self._file(file)]

    def _file(self, file: MediaFile) -> Clip:
        self._admit(file.size)
        return file.end(self.last)

    def _image(self, image: Image.Image) -> Clip:
        if _is_open_animation(image) and not self.stills:
            return self._file(ImageFile(image))
        self._admit((image.height, image.width))
        return Clip(image_to_rgb(image)[None])

    def _frames(self, frames: Sequence[MediaInput], what: str) -> Clip:
        loaders: list[Loader] = [partial(self.picture, frame) for frame in frames]
        return last_frames(loaders, self.last, what)

    def _list(self, items: Sequence[MediaInput]) -> list[Clip]:
        if not self.stills and all(map(_may_be_frame, items)):
            try:
                clip = self._frames(items, "the frames of a video")
            except _NotAStillError:
                pass  # a batch of animations
            else:
                check_listed_order([Path(item) for item in items if isinstance(item, str | os.PathLike)])
                return [clip]
        each = replace(self, frames_held=self.frames_held * len(items))
        clips = [clip for item in items for clip in each.read(item)]
        sizes = [(clip.frames.shape[1], clip.frames.shape[2]) for clip in clips]
        check_one_size(sizes, "the items of a batch")
        self._admit(sizes[0], len(clips))
        return clips


def _is_open_animation(image: Image.Image) -> bool:
    file = getattr(image, "_fp", None)  # Pillow has no public way to ask whether it can still reach other frames
    if file is not None and (not isinstance(file, io.IOBase) or file.closed):
        return False
    return bool(getattr(image, "is_animated", False)) and not ImageFile(image).is_still


def _may_be_frame(item: object) -> bool:
    """Of an image file, only opening it can tell for sure."""
    if isinstance(item, str | os.PathLike):
        if Path(item).suffix.lower() != ".npy":
            return Path(item).suffix.lower() in IMAGE_SUFFIXES
        item = stored_videos(existing(item))[0].placeholder
    if isinstance(item, np.ndarray | Tensor):
        return item.ndim <= 3 and as_videos(item).shape[1] == 1
    return isinstance(item, Image.Image) and not _is_open_animation(item)
