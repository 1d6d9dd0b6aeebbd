"""What the renderer draws.

Positions are `(x, y)` in pixels, and pixel `(0, 0)` has its centre at `(0.5, 0.5)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Box(NamedTuple):
    """A rectangle of whole pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def whole(cls, size: tuple[int, ...]) -> "Box":
        """All of a picture of `size` `(height, width)`."""
        return cls(0, 0, size[1], size[0])

    @classmethod
    def around(cls, points: np.ndarray) -> "Box":
        """The least box that holds `points` `(N, 2)`."""
        (left, top), (right, bottom) = np.floor(points.min(0)), np.ceil(points.max(0))
        return cls(int(left), int(top), int(right), int(bottom))

    @classmethod
    def of(cls, region: tuple[slice, slice]) -> "Box":
        """The box whose `slices` are `region`."""
        rows, columns = region
        return cls(columns.start, rows.start, columns.stop, rows.stop)

    @property
    def size(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.left, self.top], float)

    @property
    def corners(self) -> np.ndarray:
        return np.array([(x, y) for x in (self.left, self.right) for y in (self.top, self.bottom)], float)

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def inside(self, other: "Box") -> "Box":
        """The part of this box that lies in `other`."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, max(left, min(self.right, other.right)), max(top, min(self.bottom, other.bottom)))

    def seen_from(self, other: "Box") -> "Box":
        """This box in the pixels of a picture that was cropped to `other`."""
        return Box(self.left - other.left, self.top - other.top, self.right - other.left, self.bottom - other.top)

    def cell_centres(self, rows: int, columns: int) -> np.ndarray:
        """The centres `(rows, columns, 2)` of a grid of equal cells that covers the box."""
        height, width = self.size
        centres = np.empty((rows, columns, 2), np.float32)
        centres[..., 0] = self.left + (np.arange(columns, dtype=np.float32) + 0.5) * (width / columns)
        centres[..., 1] = self.top + (np.arange(rows, dtype=np.float32)[:, None] + 0.5) * (height / rows)
        return centres


def every_nth_pixel(step: int) -> np.ndarray:
    """The matrix of a layer in a frame that holds only every `step`-th pixel each way."""
    return np.array([[step, 0, (1 - step) / 2], [0, step, (1 - step) / 2]])


@dataclass(frozen=True)
class Layer:
    """A picture, and where a frame shows it: the frame's position `p` takes the picture at `matrix @ p + flow(p)`.

    Args:
        pixels: `(B, 3, h, w)` if opaque, or `(B, 4, h, w)` with the colours premultiplied by the alpha. They are
            uint8, or floats in [0, 1]. Past the picture's edge, the edge repeats.
        matrix: `(2, 3)`. Without one, the picture is stretched over the box.
        flow: `(B, 2, m, n)` in the picture's pixels, on a grid of any resolution that is stretched over the box.
        box: The part of the frame to draw. By default all of it.
        origin: Where the picture's corner lay in the user's photo, or None for paint that has no place there.
        real: uint8 `(1, 1, h, w)`: 255 where the picture shows the photo, and 0 where it was made up. By default 255.
        is_reused: Whether many frames are drawn from these `pixels`, which makes it worth preparing them.
        parts: Boxes within `box`, apart from each other, outside which the layer is clear. They only save time.
    """

    pixels: Tensor
    matrix: np.ndarray | None = None
    flow: Tensor | None = None
    box: Box | None = None
    origin: tuple[float, float] | None = (0.0, 0.0)
    real: Tensor | None = None
    is_reused: bool = True
    parts: Sequence[Box] | None = None

    def matrix_over(self, box: Box) -> np.ndarray:
        """`matrix`, or the one that stretches the picture over `box`."""
        if self.matrix is not None:
            return self.matrix
        scale = np.divide(self.pixels.shape[-2:], box.size)[::-1]
        return np.c_[np.diag(scale), -scale * box.origin]

    def matrix_positions(self, box: Box, rows: int, columns: int) -> Tensor:
        """`matrix @ p` for the centres `p` of a grid over `box`: `(1, 2, rows, columns)`."""
        x, y = (
            (torch.arange(count, device=self.pixels.device) + 0.5) * (length / count) + start
            for count, length, start in ((columns, box.size[1], box.left), (rows, box.size[0], box.top))
        )
        return torch.stack([a * x + (b * y + c)[:, None] for a, b, c in self.matrix_over(box).tolist()])[None]
