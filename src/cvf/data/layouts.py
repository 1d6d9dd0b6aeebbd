"""The papers' six data sets, as their owners distribute them, with their usual splits."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
from PIL import Image

from cvf.data import moving_mnist
from cvf.data.cache import Source
from cvf.data.sources import file_source, file_version, find_sources
from cvf.data.tree import find
from cvf.extras import require
from cvf.media import iter_frames
from cvf.media.images import image_to_rgb
from cvf.media.reading import existing


def read_layout(data: str, layout: str | None, split: str) -> list[Source]:
    """The videos of `split`. Without a `layout`, or with `folder`, whatever `find_sources` finds."""
    if layout in (None, "folder"):
        return find_sources(data, split)
    if layout not in LAYOUTS:
        raise ValueError(f"unknown layout {layout!r}; the layouts are folder, {', '.join(LAYOUTS)}")
    if split not in ("train", "test"):
        raise ValueError(f"the splits of {layout} are train and test, not {split!r}")
    reader, expected = LAYOUTS[layout]
    if not (sources := list(reader(existing(data), split == "train"))):
        raise ValueError(f"found no {split} videos of {layout} in {data}: expected {expected}, or pass --layout folder")
    return sources


def _kth(root: Path, train: bool) -> Iterator[Source]:
    """Persons 1-20 and 21-25. With the owners' list of frame ranges, each range is a video."""
    ranges = {}
    for listing in find(root, "*sequences.txt"):
        for name, spans in re.findall(r"^(person\w+)\s+frames\s+(.*)", listing.read_text("latin-1"), re.MULTILINE):
            ranges[name] = [(int(first) - 1, int(last)) for first, last in re.findall(r"(\d+)-(\d+)", spans)]
    for path in find(root, "person[0-9][0-9]_*.avi"):
        if (int(path.name[6:8]) <= 20) == train:
            spans = ranges.get(path.stem.removesuffix("_uncomp")) or [(0, None)]
            for start, stop in spans:
                name, version = f"{path.stem}[{start}:{stop or ''}]", f"{file_version(path)}:{start}:{stop}"
                yield Source(name, version, partial(_span, path, start, stop), recording=path.name[:8])


def _span(path: Path, start: int, stop: int | None) -> Iterator[np.ndarray]:
    return islice(iter_frames(path), start, stop)


def _ucf101(root: Path, train: bool) -> Iterator[Source]:
    """Split 1."""
    listings = find(root, "trainlist01.txt" if train else "testlist01.txt")
    listed = {name for listing in listings for name in re.findall(r"[^/\s]+\.avi", listing.read_text("latin-1"))}
    return (file_source(path, path.name) for path in find(root, "*.avi") if path.name in listed)


def _h36m(root: Path, train: bool) -> Iterator[Source]:
    """Subjects 1, 5, 6, 7, 8 and 9, 11. `_ALL` files repeat a subject's whole session."""
    for subject in (1, 5, 6, 7, 8) if train else (9, 11):
        for path in find(root, f"S{subject}/Videos/*.mp4"):
            if not path.name.startswith("_ALL"):
                take = f"S{subject} {path.name.split('.')[0]}"  # filmed by four cameras
                yield replace(file_source(path, f"S{subject} {path.name}"), recording=take)


def _kitti(root: Path, train: bool) -> Iterator[Source]:
    """Sequences 00-10 and 11-21 of the left camera, in colour if that download is there."""
    cameras = [*find(root, "sequences/[0-9][0-9]/image_0"), *find(root, "sequences/[0-9][0-9]/image_2")]
    by_sequence = {camera.parent.name: camera for camera in cameras}  # colour comes last, and so replaces grey
    for sequence, camera in sorted(by_sequence.items()):
        if (int(sequence) <= 10) == train:
            yield file_source(camera, sequence)


def _bair(root: Path, train: bool) -> Iterator[Source]:
    """The camera that video prediction uses, whose frames are raw 64x64 RGB."""
    for path in find(root, f"{'train' if train else 'test'}/*.tfrecords"):
        yield from _records(path, "{}/image_aux1/encoded", lambda raw: np.frombuffer(raw, np.uint8).reshape(64, 64, 3))


def _push(root: Path, train: bool) -> Iterator[Source]:
    """The test split is both of the owners', with seen and with novel objects. Frames are JPEG."""
    for path in find(root, f"push_{'train' if train else 'test*'}.tfrecord-*"):
        yield from _records(path, "move/{}/image/encoded", lambda jpeg: image_to_rgb(Image.open(io.BytesIO(jpeg))))


def _records(path: Path, key: str, decode: Callable[[bytes], np.ndarray]) -> Iterator[Source]:
    """A TFRecord file is records of: length (8 bytes), checksum (4), content, checksum (4)."""
    version, offset = file_version(path), 0
    with path.open("rb") as file:
        while header := file.read(8):
            length = min(int.from_bytes(header, "little"), path.stat().st_size)
            frames = partial(_record_frames, path, offset + 12, length, key, decode)
            yield Source(f"{path.name}@{offset}", f"{version}:{offset}:{key}", frames)
            offset = file.seek(offset + length + 16)


def _record_frames(
    path: Path, offset: int, length: int, key: str, decode: Callable[[bytes], np.ndarray]
) -> Iterator[np.ndarray]:
    example = require("tfrecord", "datasets").example_pb2.Example()
    from google.protobuf.message import DecodeError

    with path.open("rb") as file:
        file.seek(offset)
        try:
            example.ParseFromString(file.read(length))
        except DecodeError as error:
            raise ValueError("the record is truncated or damaged") from error
    for index in count():
        if key.format(index) not in example.features.feature:
            return
        yield decode(example.features.feature[key.format(index)].bytes_list.value[0])


LAYOUTS: dict[str, tuple[Callable[[Path, bool], Iterator[Source]], str]] = {
    "kth": (_kth, "files such as person01_boxing_d1_uncomp.avi"),
    "bair": (_bair, "softmotion30_44k/train/*.tfrecords and test/*.tfrecords"),
    "h36m": (_h36m, "S1/Videos/*.mp4 and so on"),
    "ucf101": (_ucf101, "the .avi files with ucfTrainTestlist/trainlist01.txt and testlist01.txt"),
    "kitti": (_kitti, "sequences/00/image_2/*.png and so on"),
    "push": (_push, "push_train.tfrecord-* and push_testseen.tfrecord-*"),
    "moving-mnist": (moving_mnist.read_moving_mnist, moving_mnist.EXPECTED),
    "moving-mnist-random": (partial(moving_mnist.read_moving_mnist, random_bounces=True), moving_mnist.EXPECTED),
}
