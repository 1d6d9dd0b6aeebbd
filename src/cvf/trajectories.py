"""Trajectories as users give them: lists of `(x, y)` pixels, `--drag` text, JSON files, or a video's own motion."""

import json
import os
import re
import reprlib
import textwrap
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cvf.media import MediaInput, atomic, iter_frames, read_clip, resize
from cvf.media.reading import ARRAY_SUFFIXES, existing
from cvf.motion import find_tracks, optical_flow, pick_tracks, working_size

MAX_TRAJECTORIES = 4096
MAX_POSITIONS = 10_000_000
MAX_FILE_BYTES = 64 * 2**20
FORMAT_VERSION = 1
Trajectory = list[tuple[float, float]]
Size = tuple[int, int]  # (width, height), the order of a point


def check_trajectories(trajectories: Any, size: Size | None = None) -> list[np.ndarray]:
    """Each trajectory as a float `(points, 2)` array, or an error that names the one at fault."""
    if not _is_list(trajectories):
        raise ValueError(f"trajectories must be a list of lists of (x, y), got {_short(trajectories)}")
    if len(trajectories) > MAX_TRAJECTORIES:
        raise ValueError(f"{len(trajectories):,} trajectories are past the limit of {MAX_TRAJECTORIES:,}")
    checked = []
    for index, trajectory in enumerate(trajectories):
        if _is_list(trajectory) and not len(trajectory):
            raise ValueError(f"trajectory {index} is empty")
        try:
            points = np.asarray(trajectory.detach().cpu() if isinstance(trajectory, torch.Tensor) else trajectory)
        except ValueError:  # ragged
            points = np.empty(0)
        if points.ndim != 2 or points.shape[1] != 2 or points.dtype.kind not in "uif":
            raise ValueError(f"trajectory {index} must be a list of (x, y) numbers, got {_short(trajectory)}")
        if not np.isfinite(points).all():
            raise ValueError(f"trajectory {index} has a point that is not finite: {_short(trajectory)}")
        if size and not ((points[0] >= -0.5) & (points[0] < size)).all():
            x, y = points[0]
            raise ValueError(f"trajectory {index} starts at ({x:g}, {y:g}), outside the {size[0]}x{size[1]} image")
        checked.append(points.astype(np.float64))
    return checked


def for_batch(trajectories: Any, batch: int, size: Size) -> list[list[np.ndarray]]:
    """One checked list for each item of a batch, from lists of points or the paths of trajectory files."""
    if batch == 1 and not (_is_list(trajectories) and len(trajectories) == 1 and _holds_trajectories(trajectories[0])):
        trajectories = [trajectories]
    elif not _is_list(trajectories) or len(trajectories) != batch:
        raise ValueError(f"a batch of {batch} needs {batch} lists of trajectories, one for each item")
    loaded = (load_trajectories(item, size) if isinstance(item, str | os.PathLike) else item for item in trajectories)
    checked = [check_trajectories(item, size) for item in loaded]
    if not any(checked):
        raise ValueError("the list of trajectories is empty")
    return checked


def positions(trajectories: Sequence[np.ndarray], num_frames: int) -> np.ndarray:
    """Where each point is at the start and in each new frame: `(num_frames + 1, N, 2)`."""
    if num_frames * len(trajectories) > MAX_POSITIONS:
        raise ValueError(f"frames times trajectories is past the limit of {MAX_POSITIONS:,}")
    times, out = np.linspace(0, 1, num_frames + 1), np.empty((num_frames + 1, len(trajectories), 2))
    for index, points in enumerate(trajectories):
        for axis in range(2):
            out[:, index, axis] = np.interp(times, np.linspace(0, 1, len(points)), points[:, axis].clip(-1e6, 1e6))
    return out


def parse_drag(text: str) -> Trajectory:
    """Read `x,y:x,y:...`. Spaces and brackets around the numbers do not matter."""
    points = [re.sub(r"[()\[\]]", " ", point).split(",") for point in text.split(":")]
    try:
        return [(float(x), float(y)) for x, y in points]
    except ValueError:
        raise ValueError(
            f"cannot read the drag {text!r}: write x,y:x,y with a point for decimals, or x,y to pin"
        ) from None


def save_trajectories(trajectories: Any, path: str | os.PathLike[str], size: Size | None = None) -> None:
    """Write a trajectory file. With the image's `size` `(width, height)`, it also fits images of other sizes."""
    points = [trajectory.tolist() for trajectory in check_trajectories(trajectories, size)]
    content = {"version": FORMAT_VERSION, "size": size and [int(side) for side in size], "trajectories": points}
    with atomic(Path(path)) as scratch:
        scratch.write_text(json.dumps(content) + "\n")


def load_trajectories(path: str | os.PathLike[str], size: Size | None = None) -> list[Trajectory]:
    """Read a trajectory file, scaled from the size it records to `size` `(width, height)` if both are known."""
    file = existing(path)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        content = json.loads(file.read_bytes())
        content = content if isinstance(content, dict) else {"trajectories": content}
        if content.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise ValueError(f"it has version {content['version']!r}, and this cvf reads the number {FORMAT_VERSION}")
        if unknown := content.keys() - {"version", "size", "trajectories"}:
            raise ValueError(f"it has the key {_short(min(unknown))}; known are version, size and trajectories")
        drawn_on = content.get("size")
        sides = drawn_on if isinstance(drawn_on, list) else []
        if drawn_on is not None and not (len(sides) == 2 and all(isinstance(s, int | float) and s >= 1 for s in sides)):
            raise ValueError(f"size must be [width, height], got {_short(drawn_on)}")
        trajectories = check_trajectories(content.get("trajectories"), drawn_on)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not plain JSON, which has no comments or trailing commas: {error}") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot read the trajectory file {file}: {error}") from error
    return _rescaled(trajectories, drawn_on or size, size)


def extract_trajectories(
    video: MediaInput,
    count: int = 10,
    *,
    num_frames: int = 24,
    min_displacement: float = 0.012,
    size: Size | None = None,
    seed: int = 0,
) -> list[Trajectory]:
    """Follow corners from the first frame of `video`, and pick up to `count` reliable tracks, favouring long ones.

    Args:
        num_frames: How many frames after the first to follow, at most.
        min_displacement: How far a track must get, as a share of the frame's long side.
        size: `(width, height)` of the image that the tracks are for, if it is not the video's.
    """
    if count < 1 or num_frames < 1:
        raise ValueError(f"count and num_frames must be at least 1, got {count} and {num_frames}")
    streamed = isinstance(video, str | os.PathLike) and Path(video).suffix.lower() not in ARRAY_SUFFIXES
    frames: list[np.ndarray] = []
    for frame in islice(iter_frames(video) if streamed else read_clip(video).frames, num_frames + 1):  # type: ignore[arg-type]
        size = size or frame.shape[1::-1]
        frames.append(
            resize(frame, frames[0].shape[:2] if frames else working_size(len(frame), frame.shape[1], 192 * 256))
        )
    if len(frames) < 2:
        raise ValueError("tracks need a video of at least 2 frames")
    forward = torch.tensor(np.array([optical_flow(a, b) for a, b in pairwise(frames)]))
    backward = torch.tensor(np.array([optical_flow(b, a) for a, b in pairwise(frames)]))
    tracks = find_tracks(frames[0], forward, backward)
    tracks = pick_tracks(tracks, count, min_displacement * max(frames[0].shape), np.random.default_rng(seed))
    return _rescaled(list(tracks.double().numpy() - 0.5), frames[0].shape[1::-1], size)


def _rescaled(trajectories: list[np.ndarray], old: Any, new: Size | None) -> list[Trajectory]:
    if new is not None and tuple(old) != tuple(new):
        trajectories = [(points + 0.5) * np.divide(new, old) - 0.5 for points in trajectories]
    return [[(x, y) for x, y in points.tolist()] for points in trajectories]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _holds_trajectories(value: Any) -> bool:
    """Whether `value` is a whole list of trajectories (or a file of them) and not just one."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).lower().endswith(".json")
    return bool(_is_list(value) and len(value) and _is_list(value[0]) and len(value[0]) and _is_list(value[0][0]))


def _short(value: object) -> str:
    return textwrap.shorten(reprlib.repr(value), 80)
