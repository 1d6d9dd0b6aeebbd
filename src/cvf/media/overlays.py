"""Draw paths and flow for people to look at."""

import cv2
import numpy as np

_COLOURS = [(255, 64, 64), (64, 200, 255), (255, 210, 0), (90, 230, 110), (230, 110, 255)]


def draw_paths(frame: np.ndarray, paths: np.ndarray, now: int) -> np.ndarray:
    """A copy of the uint8 `frame` with `paths` `(T, N, 2)` and a dot where each is at time `now`."""
    frame, width = frame.copy(), max(1, round(min(frame.shape[:2]) / 200))
    for index, path in enumerate(paths.swapaxes(0, 1).clip(-1e5, 1e5).round().astype(np.int32, order="C")):
        for colour, extra in (((0, 0, 0), 1), (_COLOURS[index % len(_COLOURS)], 0)):
            cv2.polylines(frame, [path], False, colour, width + 2 * extra, cv2.LINE_AA)
            cv2.circle(frame, path[now].tolist(), 3 * width + extra, colour, -1, cv2.LINE_AA)
    return frame


def flow_to_rgb(flow: np.ndarray) -> np.ndarray:
    """Show flows `(T, H, W, 2)` as uint8 colours: hue is direction, and white is still."""
    length, angle = np.hypot(flow[..., 0], flow[..., 1]), np.arctan2(flow[..., 1], flow[..., 0])
    hsv = np.stack(
        [angle % (2 * np.pi) * (90 / np.pi), 255 * length / max(length.max(), 1), np.full_like(angle, 255)], -1
    )
    return np.stack([cv2.cvtColor(frame, cv2.COLOR_HSV2RGB) for frame in hsv.astype(np.uint8)])
