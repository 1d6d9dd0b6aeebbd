"""How a layer follows its handles: one shifts it, two also turn and scale it, and more bend it.

The bend is rigid moving least squares (Schaefer, McPhail and Warren, 2006), applied in several small steps so that
the picture stretches where one step would fold it over. Positions are complex numbers.
"""

import math
from itertools import pairwise

import numpy as np

from cvf.scene.similarity import Similarity, fit_similarity

_SCALES = (0.25, 4.0)  # two handles that are close together would otherwise scale without bound
_RIGID = (1.0, 1.0)
_EXACT = 0.25  # pixels: a similarity that misses no handle by more needs no bend
_ROUGHLY = 0.1  # of the handles' travel: a similarity that misses none by more is what they mean, scale included
MAX_HANDLES = 64
_MAX_BEND_STEPS = 8
_STEP_SHARE = 0.2  # of the distance between two handles, which one step may change


class Pose:
    """The motion of one layer.

    Args:
        handles: `(T + 1, N)`: where each handle starts, and where it is in each frame.
    """

    def __init__(self, handles: np.ndarray) -> None:
        self.handles = handles = handles[:, far_apart(handles[0], MAX_HANDLES)]
        self.similarities = self._fit(_SCALES)
        if self._misses().max() > max(_EXACT, _ROUGHLY * np.abs(handles - handles[0]).max()):
            self.similarities = self._fit(_RIGID)
        self.bends = bool(self._misses().max() > _EXACT)
        # The same number of steps for all frames, or the picture would jump when it changed.
        left = self._unposed(int(self._misses().max(1).argmax())) - handles[0]
        strain = np.abs(left - left[:, None]) / (np.abs(handles[0] - handles[0][:, None]) + 1)
        self.bend_steps = min(max(math.ceil(strain.max() / _STEP_SHARE), 1), _MAX_BEND_STEPS)

    def forward(self, frame: int, z: np.ndarray) -> np.ndarray:
        """Where the layer's positions `z` are in `frame`."""
        if self.bends:
            z = bend(z, self.handles[0], self._unposed(frame), self.bend_steps)
        return self.similarities[frame](z)

    def paths(self, z: np.ndarray) -> np.ndarray:
        """The same for every frame: `(T + 1, len(z))`."""
        return np.array([self.forward(frame, z) for frame in range(len(self.handles))])

    def backward(self, frame: int, z: np.ndarray) -> np.ndarray:
        """Which of the layer's positions are at `z` in `frame`."""
        z = self.similarities[frame].inverse()(z)
        return bend(z, self._unposed(frame), self.handles[0], self.bend_steps) if self.bends else z

    def _fit(self, scales: tuple[float, float]) -> list[Similarity]:
        return [fit_similarity(self.handles[0], now, scales) for now in self.handles]

    def _misses(self) -> np.ndarray:
        return np.abs(np.array([fit(self.handles[0]) for fit in self.similarities]) - self.handles)

    def _unposed(self, frame: int) -> np.ndarray:
        """The handles in `frame` without the similarity: what is left for the bend to do."""
        return self.similarities[frame].inverse()(self.handles[frame])


def handle_weights(z: np.ndarray, handles: np.ndarray) -> np.ndarray:
    """How much each of `z` `(M,)` heeds each handle: `(M, N)`, by the inverse fourth power of their distance.

    That power leaves a handle's surroundings nearly rigid, where the inverse square would pull them to a point.
    """
    weights = np.square(z.real[:, None] - handles.real)
    weights += np.square(z.imag[:, None] - handles.imag) + 1e-3
    weights = np.reciprocal(np.square(weights, out=weights), out=weights)
    return np.divide(weights, weights.sum(1, keepdims=True), out=weights)


def bend(z: np.ndarray, starts: np.ndarray, ends: np.ndarray, steps: int) -> np.ndarray:
    """Each point takes the turn and shift that best fit the handles near it: `z' = q* + r (z - p*)`.

    `p*` and `q*` are the weighted means of the handles before and after, and `r` is the direction of the weighted
    covariance of `q` with the conjugate of `p`.
    """
    points, stages = z.ravel(), np.linspace(starts, ends, steps + 1)
    for p, q in pairwise(stages):
        moments = np.stack([p, q, q * p.conj()], 1)
        p_mean, q_mean, product = (handle_weights(points, p) @ moments.view(float)).view(complex).T
        covariance = product - q_mean * p_mean.conj() + 1e-6
        points = q_mean + covariance / np.abs(covariance) * (points - p_mean)
    return points.reshape(z.shape)


def far_apart(points: np.ndarray, count: int) -> list[int]:
    """Up to `count` of `points` that spread over them all, with no two in one place."""
    chosen, distances = [0], np.abs(points - points[0])
    while len(chosen) < count and distances.max() > 0.5:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(points - points[chosen[-1]]))
    return chosen
