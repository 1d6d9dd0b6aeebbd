"""The one layout used inside: float32 `(..., 3, H, W)` in [0, 1]."""

import numpy as np
import torch
from torch import Tensor


def to_tensor(frames: np.ndarray | Tensor, device: torch.device | None = None) -> Tensor:
    """Convert uint8 `(..., H, W, 3)`."""
    pixels = torch.tensor(frames, device=device) if isinstance(frames, np.ndarray) else frames
    return pixels.movedim(-1, -3).contiguous().float().div_(255)


def to_uint8(frames: Tensor) -> np.ndarray:
    """Convert back to uint8 `(..., H, W, 3)`."""
    return frames.mul(255).add_(0.5).clamp_(0, 255).byte().movedim(-3, -1).contiguous().cpu().numpy()
