"""Work out what an array or tensor holds, or say why that cannot be known."""

import numpy as np
import torch
from torch import Tensor

from cvf.media.limits import check_frame_size

_CHANNELS = (1, 3, 4)
_TOLERANCE = 1e-3  # rounding in the caller's own resizing or arithmetic


def as_videos(array: np.ndarray | Tensor, *, stills: bool = False) -> np.ndarray | Tensor:
    """A view `(B, T, H, W, C)`. NumPy arrays have their channels last and tensors before the height.

    With `stills`, a leading axis on an image is a batch; otherwise it is time.
    """
    is_tensor, shape = isinstance(array, Tensor), tuple(array.shape)
    expected = "a tensor must be (T, C, H, W)" if is_tensor else "a NumPy array must be (T, H, W, C)"
    if not 2 <= len(shape) <= 5 or 0 in shape:
        raise ValueError(f"cannot read frames from shape {shape}: {expected}")
    if len(shape) == 2:
        array = array[..., None]
    elif shape[-3 if is_tensor else -1] in _CHANNELS:
        array = array.movedim(-3, -1) if isinstance(array, Tensor) else array
    elif (other := shape[-1 if is_tensor else -3]) in _CHANNELS and not (len(shape) == 3 and other == 1):
        raise ValueError(
            f"the axis order of shape {shape} is ambiguous: {expected}, with 1, 3 or 4 channels. "
            "Move the channel axis there, or add one if the frames are grey"
        )
    elif len(shape) == 5 or (len(shape) == 4 and (shape[0] in _CHANNELS[1:] or shape[-1] < 5)):
        raise ValueError(f"cannot find the channels in shape {shape}: {expected}, with 1, 3 or 4 channels")
    else:
        array = array[..., None]
    check_frame_size(*array.shape[-3:-1])
    if array.ndim == 4 and stills:
        return array[:, None]
    return array[(None,) * (5 - array.ndim)]


def array_to_rgb(frames: np.ndarray | Tensor) -> np.ndarray:
    """Frames `(T, H, W, C)` of integers in 0-255 or floats in 0-1, as uint8 RGB. Transparent parts show white."""
    if isinstance(frames, Tensor):
        frames = frames.detach().to("cpu", torch.float32 if frames.is_floating_point() else None).numpy()
    if frames.dtype.kind not in "uif":
        raise ValueError(f"frames must hold integers or floats, got {frames.dtype}")
    if frames.dtype != np.uint8:
        low, high = frames.min(), frames.max()
        if frames.dtype.kind != "f":
            if low < 0 or high > 255:
                raise ValueError(f"integer frames must lie in 0-255, got {low} to {high}")
        elif not np.isfinite([low, high]).all():
            raise ValueError("frames hold NaN or infinite values")
        elif low < -_TOLERANCE or high > 1 + _TOLERANCE:
            advice = "map [-1, 1] with (x + 1) / 2" if low < -_TOLERANCE else "divide 0-255 values by 255"
            raise ValueError(f"float frames must lie in 0-1, got {low:.3g} to {high:.3g}: {advice}")
        else:
            frames = np.rint(frames.astype(np.float32) * 255)
        frames = frames.astype(np.uint8)
    if frames.shape[-1] == 4:
        frames = (255.5 - (255 - frames[..., :3]) * (frames[..., 3:] / np.float32(255))).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(frames, (*frames.shape[:-1], 3)))
