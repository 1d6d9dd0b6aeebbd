"""The one layout used inside: float32 `(..., 3, H, W)` in [0, 1]."""

import cv2
import numpy as np
import torch
from torch import Tensor


def to_tensor(frames: np.ndarray | Tensor, device: torch.device | None = None) -> Tensor:
    """Convert uint8 `(..., H, W, 3)`."""
    if isinstance(frames, np.ndarray):  # NumPy reorders bytes three times faster than torch
        return torch.from_numpy(np.moveaxis(frames, -1, -3).copy()).to(device).float().div_(255)
    return frames.movedim(-1, -3).contiguous().float().div_(255)


def to_uint8(frames: Tensor) -> np.ndarray:
    """Convert frames in [0, 1] back to uint8 `(..., H, W, 3)`."""
    if frames.device.type != "cpu":  # bytes are a quarter as much to fetch
        return frames.float().mul(255).round_().clamp_(0, 255).byte().movedim(-3, -1).contiguous().numpy(force=True)
    planes = frames.detach().float().numpy().reshape(-1, *frames.shape[-3:])
    result = np.empty((len(planes), *frames.shape[-2:], 3), np.uint8)
    for frame, target in zip(planes, result):
        cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in frame], target)
    return result.reshape(*frames.shape[:-3], *result.shape[1:])
