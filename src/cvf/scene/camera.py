"""The camera: the move that a user asks for, or the one that their paths agree on.

A camera is one similarity for each frame, from the photo's positions to that frame's.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypedDict

import cv2
import numpy as np

from cvf.render import Box
from cvf.scene.similarity import Similarity, fit_similarity, to_complex, to_points

Camera = Sequence[Similarity]

MAX_MARGIN = 0.5  # of the photo's side: further out, there is too little of it left to continue from
_ZOOMS = (0.25, 64.0)
_MIN_AGREEING = 4  # fewer paths that agree are likelier to be objects that move together
_MAJORITY = 0.8  # of the paths. With fewer, the rest may be the background and those a large subject
_MIN_SPAN = 0.25  # of the photo's area, between the agreeing starts: more than one object usually covers
_TOLERANCE, _RELATIVE_TOLERANCE = 0.003, 0.15  # of the photo's long side, and of how far a path goes
_TRIALS = 64


class CameraMove(TypedDict, total=False):
    """Where the view ends.

    `pan` is how far its centre moves over the photo, `(x, y)` in pixels. `zoom` magnifies. `roll` turns the view
    clockwise, in degrees, so the picture turns the other way.
    """

    pan: tuple[float, float]
    zoom: float
    roll: float


def check_camera(move: CameraMove, size: tuple[int, int], progress: np.ndarray) -> Camera:
    """The camera that is `progress` of the way through `move` in each frame of `size`."""
    if not isinstance(move, Mapping) or move.keys() - {"pan", "zoom", "roll"}:
        raise ValueError(f'camera takes "pan", "zoom" and "roll", as in {{"pan": (40, 0), "zoom": 1.2}}; got {move!r}')
    pan, zoom, roll = move.get("pan", (0, 0)), move.get("zoom", 1), move.get("roll", 0)
    if not (isinstance(pan, tuple | list | np.ndarray) and len(pan) == 2 and all(map(_is_number, pan))):
        raise ValueError(f"the camera's pan must be (x, y) in pixels, got {pan!r}")
    if not (_is_number(zoom) and _ZOOMS[0] <= zoom <= _ZOOMS[1]):
        raise ValueError(f"the camera's zoom must be a factor from {_ZOOMS[0]} to {_ZOOMS[1]:g}, got {zoom!r}")
    if not _is_number(roll):
        raise ValueError(f"the camera's roll must be an angle in degrees, got {roll!r}")

    centre = complex(size[1], size[0]) / 2
    factors = np.exp(progress * complex(math.log(zoom), -math.radians(roll)))
    camera = [Similarity(a, centre - a * (centre + share * complex(*pan))) for a, share in zip(factors, progress)]
    if (seen := field_of_view(camera, size)).inside(furthest_view(size)) != seen:
        raise ValueError(
            f"the camera move {dict(move)} looks more than {MAX_MARGIN:.0%} of the {size[1]}x{size[0]} photo "
            "past its edge: pan less, or zoom in"
        )
    return camera


def field_of_view(camera: Camera, size: tuple[int, int]) -> Box:
    """The photo and all else that the camera sees, in the photo's pixels."""
    corners = to_complex(Box.whole(size).corners)
    seen = np.concatenate([corners, *(view.inverse()(corners) for view in camera)])
    return Box.around(to_points(seen).round(3))


def furthest_view(size: tuple[int, int]) -> Box:
    rows, columns = (math.ceil(MAX_MARGIN * side) for side in size)
    return Box(-columns, -rows, size[1] + columns, size[0] + rows)


def common_motion(paths: np.ndarray, size: tuple[int, int]) -> Camera | None:
    """The camera that most of the complex `paths` `(T + 1, N)` agree on, if they span the picture. By RANSAC."""
    count = paths.shape[1]
    if count < _MIN_AGREEING:
        return None
    sampled = paths[np.unique(np.linspace(0, len(paths) - 1, 9).round().astype(int))]
    starts = sampled[0]
    tolerance = _TOLERANCE * max(size) + _RELATIVE_TOLERANCE * np.abs(sampled - starts).max(0)

    rng, agreeing = np.random.default_rng(0), np.zeros(count, bool)
    for first, second in rng.integers(count, size=(_TRIALS, 2)):
        if abs(apart := starts[second] - starts[first]) < 1:
            continue
        factors = (sampled[:, [second]] - sampled[:, [first]]) / apart
        misses = np.abs(sampled[:, [first]] + factors * (starts - starts[first]) - sampled).max(0)
        agreeing = max(agreeing, misses < tolerance, key=np.sum)
    if agreeing.sum() < max(_MIN_AGREEING, _MAJORITY * count):
        return None
    if cv2.contourArea(cv2.convexHull(to_points(starts[agreeing]).astype(np.float32))) < _MIN_SPAN * math.prod(size):
        return None
    if np.abs(sampled - starts)[:, agreeing].max() < _TOLERANCE * max(size):  # pins, or a camera on a tripod
        return None
    return [fit_similarity(starts[agreeing], now[agreeing], _ZOOMS) for now in paths]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
