"""Scores of uint8 videos `(T, H, W, 3)`, one value for each frame."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import cv2
import numpy as np
import torch

from cvf.extras import require

MAX_PSNR = 50.0


def psnr(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """On RGB, capped so that a repeated frame does not score infinity."""
    return np.minimum([cv2.PSNR(a, b) for a, b in zip(made, true, strict=True)], MAX_PSNR)


def ssim(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Wang et al.'s settings, on brightness."""
    score = require("skimage.metrics", "evaluate").structural_similarity
    options = {"data_range": 255, "gaussian_weights": True, "use_sample_covariance": False}
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # most of an evaluation's time is spent here
        greys = ((_grey(frame).astype(np.float32) for frame in video) for video in (made, true))
        return np.array(list(pool.map(partial(score, **options), *greys)))


def sharpness(made: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Contrast between neighbouring pixels, over the truth's. Blur raises PSNR and lowers this."""
    return np.array([(_contrast(a) + 1e-3) / (_contrast(b) + 1e-3) for a, b in zip(made, true, strict=True)])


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


def _contrast(frame: np.ndarray) -> float:
    return _distance(frame[1:], frame[:-1]) + _distance(frame[:, 1:], frame[:, :-1])


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return cv2.norm(a, b, cv2.NORM_L1) / a.size


def _distances(a: np.ndarray, b: np.ndarray) -> list[float]:
    return [_distance(x, y) for x, y in zip(a, b, strict=True)]
