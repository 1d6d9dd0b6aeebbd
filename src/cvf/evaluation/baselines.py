"""What can be done without learning. Frames are uint8 `(T, H, W, 3)`."""

from itertools import pairwise

import cv2
import numpy as np

from cvf.media import resize

_DAMPING = 0.8
_FLOW_BLUR = 4  # pixels
_FLOW_PIXELS = 1280 * 720  # the motion of a larger frame is followed at this size, which is many times faster


def copy_last(frame: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(frame, (count, *frame.shape))


def damped_flow(context: np.ndarray, count: int) -> np.ndarray:
    """Carry on the smoothed optical flow of the last two steps, 20% slower each frame."""
    height, width = context.shape[1:3]
    scale = min(1.0, (_FLOW_PIXELS / (height * width)) ** 0.5)
    size = (round(height * scale), round(width * scale))
    greys = [resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size) for frame in context[-3:]]
    if len(greys) < 2 or min(greys[0].shape) < 32:  # too little for optical flow
        return copy_last(context[-1], count)
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flows = [estimator.calc(later, earlier, None) for earlier, later in pairwise(greys)]
    recent = cv2.GaussianBlur(sum(flows[1:], flows[0]) / len(flows), (0, 0), _FLOW_BLUR)
    recent = np.stack(cv2.split(recent))  # planes of x and y, which OpenCV warps twice as fast as pairs
    grid, frames = _grid(greys[0]), np.empty((count, *context.shape[1:]), np.uint8)
    offsets: np.ndarray | None = None
    for index in range(count):
        velocity = _DAMPING ** (index + 1) * recent
        if offsets is not None:
            positions = grid + velocity
            for plane, offset in zip(velocity, offsets):
                plane += _pull(offset, positions)
        offsets = velocity
        field = cv2.resize(cv2.merge(list(offsets / scale)), (width, height))
        flags = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
        cv2.remap(context[-1], field, None, flags, frames[index], cv2.BORDER_REPLICATE)
    return frames


def rubber_sheet(image: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Each of `paths` `(T + 1, N, 2)` takes along a Gaussian neighbourhood of 5% of the long side."""
    sigma, grid, frames = 0.05 * max(image.shape), _grid(image), []
    for now in paths[1:]:
        across, down = (
            np.exp(-(((np.arange(n)[:, None] - now[:, axis]) / sigma) ** 2) / 2)
            for axis, n in enumerate(image.shape[1::-1])
        )
        spread = [(down * values) @ across.T for values in (*(paths[0] - now).T, 1)]
        frames.append(_pull(image, grid + np.stack(spread[:2]) / (spread[2] + 0.05)))
    return np.stack(frames)


def _grid(image: np.ndarray) -> np.ndarray:
    """Each pixel's own x and y, `(2, H, W)`."""
    height, width = image.shape[:2]
    return np.indices((height, width), np.float32)[::-1]


def _pull(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    x, y = positions.astype(np.float32, copy=False)
    return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
