"""Real frames, and the motion that is measured between two of them."""

from functools import cached_property

import cv2
import numpy as np

from cvf.media import Size, resize
from cvf.motion import is_cut, working_size
from cvf.motion.alignment import fit_affine

# Motion is measured at a working size between these.
_LEAST_PIXELS, _MOST_PIXELS, _LEAST_SIDE = 192 * 144, 416 * 240, 64
_CAMERA_STRIDE = 10  # working pixels between the points that the camera is fitted to


class View:
    """A real frame `(H, W, 3)`, uint8 or with more bits uint16, and when it was taken."""

    def __init__(self, pixels: np.ndarray, time: float) -> None:
        self.pixels, self.time = pixels, time

    @cached_property
    def eight_bits(self) -> np.ndarray:
        return self.pixels if self.pixels.dtype == np.uint8 else cv2.convertScaleAbs(self.pixels, alpha=1 / 257)

    @cached_property
    def small(self) -> np.ndarray:
        """uint8, at the size at which motion is measured."""
        return resize(self.eight_bits, _measuring_size(*self.pixels.shape[:2]))

    @property
    def is_small(self) -> bool:
        """Whether `small` is the frame itself."""
        return self.small.shape == self.pixels.shape and self.pixels.dtype == np.uint8


class FramePair:
    """Two neighbouring frames. Nothing is measured until it is asked for, and nothing twice."""

    def __init__(self, first: View, second: View) -> None:
        self.first, self.second, self.span = first, second, second.time - first.time

    @cached_property
    def moves(self) -> bool:
        """Whether motion leads from one frame to the other: not across a cut, and not to the same picture."""
        return not (
            is_cut(self.first.small, self.second.small) or np.array_equal(self.first.pixels, self.second.pixels)
        )

    @cached_property
    def forward(self) -> np.ndarray:
        return _flow(self.first.small, self.second.small, None)

    @cached_property
    def backward(self) -> np.ndarray:
        return _flow(self.second.small, self.first.small, -sampled(self.forward, -self.forward))

    @cached_property
    def camera(self) -> np.ndarray:
        """`(3, 3)`: the motion that most of the second frame has made, from there back, at full size."""
        rows, columns = np.mgrid[: self.backward.shape[0] : _CAMERA_STRIDE, : self.backward.shape[1] : _CAMERA_STRIDE]
        points = np.stack([columns.ravel(), rows.ravel()], 1)
        motion, _ = fit_affine(points, self.backward[rows, columns].reshape(1, -1, 2), np.ones(len(points)))
        return np.vstack([motion.matrices(zoom(self.backward, self.first.pixels))[0], [0, 0, 1]])


def sampled(values: np.ndarray, flow: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    return cv2.remap(values, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, None, border)


def disagreement(frame: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.absdiff(frame, other), cv2.COLOR_RGB2GRAY).astype(np.float32)


def zoom(flow: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """How many of the picture's pixels one of the flow's is, as `(x, y)`."""
    return np.array([picture.shape[1] / flow.shape[1], picture.shape[0] / flow.shape[0]], np.float32)


def _measuring_size(height: int, width: int) -> Size:
    pixels = min(max(height * width, _LEAST_PIXELS), _MOST_PIXELS)
    if pixels == height * width and min(height, width) >= _LEAST_SIDE:
        return height, width
    return working_size(height, width, pixels, multiple=8)


def _flow(frame: np.ndarray, other: np.ndarray, guess: np.ndarray | None) -> np.ndarray:
    """Where each pixel of `frame` is in `other`, `(h, w, 2)`. Small things matter more here than in a forecast."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setPatchSize(4)
    dis.setPatchStride(2)
    dis.setVariationalRefinementAlpha(8)
    return dis.calc(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.cvtColor(other, cv2.COLOR_RGB2GRAY), guess)
