"""What can be done without learning. Frames are uint8 `(T, H, W, 3)`."""

from itertools import pairwise

import cv2
import numpy as np


def copy_last(frame: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(frame, (count, *frame.shape))


def damped_flow(context: np.ndarray, count: int) -> np.ndarray:
    """Carry on the smoothed optical flow of the last two steps, 20% slower each frame."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in context[-3:]]
    if len(greys) < 2 or min(greys[0].shape) < 32:  # too little for optical flow
        return copy_last(context[-1], count)
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    recent = np.mean([estimator.calc(later, earlier, None) for earlier, later in pairwise(greys)], 0)
    recent = cv2.GaussianBlur(recent, (0, 0), 4)
    offsets, frames = np.zeros_like(recent), []
    for age in range(1, count + 1):
        offsets = 0.8**age * recent + _pull(offsets, 0.8**age * recent)
        frames.append(_pull(context[-1], offsets))
    return np.stack(frames)


def rubber_sheet(image: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Each of `paths` `(T + 1, N, 2)` takes along a Gaussian neighbourhood of 5% of the long side."""
    sigma, frames = 0.05 * max(image.shape), []
    for now in paths[1:]:
        across, down = (
            np.exp(-(((np.arange(n)[:, None] - now[:, axis]) / sigma) ** 2) / 2)
            for axis, n in enumerate(image.shape[1::-1])
        )
        spread = [(down * values) @ across.T for values in (*(paths[0] - now).T, 1)]
        frames.append(_pull(image, np.dstack(spread[:2]) / (spread[2][..., None] + 0.05)))
    return np.stack(frames)


def _pull(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    positions = offsets + np.indices(image.shape[:2])[::-1].transpose(1, 2, 0)
    return cv2.remap(image, positions.astype(np.float32), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
