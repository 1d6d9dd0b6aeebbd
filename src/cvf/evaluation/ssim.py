"""Structural similarity (Wang et al., 2004), in the variants that the field's tables use.

With local means `m`, variances `v` and covariance `c`, a frame's score is the mean over whole windows of

    (2 m_x m_y + C1) (2 c + C2) / ((m_x^2 + m_y^2 + C1) (v_x + v_y + C2)),   C1 = (0.01 L)^2,  C2 = (0.03 L)^2.

The values are scikit-image's. OpenCV's filters, on tiles that stay in the processor's cache, are many times faster.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import torch

_TILE = (96, 512)  # windows, down and across
_THREADED_PIXELS = 2**15  # in a smaller frame, threads only queue for the interpreter


@dataclass(frozen=True)
class Variant:
    window: np.ndarray  # one side of the separable window
    on_brightness: bool  # or else the mean over the three channels
    value_range: float = 255  # L
    variance_factor: float = 1


_GAUSSIAN = cv2.getGaussianKernel(11, 1.5, cv2.CV_32F)
VARIANTS = {
    "wang": Variant(_GAUSSIAN, on_brightness=True),
    "srvp": Variant(_GAUSSIAN, on_brightness=False),
    # The defaults of scikit-image before 0.20: sample variances, and floats taken to span [-1, 1].
    "openstl": Variant(np.full(7, 1 / 7, np.float32), on_brightness=False, value_range=510, variance_factor=49 / 48),
}


def ssim(candidates: Sequence[np.ndarray], true: np.ndarray, variant: str = "wang") -> np.ndarray:
    """`(candidates, T)` for uint8 videos `(T, H, W, 3)`. The truth's moments are computed once for all of them."""

    def score(index: int) -> np.ndarray:
        return _frame_scores([video[index] for video in candidates], true[index], VARIANTS[variant])

    threads = torch.get_num_threads() if true[0, ..., 0].size >= _THREADED_PIXELS else 1
    with ThreadPoolExecutor(threads) as pool:
        return np.stack(list(pool.map(score, range(len(true)))), 1)


def _frame_scores(frames: list[np.ndarray], true: np.ndarray, variant: Variant) -> np.ndarray:
    if variant.on_brightness:
        frames, true = [cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in frames], cv2.cvtColor(true, cv2.COLOR_RGB2GRAY)
    overlap = len(variant.window) - 1
    rows, columns = true.shape[0] - overlap, true.shape[1] - overlap
    tile_rows, tile_columns = _TILE
    sums = np.zeros(len(frames))
    for top, left in product(range(0, rows, tile_rows), range(0, columns, tile_columns)):
        tile = np.s_[top : top + tile_rows + overlap, left : left + tile_columns + overlap]
        sums += _tile_sums([frame[tile] for frame in frames], true[tile], variant)
    return sums / (rows * columns * true[0, 0].size)


def _tile_sums(tiles: list[np.ndarray], true: np.ndarray, variant: Variant) -> list[float]:
    def local_mean(plane: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(plane, -1, variant.window, variant.window)

    c1 = (0.01 * variant.value_range) ** 2
    c2 = (0.03 * variant.value_range) ** 2 / variant.variance_factor
    radius = len(variant.window) // 2
    y = true.astype(np.float32)
    mean_y, y_squared = local_mean(y), y * y
    mean_y_squared = mean_y * mean_y
    sums = []
    for tile in tiles:
        x = tile.astype(np.float32)
        mean_x = local_mean(x)
        product_of_means, squares_of_means = mean_x * mean_y, mean_x * mean_x + mean_y_squared
        covariance = local_mean(x * y) - product_of_means
        variances = local_mean(x * x + y_squared) - squares_of_means
        scores = (2 * product_of_means + c1) * (2 * covariance + c2) / ((squares_of_means + c1) * (variances + c2))
        sums.append(sum(cv2.sumElems(scores[radius:-radius, radius:-radius])))
    return sums
