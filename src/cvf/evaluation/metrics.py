"""Scores of uint8 videos `(T, H, W, 3)`, one value for each frame."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from cvf.extras import require

MAX_PSNR = 50.0


def squared_error(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The field's MSE: a sum over the frame's pixels and channels, with values in [0, 1]."""
    return np.array([cv2.norm(a, b, cv2.NORM_L2SQR) for a, b in zip(made, true, strict=True)]) / 255**2


def absolute_error(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The field's MAE, summed in the same way."""
    return np.array(_distances(made, true)) * true[0].size / 255


def psnr(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """On RGB."""
    return psnr_of(squared_error(made, true) / true[0].size)


def psnr_of(mean_squared_error: np.ndarray) -> np.ndarray:
    """For values in [0, 1], capped so that a repeated frame does not score infinity."""
    return -10 * np.log10(np.maximum(mean_squared_error, 10 ** (-MAX_PSNR / 10)))


def contrast(video: np.ndarray) -> np.ndarray:
    """The mean difference between neighbouring pixels, never quite zero. Blur raises PSNR and lowers this."""
    return np.array([_distance(x[1:], x[:-1]) + _distance(x[:, 1:], x[:, :-1]) for x in video]) + 1e-3


def is_grey(frame: np.ndarray) -> bool:
    red, green, blue = cv2.split(frame)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def crps(samples: Sequence[np.ndarray], true: np.ndarray) -> np.ndarray:
    """The unbiased `E|X - y| - E|X - X'| / 2` in grey levels; for one sample, its mean absolute error."""
    error = np.mean([_distances(sample, true) for sample in samples], 0)
    pairs = list(combinations(samples, 2)) if len(samples) <= 8 else list(zip(samples, [*samples[1:], samples[0]]))
    return error - (np.mean([_distances(a, b) for a, b in pairs], 0) / 2 if pairs else 0)


def point_error(image: np.ndarray, made: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Mean pixels between `paths` `(T + 1, N, 2)` and where Lucas-Kanade, which no model uses, finds the points."""
    points, previous, errors = paths[0].astype(np.float32), _grey(image), []
    for frame, wanted in zip(map(_grey, made), paths[1:], strict=True):
        points, previous = cv2.calcOpticalFlowPyrLK(previous, frame, points, None, winSize=(11, 11))[0], frame
        errors.append(np.linalg.norm(points - wanted, axis=1).mean())
    return np.array(errors)


def interval(values: np.ndarray) -> np.ndarray:
    """Half the width of Student's 95% interval for the mean over the first axis; NaN for one value."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    quantile = require("scipy.stats", "evaluate").t.ppf(0.975, len(values) - 1)
    return quantile * values.std(0, ddof=1) / len(values) ** 0.5


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return cv2.norm(a, b, cv2.NORM_L1) / a.size


def _distances(a: np.ndarray, b: np.ndarray) -> list[float]:
    return [_distance(x, y) for x, y in zip(a, b, strict=True)]
