"""What a drag was aimed at, if it starts just beside it."""

import cv2
import numpy as np

from cvf.render import Box

_REACH = 0.03  # of the long side: about a fingertip on a phone
_SPOT = 1.5  # pixels around the start, which must be of one colour
_PLAIN_LEVELS, _DISTINCT_LEVELS = 16, 48  # by which a colour is still the start's, and clearly another
_INWARD = 4.0  # pixels past the edge, where an outliner no longer takes a point for the ground


def near_miss(picture: np.ndarray, point: np.ndarray) -> np.ndarray | None:
    """A point `(x, y)` in the nearest thing that stands out, if `point` lies on plain ground beside one.

    Nobody would see a plain spot move, so a drag from there means something else. One from a feature means that.
    """
    reach, last = _REACH * max(picture.shape[:2]), np.subtract(picture.shape[1::-1], 1)
    box = Box.around(np.array([point - reach, point + reach])).inside(Box.whole(picture.shape))
    window = cv2.blur(picture[box.slices], (3, 3)).astype(np.float32)
    offsets = box.cell_centres(*box.size) - point
    distances = np.linalg.norm(offsets, axis=2)
    differences = np.abs(window - window.reshape(-1, 3)[distances.argmin()]).max(2)

    distinct = (differences > _DISTINCT_LEVELS) & (distances <= reach)
    if (differences[distances <= _SPOT] > _PLAIN_LEVELS).any() or not distinct.any():
        return None
    nearest = distances[distinct].argmin()
    return (point + offsets[distinct][nearest] * (1 + _INWARD / distances[distinct][nearest])).clip(0, last)
