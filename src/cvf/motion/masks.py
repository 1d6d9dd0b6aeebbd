"""Small operations on bool masks `(h, w)`."""

import cv2
import numpy as np


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """`mask`, wider by `pixels`, or narrower if that is negative. The frame's edge wears nothing away."""
    shape = cv2.MORPH_ELLIPSE if 1 < abs(pixels) < 5 else cv2.MORPH_RECT  # a large square is far faster
    kernel = cv2.getStructuringElement(shape, (2 * abs(pixels) + 1,) * 2)
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask.view(np.uint8), kernel).view(bool)


def closed(mask: np.ndarray, pixels: int) -> np.ndarray:
    """`mask` with its cracks of up to twice `pixels` filled."""
    return grown(grown(mask, pixels), -pixels)


def without_holes(mask: np.ndarray) -> np.ndarray:
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)


def pieces(mask: np.ndarray, least: int, most: int) -> list[np.ndarray]:
    """The `most` largest connected pieces of `mask` that have at least `least` pixels, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return [labels == index + 1 for index in np.argsort(-areas, kind="stable")[:most] if areas[index] >= least]


def region_around(mask: np.ndarray, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold `mask` and a `margin`, inside the frame."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows = slice(max(top - margin, 0), min(top + height + margin, mask.shape[0]))
    return rows, slice(max(left - margin, 0), min(left + width + margin, mask.shape[1]))


def shares(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """float32 at `size` `(height, width)`: how much of each new pixel `mask` covers."""
    method = cv2.INTER_AREA if size[0] <= mask.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), size[::-1], interpolation=method) / np.float32(255)


def moved(mask: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Where `mask` lies once `matrix` `(2, 3)` has moved it. What the frame cuts off goes on past the edge."""
    size = mask.shape[::-1]
    return cv2.warpAffine(mask.view(np.uint8), matrix, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE).view(bool)
