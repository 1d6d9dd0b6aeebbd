"""Check trajectories, and place their points in time."""

import re
import reprlib
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from cvf.media import MediaInput, Size, read_clip
from cvf.trajectories.arrays import paths_first

MAX_TRAJECTORIES = 4096
MAX_POSITIONS = 10_000_000

Trajectory = list[tuple[float, float]]  # as it is returned
Point = Sequence[float] | Mapping[str, float] | np.ndarray | Tensor  # (x, y), or {"x": x, "y": y}
Trajectories = Sequence[Sequence[Point] | np.ndarray | Tensor] | np.ndarray | Tensor  # those of one image, as given


def check_trajectories(trajectories: object, *, size: Size | None = None) -> list[np.ndarray]:
    """Each trajectory as a float `(points, 2)` array, or an error that names the one at fault.

    With the image's `size` `(height, width)`, they must start inside it.
    """
    if isinstance(trajectories, np.ndarray | Tensor) and trajectories.ndim:
        trajectories = list(paths_first(_as_array(trajectories)))
    if not isinstance(trajectories, list | tuple):
        raise ValueError(f"trajectories must be a list of lists of (x, y), got {short(trajectories)}")
    if len(trajectories) > MAX_TRAJECTORIES:
        raise ValueError(f"{len(trajectories):,} trajectories are past the limit of {MAX_TRAJECTORIES:,}")
    return [_checked(trajectory, f"trajectory {index}", size) for index, trajectory in enumerate(trajectories)]


def positions(trajectories: Sequence[np.ndarray], num_frames: int, progress: np.ndarray | None = None) -> np.ndarray:
    """Where each point is at the start and in each new frame: `(num_frames + 1, N, 2)`.

    `progress` is how far along its path it is at those times, from 0 to 1. By default it is even.
    """
    if num_frames * len(trajectories) > MAX_POSITIONS:
        raise ValueError(f"frames times trajectories is past the limit of {MAX_POSITIONS:,}")
    times = np.linspace(0, 1, num_frames + 1) if progress is None else progress
    out = np.empty((num_frames + 1, len(trajectories), 2))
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


def given_size(size: object, image: MediaInput | None = None) -> Size | None:
    """The `(height, width)` that a user means by `size=(width, height)`, or by `image=` as it is displayed."""
    if image is not None:
        if size is not None:
            raise ValueError("give either image or size, not both")
        height, width = read_clip(image, 1).frames.shape[1:3]
        return height, width
    if size is None:
        return None
    sides = _as_array(size)
    if sides.shape != (2,) or sides.dtype.kind not in "uif" or not (np.isfinite(sides) & (sides >= 1)).all():
        raise ValueError(f"size must be [width, height], got {short(size)}")
    width, height = sides.tolist()
    return height, width


def rescaled(trajectories: Sequence[np.ndarray], old: Size | None, new: Size | None) -> list[Trajectory]:
    """Move trajectories from an image of size `old` to one of size `new`, if both are known."""
    if old and new and old != new:
        scale_xy = np.divide(new, old)[::-1]
        trajectories = [(points + 0.5) * scale_xy - 0.5 for points in trajectories]  # a pixel's centre is at +0.5
    return [[(x, y) for x, y in points.tolist()] for points in trajectories]


def short(value: object) -> str:
    """`value` for a message."""
    return textwrap.shorten(reprlib.repr(value), 80)


def _checked(trajectory: object, name: str, size: Size | None) -> np.ndarray:
    points = _as_array([*map(_as_pair, trajectory)] if isinstance(trajectory, list | tuple) else trajectory)
    if points.ndim and not len(points):
        raise ValueError(f"{name} is empty")
    if points.ndim != 2 or points.shape[1] != 2 or points.dtype.kind not in "uif":
        raise ValueError(f"{name} must be a list of (x, y) numbers, got {short(trajectory)}")
    if not np.isfinite(points).all():
        raise ValueError(f"{name} has a point that is not finite: {short(trajectory)}")
    if size:
        (x, y), (height, width) = points[0], size
        if not (-0.5 <= x < width and -0.5 <= y < height):
            raise ValueError(f"{name} starts at ({x:g}, {y:g}), outside the {width}x{height} image")
    return points.astype(np.float64)


def _as_pair(point: object) -> object:
    if isinstance(point, Mapping) and point.keys() == {"x", "y"}:
        return point["x"], point["y"]
    return _as_array(point) if isinstance(point, Tensor) else point


def _as_array(value: object) -> np.ndarray:
    if isinstance(value, Tensor):
        return value.detach().cpu().double().numpy()
    try:
        return np.asarray(value)
    except ValueError:  # ragged
        return np.array(None)
