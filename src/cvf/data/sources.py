"""Find the videos in whatever `--data` names."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cvf.data.cache import CachedVideo, Source
from cvf.extras import require
from cvf.media import iter_frames, read_clip
from cvf.media.arrays import array_to_rgb, as_videos
from cvf.media.images import frame_files, natural_order
from cvf.media.reading import ARRAY_SUFFIXES, load_arrays

_VIDEO_SUFFIXES = {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"}
_VIDEO_SUFFIXES |= {".ogv", ".ts", ".webm", ".wmv", ".y4m"}
_ANIMATED_SUFFIXES = {".apng", ".gif", ".webp"}


def find_sources(data: str | os.PathLike[str], split: str = "train") -> list[Source]:
    """The videos in a file, in a folder tree, or in the `split` of a `datasets` data set on disk or on the Hub."""
    root = Path(data).expanduser()
    if root.is_file():
        sources = list(_in_file(root, root.name))
    elif not root.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", os.fspath(data)) or root.parent.is_dir():
            raise FileNotFoundError(f"{os.fspath(data)!r} does not exist")
        sources = _in_dataset(require("datasets", "datasets").load_dataset(os.fspath(data)), split)
    elif (root / "state.json").exists() or (root / "dataset_dict.json").exists():
        sources = _in_dataset(require("datasets", "datasets").load_from_disk(root), split)
    elif not (sources := list(_in_tree(root))) and any(root.rglob("*.parquet")):
        sources = _in_dataset(require("datasets", "datasets").load_dataset(str(root)), split)
    if not sources:
        raise ValueError(f"found no videos, folders of frames or arrays in {data}")
    return sources


def file_source(path: Path, name: str) -> Source:
    """A video file or a folder of frames. Clips named like UCF101's `..._c01`, `..._c02` count as one recording."""
    version = "|".join(map(file_version, frame_files(path) if path.is_dir() else [path]))
    return Source(name, version, partial(iter_frames, path), re.sub(r"_c\d+\.\w+$", "", name))


def file_version(path: Path) -> str:
    stat = path.stat() if path.exists() else path.lstat()  # a broken link is reported when it is read
    return f"{path.resolve()}:{stat.st_size}:{stat.st_mtime_ns}"


def hold_out(videos: Sequence[CachedVideo], share: float) -> tuple[list[CachedVideo], list[CachedVideo]]:
    """Split by recording into training and validation. At least one goes to each side, if there are two."""
    recordings = sorted(
        {video.recording for video in videos}, key=lambda name: hashlib.sha256(os.fsencode(name)).digest()
    )
    held = set(recordings[: min(max(round(share * len(recordings)), share > 0), len(recordings) - 1)])
    return [v for v in videos if v.recording not in held], [v for v in videos if v.recording in held]


def _in_tree(root: Path) -> Iterator[Source]:
    visited = set()
    for current, folders, names in os.walk(root, followlinks=True):
        folder = Path(current)
        if folder.resolve() in visited:
            folders.clear()
            continue
        visited.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        files = sorted((folder / name for name in names if not name.startswith(".")), key=natural_order)
        frames = frame_files(folder)
        # Beside videos, images are thumbnails; and a folder of animations is not a folder of frames.
        if any(path.suffix.lower() in _VIDEO_SUFFIXES for path in files) or (frames and _is_animated(frames[0])):
            frames = []
        if len(frames) > 1:
            yield file_source(folder, folder.relative_to(root).as_posix())
        known = _VIDEO_SUFFIXES | ARRAY_SUFFIXES | (set() if len(frames) > 1 else _ANIMATED_SUFFIXES)
        for path in files:
            if path.suffix.lower() in known:
                yield from _in_file(path, path.relative_to(root).as_posix())


def _is_animated(path: Path) -> bool:
    try:
        return path.suffix.lower() in _ANIMATED_SUFFIXES and len(read_clip(path, 2).frames) > 1
    except ValueError:
        return True  # so that it is named as unreadable, and alone


def _in_file(path: Path, name: str) -> Iterator[Source]:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        yield file_source(path, name)
        return
    try:
        counts = {key: len(as_videos(array)) for key, array in load_arrays(path).items()}
    except (ValueError, OSError):
        counts = {"": 1}  # reading it fails again, and is reported with the other skipped files
    for key, count in counts.items():
        for index in range(count):
            label = f"[{key}{index}]" if count * len(counts) > 1 else ""
            yield Source(name + label, f"{file_version(path)}:{key}:{index}", partial(_array_frames, path, key, index))


def _array_frames(path: Path, key: str, index: int) -> Iterator[np.ndarray]:
    arrays = load_arrays(path)
    for frame in as_videos(arrays[key] if key else next(iter(arrays.values())))[index]:
        yield array_to_rgb(frame[None])[0]


def _in_dataset(dataset: Any, split: str) -> list[Source]:
    datasets = require("datasets", "datasets")
    if isinstance(dataset, datasets.DatasetDict):
        if split not in dataset and len(dataset) > 1:
            raise ValueError(f"the data set has no split {split!r}, only {', '.join(dataset)}")
        dataset = dataset[split] if split in dataset else next(iter(dataset.values()))
    columns = [name for name, feature in dataset.features.items() if isinstance(feature, datasets.Video)]
    if not columns:
        raise ValueError(f"the data set has no Video column among {', '.join(dataset.features)}")
    rows = dataset.select_columns(columns[0]).cast_column(columns[0], datasets.Video(decode=False))
    sources = []
    for index, row in enumerate(rows):
        content, path = row[columns[0]]["bytes"], row[columns[0]]["path"]
        name = f"row {index} ({Path(path or '').name})"
        if content is None and Path(path).exists():
            sources.append(file_source(Path(path), name))
        else:
            version = hashlib.sha256(content).hexdigest() if content else path
            sources.append(Source(name, version, partial(_row_frames, rows, columns[0], index)))
    return sources


def _row_frames(rows: Any, column: str, index: int) -> Iterator[np.ndarray]:
    row = rows[index][column]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video")
        if row["bytes"] is not None:
            path.write_bytes(row["bytes"])
        else:  # a file in a Hub repository or in an archive
            with require("datasets.utils.file_utils", "datasets").xopen(row["path"], "rb") as file:
                path.write_bytes(file.read())
        yield from iter_frames(path)
