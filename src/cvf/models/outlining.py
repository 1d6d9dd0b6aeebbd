"""What both ways of finding an outline need. An outline is a map of logits, positive inside."""

import cv2
import numpy as np
from torch import Tensor

from cvf.scene.posing import far_apart
from cvf.scene.similarity import to_complex

_DEEP = 0.4  # of a region's greatest depth


def stability(logits: Tensor) -> Tensor:
    """The share of each outline that survives when its threshold rises from -1 to 1. Vague ones score low."""
    return (logits > 1).sum((-2, -1)) / (logits > -1).sum((-2, -1)).clamp(min=1)


def region_at(mask: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The connected part of the bool `mask` that holds `point` `(x, y)`, as uint8. It may be empty."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1]
    column, row = point.astype(int).clip(0, np.array(mask.shape[::-1]) - 1)
    return ((labels == labels[row, column]) & mask).view(np.uint8)


def spread_over(region: np.ndarray, point: np.ndarray, count: int) -> np.ndarray:
    """`point`, and up to `count` others that lie deep in `region` and far from one another."""
    depth = cv2.distanceTransform(np.pad(region, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    points = np.vstack([point, np.argwhere(depth > _DEEP * depth.max())[:, ::-1] + 0.5])
    return points[far_apart(to_complex(points), 1 + count)]
