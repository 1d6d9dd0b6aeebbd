"""Dense optical flow. Frames are uint8 RGB arrays `(H, W, 3)`."""

import math

import cv2
import numpy as np

FLOW_STRIDE = 4


def working_size(height: int, width: int, pixels: int, multiple: int = 32) -> tuple[int, int]:
    """The size with about `pixels` pixels and the frame's shape (at most 6:1), with sides that `multiple` divides."""
    ratio = min(max(height / width, 1 / 6), 6)
    rows, columns = (max(1, round(math.sqrt(pixels * r) / multiple)) for r in (ratio, 1 / ratio))
    return rows * multiple, columns * multiple


def optical_flow(frame: np.ndarray, other: np.ndarray, rough: bool = False) -> np.ndarray:
    """Where each pixel of `frame` is in `other`: `(2, H/4, W/4)` offsets `(dx, dy)` in pixels of the frames.

    A `rough` flow takes half the time. It serves where the pixels get to correct it, as in a prediction.
    """
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)  # stateful, so never shared between threads
    dis.setFinestScale(0)
    dis.setPatchStride(6)
    dis.setGradientDescentIterations(8)
    dis.setVariationalRefinementIterations(0 if rough else 2)
    dis.setVariationalRefinementAlpha(12)
    flow = dis.calc(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.cvtColor(other, cv2.COLOR_RGB2GRAY), None)
    size = (frame.shape[1] // FLOW_STRIDE, frame.shape[0] // FLOW_STRIDE)
    return cv2.resize(flow, size, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
