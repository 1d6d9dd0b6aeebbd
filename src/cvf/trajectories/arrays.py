"""Tell time from tracks in an array of points.

A list of trajectories, and so an array of three axes, is `(tracks, frames, 2)`. Trackers such as CoTracker return
`(batch, frames, tracks, 2)`. The shape cannot show that an array has the other order, but the points can: along time
they move little and smoothly.
"""

import numpy as np

_CLEARLY = 2  # times shorter must the steps along an axis be than along the other, if they also bend smoothly
_BEYOND_DOUBT = 10  # and this many times if they do not, as with a tracker's jitter around a point that hardly moves


def paths_first(points: np.ndarray) -> np.ndarray:
    """An array that was passed for one image, as `(tracks, frames, 2)`. One that looks transposed is refused."""
    if points.ndim not in (3, 4) or points.shape[-1] != 2 or points.dtype.kind not in "uif" or not points.size:
        return points  # each trajectory is checked next, with a better message
    shape = points.shape
    if points.ndim == 3:
        if _is_time(points, 0):
            raise ValueError(
                f"trajectories of shape {shape} look like (frames, tracks, 2), but three axes are read as "
                "(tracks, frames, 2): pass tracks.swapaxes(0, 1), or tracks.tolist() if the order is right"
            )
        return points
    frames_first = _only_item(points)
    if _is_time(frames_first, 1):
        raise ValueError(
            f"trajectories of shape {shape} look like (1, tracks, frames, 2), but four axes are read as a tracker's "
            "(1, frames, tracks, 2): pass tracks[0], or tracks[0].swapaxes(0, 1).tolist() if the order is right"
        )
    return frames_first.swapaxes(0, 1)


def stored_paths(points: np.ndarray) -> np.ndarray:
    """An array from a file, where both orders are usual, as `(tracks, frames, 2)`."""
    if points.ndim not in (2, 3, 4) or points.shape[-1] != 2 or points.dtype.kind not in "uif" or not points.size:
        raise ValueError(f"it holds {points.dtype} of shape {points.shape}, not a tracker's (1, frames, tracks, 2)")
    if points.ndim == 2:
        return points[None]
    if points.ndim == 4:
        frames_first = _only_item(points)
        return frames_first if _is_time(frames_first, 1) else frames_first.swapaxes(0, 1)
    if _is_time(points, 0):
        return points.swapaxes(0, 1)
    if _is_time(points, 1) or points.size == 2:
        return points
    raise ValueError(f"shape {points.shape} does not show which axis is time: save it as (1, frames, tracks, 2)")


def _only_item(points: np.ndarray) -> np.ndarray:
    if len(points) != 1:
        raise ValueError(
            f"shape {points.shape} is a batch of {len(points)}, and one image needs (1, frames, tracks, 2)"
        )
    return points[0]


def _is_time(points: np.ndarray, axis: int) -> bool:
    """Whether `axis`, 0 or 1, is clearly the time of `points`."""
    length, other_length = points.shape[axis], points.shape[1 - axis]
    if other_length == 1:
        return length > 1
    if length < 3:
        return False
    step, other_step = _rms_difference(points, axis, 1), _rms_difference(points, 1 - axis, 1)
    smooth = _rms_difference(points, axis, 2) < step
    return step * (_CLEARLY if smooth else _BEYOND_DOUBT) < other_step


def _rms_difference(points: np.ndarray, axis: int, order: int) -> float:
    with np.errstate(all="ignore"):  # points that are not finite are refused later
        return float(np.sqrt(np.square(np.diff(points.astype(np.float64), order, axis)).mean()))
