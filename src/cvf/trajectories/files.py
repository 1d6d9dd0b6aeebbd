"""Write our trajectory files, and read them and other tools'."""

import csv
import json
import logging
import os
from pathlib import Path

import numpy as np

from cvf.media import MediaInput, Size, WidthHeight, atomic
from cvf.media.array_files import stored_arrays
from cvf.media.reading import existing
from cvf.media.suffixes import ARRAY_SUFFIXES
from cvf.trajectories.arrays import stored_paths
from cvf.trajectories.points import Trajectories, Trajectory, check_trajectories, given_size, rescaled, short
from cvf.trajectories.tables import read_records, read_text

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 64 * 2**20
FORMAT_VERSION = 1
_TORA_CANVAS = 256  # Tora's .txt files are drawn on a square of this side, and do not say so


def save_trajectories(
    trajectories: Trajectories,
    path: str | os.PathLike[str],
    size: WidthHeight | None = None,
    *,
    image: MediaInput | None = None,
) -> None:
    """Write a trajectory file. Given the `image`, or its `size` `(width, height)`, it also fits other sizes."""
    drawn_on = given_size(size, image)
    content = {
        "version": FORMAT_VERSION,
        "size": drawn_on and [int(side) for side in reversed(drawn_on)],
        "trajectories": [points.tolist() for points in check_trajectories(trajectories, size=drawn_on)],
    }
    with atomic(Path(path)) as scratch:
        scratch.write_text(json.dumps(content) + "\n")


def load_trajectories(
    path: str | os.PathLike[str],
    size: WidthHeight | None = None,
    *,
    image: MediaInput | None = None,
    drawn_on: WidthHeight | None = None,
) -> list[Trajectory]:
    """Read trajectories from JSON, CSV, lines of `x,y`, or a tracker's `.npy` or `.npz`.

    Args:
        size: `(width, height)` to scale them to, from the size that the file records.
        image: The photo that they are for, in place of `size`.
        drawn_on: `(width, height)` that they were drawn on, for a file that does not record it.
    """
    return read_file(path, given_size(size, image), given_size(drawn_on))


def read_file(path: str | os.PathLike[str], size: Size | None, drawn_on: Size | None = None) -> list[Trajectory]:
    """`load_trajectories`, with both sizes as `(height, width)`."""
    file = existing(path)
    try:
        _check_length(file.stat().st_size)
        content, recorded = _parse(file)
        drawn_on = recorded or drawn_on
        trajectories = check_trajectories(content, size=drawn_on)
        if trajectories and not drawn_on:
            _check_units(np.concatenate(trajectories), file, size)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not plain JSON, which has no comments or trailing commas: {error}") from error
    except (ValueError, RecursionError, csv.Error) as error:
        raise ValueError(f"cannot read the trajectory file {file}: {error}") from error
    return rescaled(trajectories, drawn_on, size)


def _check_length(length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise ValueError(f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB")


def _parse(file: Path) -> tuple[object, Size | None]:
    """The file's trajectories, unchecked, and the size that it records."""
    if file.suffix.lower() in ARRAY_SUFFIXES:
        return list(stored_paths(_tracks_array(file))), None
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")  # only ASCII carries meaning here
    if "\0" in text:
        raise ValueError("it is not JSON, CSV, lines of x,y, .npy or .npz")
    if file.suffix.lower() == ".json" or "".join(text[:200].split()).startswith(("{", "[[", "[{")):
        return _parse_json(json.loads(text))
    return read_text(text), None


def _tracks_array(file: Path) -> np.ndarray:
    """The array of points, and not the visibility or the video that a tracker saves beside it."""
    arrays = stored_arrays(file)
    if len(arrays) > 1:
        candidates = [array for array in arrays if len(array.shape) > 2 and array.shape[-1] == 2]
        candidates = [array for array in candidates if array.dtype.kind != "b" and "vis" not in array.name]
        if len(candidates) != 1:
            names = ", ".join(array.name for array in arrays)
            raise ValueError(f"it holds several arrays ({names}): load the tracks and pass those")
        arrays = candidates
    _check_length(arrays[0].placeholder.nbytes)
    return np.asarray(arrays[0].load())


def _parse_json(content: object) -> tuple[object, Size | None]:
    if not isinstance(content, dict):
        content = {"trajectories": content}
    if content.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"it has version {content['version']!r}, and this cvf reads the number {FORMAT_VERSION}")
    if unknown := content.keys() - {"version", "size", "trajectories"}:
        raise ValueError(f"it has the key {short(min(unknown))}; known are version, size and trajectories")
    trajectories = content.get("trajectories")
    if _are_records(trajectories):
        trajectories = [trajectories]
    if isinstance(trajectories, list):
        groups = [read_records(item) if _are_records(item) else [item] for item in trajectories]
        trajectories = [points for group in groups for points in group]
    return trajectories, given_size(content.get("size"))


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _check_units(points: np.ndarray, file: Path, size: Size | None) -> None:
    """Points are pixels of the image, but other tools have other habits."""
    if np.abs(points).max() <= 1 and (points % 1).any():
        raise ValueError("its points all lie within one pixel of the corner: multiply shares of the image by its size")
    if size and file.suffix.lower() == ".txt" and points.max() <= _TORA_CANVAS < max(size):
        logger.warning(
            "Reading %s as pixels of the image. If it is one of Tora's, which are drawn on 256x256, "
            "pass --drawn-on 256x256, or drawn_on=(256, 256) to load_trajectories.",
            file,
        )
