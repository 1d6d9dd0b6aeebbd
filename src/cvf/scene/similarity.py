"""Shifts, turns and zooms. Points are complex numbers `x + iy` here, which makes each of them `a z + b`."""

from typing import NamedTuple

import numpy as np


def to_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def to_points(z: np.ndarray) -> np.ndarray:
    return np.stack([z.real, z.imag], -1)


class Similarity(NamedTuple):
    """`z -> a z + b`: `|a|` scales, the angle of `a` turns, and `b` shifts."""

    a: complex = 1
    b: complex = 0

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.a * z + self.b

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.a, -self.b / self.a)

    def after(self, first: "Similarity") -> "Similarity":
        return Similarity(self.a * first.a, self.a * first.b + self.b)

    def matrix(self) -> np.ndarray:
        a, b = complex(self.a), complex(self.b)
        return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def fit_similarity(starts: np.ndarray, ends: np.ndarray, scales: tuple[float, float]) -> Similarity:
    """The least-squares fit whose scale lies within `scales`. Starts less than a pixel apart give a plain shift."""
    p, q = starts - starts.mean(), ends - ends.mean()
    spread = np.vdot(p, p).real
    a = np.vdot(p, q) / spread if spread > 0.5 else 1
    a = np.clip(abs(a), *scales) * np.exp(1j * np.angle(a))
    return Similarity(complex(a), complex(ends.mean() - a * starts.mean()))
