"""Two drawn digits, as a sequence of Moving MNIST."""

from collections.abc import Sequence

import numpy as np

from cvf.demo.forms import Mark
from cvf.demo.marks import in_pixels, stroke
from cvf.media import resize

# MNIST fits a digit into 20 pixels, and puts its centre of mass in the middle of 28. Its pens are about 2.5 wide.
_SIDE, _FITTED, _PEN = 28, 20, 2.5
_FINER = 8  # strokes are drawn this many times as large, for smooth edges
_PAD = (500, 1000)  # the page's pad: two squares, side by side


def _arc(x: float, y: float, radius: float, first: float, last: float) -> list[tuple[float, float]]:
    """On the pad, clockwise from `first` to `last` degrees. The radius is a share of the pad's height."""
    angles = np.radians(np.linspace(first, last, 16))
    return [(x + 0.6 * radius * np.cos(angle), y + radius * np.sin(angle)) for angle in angles]


FIRST_DIGITS = [
    Mark(tool="ink", points=_arc(0.24, 0.34, 0.15, -150, 90) + _arc(0.24, 0.66, 0.17, -90, 150)),
    Mark(tool="ink", points=[(0.64, 0.22), (0.75, 0.21), (0.85, 0.2), (0.78, 0.5), (0.73, 0.82)]),
]


def drawn_digits(marks: Sequence[Mark]) -> np.ndarray:
    """uint8 `(2, 28, 28)`, from the strokes on the pad's left and right halves."""
    strokes = [in_pixels(mark, _PAD) for mark in marks]
    left = [points for points in strokes if points[:, 0].mean() < _PAD[1] / 2]
    right = [points for points in strokes if points[:, 0].mean() >= _PAD[1] / 2]
    if not left or not right:
        raise ValueError("Draw a digit in each half of the pad")
    return np.stack([_digit(left), _digit(right)])


def _digit(strokes: list[np.ndarray]) -> np.ndarray:
    points, size = np.vstack(strokes), (_SIDE * _FINER, _SIDE * _FINER)
    scale = (_FITTED - _PEN) * _FINER / max(np.ptp(points, axis=0).max(), 1)

    def drawn(centre: np.ndarray) -> np.ndarray:
        return np.max([stroke((each - centre) * scale + size[0] / 2, size, _PEN * _FINER) for each in strokes], 0)

    middle = (points.min(0) + points.max(0)) / 2
    off_centre = np.argwhere(drawn(middle)).mean(0)[::-1] - size[0] / 2
    return resize(drawn(middle + off_centre / scale), (_SIDE, _SIDE))
