"""Test and refine a guess at motion on the pixels of a clip.

Everything here leads from the last frame back: entry `k` of an array is for the frame `k + 1` before it. Positions are
`(x, y)` with a pixel's centre at its index, as in OpenCV.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cvf.motion.optical_flow import FLOW_STRIDE

_SMOOTHING = 0.8  # pixels. It hides noise, and the blur that sampling between pixels adds
_LEAST_SLOPE = 1.5  # grey levels a pixel. Flatter places tell nothing of motion
_SLOPE_FLOOR = 3.0  # added to a slope before a difference is divided by it to give pixels
_MAX_POINTS = 500
_REFINEMENTS = 3
_SEARCH = 5  # pixels each way
_FIT_ROUNDS = 4


class Affine(NamedTuple):
    """The offset of position `p` in each earlier frame: `shift + (p - centre) / radius @ linear`."""

    coefficients: np.ndarray  # (n, 3, 2): the two rows of `linear`, then `shift`
    centre: np.ndarray
    radius: float

    def basis(self, points: np.ndarray) -> np.ndarray:
        to_basis = np.array([[1, 0, -self.centre[0]], [0, 1, -self.centre[1]], [0, 0, self.radius]]) / self.radius
        basis = cv2.transform(points.reshape(1, -1, 2).astype(np.float32, copy=False), to_basis)
        return basis.reshape(*points.shape[:-1], 3)

    def offsets(self, points: np.ndarray) -> np.ndarray:
        """`(n, ..., 2)` for `points` `(..., 2)`."""
        flat = self.basis(points).reshape(-1, 3) @ self.coefficients.astype(np.float32)
        return flat.reshape(len(flat), *points.shape)

    def matrices(self, zoom: np.ndarray | float = 1.0) -> np.ndarray:
        """`(n, 2, 3)`: from a position in the last frame to the one in each earlier one, in frames `zoom` as large."""
        linear = self.coefficients[:, :2].swapaxes(1, 2) / self.radius
        shift, zoom = self.coefficients[:, 2] - linear @ self.centre, np.broadcast_to(zoom, 2)
        linear = linear * zoom[:, None] / zoom
        shift = shift * zoom - linear @ (zoom - 1) / 2
        return np.concatenate([linear + np.eye(2), shift[..., None]], 2)

    def with_coefficients(self, coefficients: np.ndarray) -> "Affine":
        return self._replace(coefficients=coefficients)

    def steady(self) -> "Affine":
        """The nearest motion of constant velocity."""
        ages = np.arange(1.0, len(self.coefficients) + 1)
        velocity = np.tensordot(ages, self.coefficients, 1) / max(float(ages @ ages), 1.0)
        return self.with_coefficients(np.multiply.outer(ages, velocity))


def fit_affine(points: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> tuple[Affine, np.ndarray]:
    """The motion that most of `offsets` `(n, N, 2)` at `points` `(N, 2)` share, and how well each agrees, up to 1."""
    centre = points.mean(0)
    radius = float(np.sqrt(np.square(points - centre).sum(1).mean())) + FLOW_STRIDE
    motion = Affine(np.zeros((len(offsets), 3, 2)), centre, radius)
    basis, targets = motion.basis(points), offsets.swapaxes(0, 1).reshape(len(points), -1)
    fitted, ridge = _middle(targets[weights >= weights.mean()].T), np.diag([1e-2, 1e-2, 1e-6])
    for _ in range(_FIT_ROUNDS):
        errors = targets - fitted
        miss = np.einsum("nk,nk->n", errors, errors) / errors.shape[1]
        agreement = 1 / (1 + miss / (_middle(miss) + 1e-3)) ** 2
        weighted = basis.T * (weights * agreement / (weights @ agreement))
        solution = np.linalg.solve(weighted @ basis + ridge, weighted @ targets)
        fitted = basis @ solution
    return motion.with_coefficients(solution.reshape(3, -1, 2).swapaxes(0, 1)), agreement


class Smoothed(NamedTuple):
    """A frame as it is compared with others."""

    colours: np.ndarray  # uint8 (h, w, 4), since four channels are sampled faster than three
    grey: np.ndarray  # float32 (h, w)

    @classmethod
    def of(cls, frame: np.ndarray) -> "Smoothed":
        smooth = cv2.GaussianBlur(frame, (5, 5), _SMOOTHING)
        return cls(
            cv2.cvtColor(smooth, cv2.COLOR_RGB2RGBA), cv2.cvtColor(smooth, cv2.COLOR_RGB2GRAY).astype(np.float32)
        )


class Past:
    """The `frames` of one shot, oldest first, ready to be compared with the last of them."""

    def __init__(self, frames: Sequence[Smoothed]) -> None:
        (self._last, *self.earlier), (self._grey, *self._earlier_greys) = zip(*reversed(frames))
        self.size, self.last = self._grey.shape, cv2.cvtColor(self._last, cv2.COLOR_RGBA2RGB)
        across, down = (cv2.Sobel(self._grey, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        self._gradient, self.slope = cv2.merge([across, down]), cv2.magnitude(across, down)

    def points(self, mask: np.ndarray) -> np.ndarray:
        """`(N, 2)`: pixels with some texture, spread evenly over the bool `mask`."""
        found = np.flatnonzero(mask & (self.slope > _LEAST_SLOPE))
        if len(found) > _MAX_POINTS:
            found = found[np.linspace(0, len(found) - 1, _MAX_POINTS).astype(int)]
        return np.stack([found % self.size[1], found // self.size[1]], 1)

    def differences(self, motion: Affine | np.ndarray, region: tuple[slice, slice] = np.s_[0:, 0:]) -> np.ndarray:
        """float32 `(n, h, w)`: by how many levels `motion` fails to explain each pixel of `region`.

        `motion` may be offsets `(n, h/4, w/4, 2)`. What it leads out of an earlier frame has no difference there.
        """
        last, corner = self._last[region], [region[1].start, region[0].start, 1]
        height, width = last.shape[:2]
        differences = np.empty((len(self.earlier), height, width), np.float32)
        steps = motion.matrices() if isinstance(motion, Affine) else motion
        for frame, step, difference in zip(self.earlier, steps, differences):
            moved = last.copy()
            if isinstance(motion, Affine):
                matrix, flags = np.column_stack([step[:, :2], step @ corner]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                cv2.warpAffine(frame, matrix, (width, height), moved, flags, cv2.BORDER_TRANSPARENT)
            else:
                field, flags = cv2.resize(step, self.size[::-1])[region], cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
                if any(corner[:2]):
                    field = cv2.add(field, (*corner[:2], 0, 0))
                cv2.remap(frame, field, None, flags, moved, cv2.BORDER_TRANSPARENT)
            difference[:] = cv2.cvtColor(cv2.absdiff(moved, last), cv2.COLOR_RGBA2GRAY)
        return differences

    def misses(self, motion: Affine, points: np.ndarray) -> np.ndarray:
        """`(N,)`: about how many pixels `motion` is off at each of `points`, over all frames."""
        errors, seen = self._errors(motion.offsets(points), points)
        return np.abs(errors).sum(0) / seen.sum(0).clip(min=1) / (self.slope[points[:, 1], points[:, 0]] + _SLOPE_FLOOR)

    def refined(self, motion: Affine, points: np.ndarray, *, shift_only: bool = False) -> Affine:
        """Lucas and Kanade's steps for all frames at once, in which points that fit badly count for little."""
        gradient = self._gradient[points[:, 1], points[:, 0]]
        units = np.linalg.norm(gradient, axis=1) + _SLOPE_FLOOR
        gradient = gradient / units[:, None]
        rows = slice(2, 3) if shift_only else slice(0, 3)
        basis = motion.basis(points)
        jacobian = (basis[:, rows, None] * gradient[:, None]).reshape(len(points), -1)
        damping = (0.5 + 1e-3 * len(points)) * np.eye(jacobian.shape[1])  # along an edge, the guess stands
        coefficients = motion.coefficients.copy()
        if shift_only:
            coefficients[:, :2] = 0
        for _ in range(_REFINEMENTS):
            errors, seen = self._errors(basis @ coefficients.astype(np.float32), points)
            misses = errors / units
            spread = 3 * _middle(np.abs(misses))[:, None] + 0.05
            weighted = jacobian.T * (seen / (1 + np.square(misses / spread)) ** 2)[:, None]
            step = np.linalg.solve(weighted @ jacobian + damping, weighted @ misses[..., None])
            coefficients[:, rows] -= step.reshape(len(step), -1, 2)
        return motion.with_coefficients(coefficients)

    def searched(self, like: Affine, points: np.ndarray) -> Affine:
        """The small steady shift that best leads `points` to the frame before. Optical flow has no part in it."""
        reach = np.arange(-_SEARCH, _SEARCH + 1)
        shifts, few = np.stack(np.meshgrid(reach, reach), 2).reshape(-1, 2), points[::4]
        before = _read(self._earlier_greys[0], (few + shifts[:, None]).astype(np.float32), cv2.BORDER_REPLICATE)
        costs = np.abs(before - self._grey[few[:, 1], few[:, 0]]).mean(1) * (1 + 0.02 * np.abs(shifts).sum(1))
        coefficients = np.zeros((1, 3, 2))
        coefficients[0, 2] = shifts[costs.argmin()]
        first = self.refined(like.with_coefficients(coefficients), points, shift_only=True).coefficients
        return like.with_coefficients(first * np.arange(1, len(self.earlier) + 1)[:, None, None])

    def _errors(self, offsets: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's grey level in each earlier frame less its own, and whether that frame shows it."""
        places = offsets + points.astype(np.float32)
        levels = np.concatenate([_read(grey, at[None]) for grey, at in zip(self._earlier_greys, places)])
        seen = np.isfinite(levels)
        return np.where(seen, levels - self._grey[points[:, 1], points[:, 0]], 0), seen


def _middle(values: np.ndarray) -> np.ndarray:
    """The upper median along the last axis. On small arrays it takes a fraction of `np.median`'s time."""
    return np.sort(values)[..., values.shape[-1] // 2]


def _read(grey: np.ndarray, places: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    return cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=border, borderValue=np.nan)
