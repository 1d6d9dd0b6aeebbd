"""Moving MNIST (Srivastava et al., 2015): two digits that bounce around a 64x64 frame and pass through each other."""

import gzip
import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from cvf.data.cache import CachedVideo, Source
from cvf.data.sources import file_version
from cvf.data.tree import walk
from cvf.media import Framing
from cvf.motion import optical_flow

EXPECTED = "MNIST's train-images-idx3-ubyte(.gz), mnist.npz or train.npz, and for testing mnist_test_seq.npy"
SIDE, FRAMES = 64, 20
_DIGIT_SIDE = 28
_SPEED = 0.1  # of the free room, in each frame
_TRAINING_SEQUENCES, _TEST_SEQUENCES = 100_000, 10_000
_GROUPS = 20  # of digits that only meet each other, so that validation can hold some out
_OFFICIAL_TEST_FILE = "mnist_test_seq.npy"
_IDX_IMAGES = b"\x00\x00\x08\x03"  # unsigned bytes, in three dimensions
_IDX_HEADER = 16
_NO_FILE = Path()


def bouncing_digits(
    digits: np.ndarray, rng: np.random.Generator, length: int = FRAMES, random_bounces: bool = False
) -> np.ndarray:
    """A sequence of two of `digits`, drawn at random."""
    return bounce(digits[rng.integers(len(digits), size=2)], rng, length, random_bounces)


def bounce(
    digits: np.ndarray, rng: np.random.Generator, length: int = FRAMES, random_bounces: bool = False
) -> np.ndarray:
    """A uint8 sequence `(length, 64, 64)` of all the `digits` `(N, 28, 28)`.

    With `random_bounces` a digit leaves a wall in any direction, so that a context has many futures.
    """
    frames = np.zeros((length, SIDE, SIDE), np.uint8)
    for digit in digits:
        corners = (_path(rng, length, random_bounces) * (SIDE - _DIGIT_SIDE)).astype(int)
        for frame, (left, top) in zip(frames, corners):
            patch = frame[top : top + _DIGIT_SIDE, left : left + _DIGIT_SIDE]
            np.maximum(patch, digit, out=patch)
    return frames


def _path(rng: np.random.Generator, length: int, random_bounces: bool) -> np.ndarray:
    """`(length, 2)` in the unit square. As in the original, a step that would cross a wall ends on it."""

    def any_velocity() -> np.ndarray:
        angle = rng.uniform(0, 2 * np.pi)
        return _SPEED * np.array([np.cos(angle), np.sin(angle)])

    places, velocity = [rng.random(2)], any_velocity()
    for _ in range(length):
        place = (places[-1] + velocity).clip(0, 1)
        at_wall = (place == 0) | (place == 1)
        if at_wall.any():
            velocity = any_velocity() if random_bounces else velocity
            velocity = np.where(at_wall, np.copysign(velocity, 0.5 - place), velocity)
        places.append(place)
    return np.stack(places[1:])


def read_moving_mnist(root: Path, train: bool, random_bounces: bool = False) -> Iterator[Source]:
    """Sequences of MNIST's training digits; or the official test file, and without it sequences of the test digits."""
    files = [root] if root.is_file() else [path for _, paths in walk(root) for path in paths]
    official = [path for path in files if path.name == _OFFICIAL_TEST_FILE or (path == root and path.suffix == ".npy")]
    if official and not train and not random_bounces:
        yield from _official_sequences(official[0])
        return
    prefixes = ("train-images", "mnist.npz", "train.npz") if train else ("t10k-images", "mnist.npz", "test.npz")
    known = ("train-images", "t10k-images", "train.npz", "test.npz", _OFFICIAL_TEST_FILE)
    # One file under a name of the user's is what they mean, but a split's file never stands in for the other split.
    found = [
        path for path in files if path.name.startswith(prefixes) or (path == root and not path.name.startswith(known))
    ]
    if not found:
        return
    digits = read_digits(found[0], train)
    digest = hashlib.sha256(digits.tobytes()).hexdigest()[:16]
    groups = np.array_split(digits, min(_GROUPS, len(digits)) if train else 1)
    for index in range(_TRAINING_SEQUENCES if train else _TEST_SEQUENCES):
        group = index % len(groups)
        make = partial(_seeded, groups[group], (train, index), random_bounces)
        yield _source(f"sequence {index}", f"{digest}:{train}:{random_bounces}:{index}", f"digits {group}", make)


def read_digits(path: Path, train: bool) -> np.ndarray:
    """uint8 `(N, 28, 28)` from an idx file, gzipped or not, from Keras's `mnist.npz`, or from an `.npz` of digits."""
    try:
        digits = _from_npz(path, train) if path.suffix == ".npz" else _from_idx(path)
    except (ValueError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read MNIST's digits from {path}: {error}") from error
    if digits.dtype != np.uint8 or digits.shape[1:] != (_DIGIT_SIDE, _DIGIT_SIDE) or not len(digits):
        raise ValueError(f"{path} must hold uint8 digits (N, 28, 28), but holds {digits.dtype} {digits.shape}")
    return digits


def _from_npz(path: Path, train: bool) -> np.ndarray:
    with np.load(path) as arrays:
        key = "x_train" if train else "x_test"
        if key in arrays:
            return np.asarray(arrays[key])
        images = [array for array in arrays.values() if array.ndim > 1]  # labels may lie beside them
    if len(images) != 1:
        raise ValueError(f"it has neither {key} nor just one array of images")
    return np.asarray(images[0])


def _from_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if not content.startswith(_IDX_IMAGES):
        raise ValueError("it is not an idx file of images")
    shape = np.frombuffer(content[len(_IDX_IMAGES) : _IDX_HEADER], ">u4").tolist()
    return np.frombuffer(content, np.uint8, offset=_IDX_HEADER).reshape(shape)


def _official_sequences(path: Path) -> Iterator[Source]:
    try:
        sequences = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    if sequences.dtype != np.uint8 or sequences.shape[:1] + sequences.shape[2:] != (FRAMES, SIDE, SIDE):
        raise ValueError(f"{path} must hold uint8 (20, N, 64, 64), but holds {sequences.dtype} {sequences.shape}")
    version = file_version(path)
    for index in range(sequences.shape[1]):
        name = f"{path.name}[{index}]"
        yield _source(name, f"{version}:{index}", name, partial(np.array, sequences[:, index]))


def _seeded(digits: np.ndarray, seed: tuple[int, int], random_bounces: bool) -> np.ndarray:
    return bouncing_digits(digits, np.random.default_rng(seed), random_bounces=random_bounces)


def _source(name: str, version: str, recording: str, make: Callable[[], np.ndarray]) -> Source:
    def frames() -> np.ndarray:
        return make()[..., None].repeat(3, -1)

    def uncached(framing: Framing) -> MadeVideo:
        return MadeVideo(name, recording, _NO_FILE, framing.size, [(0, FRAMES)], version, frames, framing)

    return Source(name, version, frames, recording, uncached)


@dataclass(frozen=True)
class MadeVideo(CachedVideo):
    """A video that is made again whenever it is read, and never written to disk."""

    make: Callable[[], np.ndarray] = field(repr=False)
    framing: Framing

    def frames(self) -> np.ndarray:
        return np.stack([self.framing.apply(frame) for frame in self.make()])

    def flows(self) -> np.ndarray:
        pairs = [[optical_flow(a, b), optical_flow(b, a)] for a, b in pairwise(self.frames())]
        return np.array(pairs, np.float16)
