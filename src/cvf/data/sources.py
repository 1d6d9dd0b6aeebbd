"""Find the videos in whatever `--data` names."""

import hashlib
import logging
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cvf.data.array_sources import ArrayVideos
from cvf.data.cache import CachedVideo, Source
from cvf.data.tree import find, walk
from cvf.extras import require
from cvf.media import iter_frames
from cvf.media.files import open_media
from cvf.media.frame_folders import frame_series
from cvf.media.reading import iter_stills
from cvf.media.suffixes import ARRAY_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES

logger = logging.getLogger(__name__)

_ANIMATED_SUFFIXES = {".apng", ".avif", ".gif", ".png", ".tif", ".tiff", ".webp"}
_CLIP_NUMBER = re.compile(r"[_-]c\d+(\.\w+$|(?=[./]|$))", re.IGNORECASE)


def find_sources(data: str | os.PathLike[str], split: str = "train") -> list[Source]:
    """The videos in a file, in a folder tree, or in the `split` of a `datasets` data set on disk or on the Hub."""
    root = Path(data).expanduser()
    if root.is_file():
        sources = _Search(root.parent).in_file(root)
    elif not root.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", os.fspath(data)) or root.parent.is_dir():
            raise FileNotFoundError(f"{os.fspath(data)!r} does not exist")
        sources = _in_dataset(require("datasets", "datasets").load_dataset(os.fspath(data)), split)
    elif (root / "state.json").exists() or (root / "dataset_dict.json").exists():
        sources = _in_dataset(require("datasets", "datasets").load_from_disk(root), split)
    elif not (sources := _Search(root).in_tree()) and find(root, "*.parquet"):
        sources = _in_dataset(require("datasets", "datasets").load_dataset(str(root)), split)
    if not sources:
        raise ValueError(f"found no videos, folders of frames or arrays in {data}")
    return sources


def file_source(path: Path, name: str) -> Source:
    """A video file or a folder of frames."""
    files = [file for run in frame_series(path) for file in run] if path.is_dir() else [path]
    return Source(name, "|".join(map(file_version, files)), partial(iter_frames, path), _recording(name))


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


def _recording(name: str) -> str:
    """Files or folders named like UCF101's `..._c01`, `..._c02` are clips of one recording."""
    return _CLIP_NUMBER.sub("", name)


class _Search:
    """One pass over the tree under `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.arrays = root, ArrayVideos()
        self.holds_video = dict.fromkeys(VIDEO_SUFFIXES, True) | dict.fromkeys(IMAGE_SUFFIXES | ARRAY_SUFFIXES, False)
        self.recordings: dict[Path, str] = {}  # by a video's path without its suffix, where its frames would be put
        self.left_out: Counter[str] = Counter()  # by suffix

    def in_tree(self) -> list[Source]:
        sources: dict[str, Source] = {}  # by version, so that a link to a file is not a second video
        for folder, files in walk(self.root):
            for source in self._in_folder(folder, files):
                sources.setdefault(source.version, source)
        if self.left_out and (sources or ".parquet" not in self.left_out):  # those are read as a data set
            kinds = ", ".join(f"{count} {suffix}" for suffix, count in self.left_out.most_common())
            logger.info("Left out files that are not videos, runs of frames or arrays: %s.", kinds)
        return list(sources.values())

    def in_file(self, path: Path) -> list[Source]:
        name = self._name(path)
        if path.suffix.lower() not in ARRAY_SUFFIXES:
            return [file_source(path, name)]
        readers, sources = self.arrays.in_file(path), []
        for (key, index), frames in readers.items():
            label = f"[{key}{index}]" if len(readers) > 1 else ""
            recording = _recording(name) if _CLIP_NUMBER.search(name) else name + label
            sources.append(Source(name + label, f"{file_version(path)}:{key}:{index}", frames, recording))
        return sources

    def _in_folder(self, folder: Path, files: list[Path]) -> Iterator[Source]:
        videos = {path for path in files if self._is_video(path)}
        # No more images than videos are their thumbnails; and numbered animations or TIFF stacks are not frames.
        runs = [run for run in frame_series(folder) if len(run) > max(1, len(videos)) and not _are_animated(run)]
        recording = self.recordings.get(folder) or _recording(self._name(folder))
        for run in runs:
            version, frames = "|".join(map(file_version, run)), partial(iter_stills, run)
            if len(runs) == 1:
                yield Source(self._name(folder), version, frames, recording)
            else:
                yield Source(f"{self._name(run[0])}...", version, frames, _recording(self._name(run[0])))
        in_runs = {path for run in runs for path in run}
        for path in (path for path in files if path not in in_runs):
            if path.suffix.lower() in ARRAY_SUFFIXES:
                yield from self.in_file(path)
            elif path in videos or _may_be_animated(path):
                source = file_source(path, self._name(path))
                self.recordings[path.with_suffix("")] = source.recording
                is_preview = len(runs) == 1 and len(videos) <= 1
                yield replace(source, recording=recording) if is_preview else source
            else:
                self.left_out[path.suffix.lower() or "without a suffix"] += 1

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _is_video(self, path: Path) -> bool:
        """For a suffix that is not known, the first file that has it decides."""
        suffix = path.suffix.lower()
        if suffix not in self.holds_video:
            self.holds_video[suffix] = path.is_file() and _frames_kind(path) == "moving"
        return self.holds_video[suffix]


def _frames_kind(path: Path) -> Literal["still", "moving", "unreadable"]:
    try:
        with open_media(path) as file:
            return "still" if file.is_still else "moving"
    except (ValueError, OSError):
        return "unreadable"


def _are_animated(run: list[Path]) -> bool:
    samples = {run[0], run[len(run) // 2], run[-1]}
    return any(path.suffix.lower() in _ANIMATED_SUFFIXES and _frames_kind(path) == "moving" for path in samples)


def _may_be_animated(path: Path) -> bool:
    """An unreadable file counts, so that it is named with the other skipped videos."""
    return path.suffix.lower() in _ANIMATED_SUFFIXES and _frames_kind(path) != "still"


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
        file_name = Path(path or "").name
        name = f"row {index} ({file_name})"
        recording = _recording(file_name) if _CLIP_NUMBER.search(file_name) else name
        if content is None and Path(path).exists():
            sources.append(replace(file_source(Path(path), name), recording=recording))
        else:
            version = hashlib.sha256(content).hexdigest() if content else path
            sources.append(Source(name, version, partial(_row_frames, rows, columns[0], index), recording))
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
