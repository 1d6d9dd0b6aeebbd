"""The turn or mirror that a video asks its player for."""

from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from cvf.media.filters import Steps

if TYPE_CHECKING:
    from av import VideoFrame


class Orientation(NamedTuple):
    """What makes a stored frame upright, in this order."""

    transposed: bool = False
    mirrored: bool = False
    flipped: bool = False  # top to bottom

    @classmethod
    def of(cls, frame: "VideoFrame") -> "Orientation":
        if not (matrix := display_matrix(frame)):
            return cls()
        a, b, _, c, d = matrix[:5]
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def upright(self, picture: np.ndarray) -> np.ndarray:
        return self._reflected(cv2.transpose(picture) if self.transposed else picture)

    def as_stored(self, picture: np.ndarray) -> np.ndarray:
        """The inverse of `upright`."""
        picture = self._reflected(picture)
        return cv2.transpose(picture) if self.transposed else picture

    def filters(self) -> Steps:
        """`upright` for decoded frames."""
        steps = [("transpose", "cclock_flip"), ("hflip", ""), ("vflip", "")]
        return [step for step, is_needed in zip(steps, self) if is_needed]

    def _reflected(self, picture: np.ndarray) -> np.ndarray:
        if self.mirrored and self.flipped:
            return cv2.flip(picture, -1)
        return cv2.flip(picture, int(self.mirrored)) if self.mirrored or self.flipped else picture


def display_matrix(frame: "VideoFrame") -> list[int] | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(matrix), np.int32).tolist() if matrix else None
