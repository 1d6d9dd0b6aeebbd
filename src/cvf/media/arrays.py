"""Work out what an array or tensor holds, or say why that cannot be known."""

import logging
from typing import overload

import numpy as np
import torch
from torch import Tensor

from cvf.media.colour import over_white
from cvf.media.limits import check_frame_size

logger = logging.getLogger(__name__)

Array = np.ndarray | Tensor

NO_PHYSICAL_VALUES = "Fields of physical values, such as radar or weather, are not supported"
_CHANNELS = (1, 3, 4)
_TOLERANCE = 1e-3  # rounding in the caller's own resizing or arithmetic
_FEWEST_COLUMNS = 16  # a last axis below this, and under half of the one before it, holds channels and not pixels
_SAMPLED_ITEMS, _SAMPLED_SIDE = 20, 32  # how much of an array is looked at to find its time axis
_FARTHEST = 8  # frames apart that are compared
_CLOSER = 0.85  # neighbours in time differ by less than this share of what distant frames do, even fast digits
_FAR_CLOSER = 0.6  # unrelated videos that lie side by side do not get this close by chance


@overload
def as_videos(array: np.ndarray, *, stills: bool = False) -> np.ndarray: ...
@overload
def as_videos(array: Tensor, *, stills: bool = False) -> Tensor: ...
def as_videos(array: Array, *, stills: bool = False) -> Array:
    """A view `(B, T, H, W, C)`. NumPy arrays have their channels last and tensors before the height.

    NumPy arrays may also be OpenSTL's `(N, T, C, H, W)`, or have time first as Moving MNIST's `(T, N, H, W)` does.
    With `stills`, a leading axis on an image is a batch; otherwise it is time.
    """
    shape = tuple(array.shape)
    frames = _channels_last(array)
    check_frame_size(*frames.shape[-3:-1])
    if frames.ndim == 4 and stills:
        return frames[:, None]
    videos = frames[(None,) * (5 - frames.ndim)]
    if not _has_time_first(videos):
        return videos
    if isinstance(videos, Tensor):
        raise ValueError(
            f"in the tensor of shape {shape}, time seems to run along the first axis and not the second. If the "
            f"second holds videos, pass transpose(0, 1); a list of videos is taken as it is. {NO_PHYSICAL_VALUES}"
        )
    logger.info("Reading shape %s as (frames, videos, ...), since its frames follow one another that way.", shape)
    return videos.swapaxes(0, 1)


def array_to_rgb(frames: Array) -> np.ndarray:
    """Frames `(T, H, W, C)` of integers in 0-255 or floats in 0-1, as uint8 RGB. Transparent parts show white."""
    frames = _to_numpy(frames)
    if frames.dtype.kind not in "uif":
        raise ValueError(f"frames must hold integers or floats, got {frames.dtype}")
    if frames.dtype != np.uint8:
        _check_range(frames)
        frames = (np.rint(frames.astype(np.float32) * 255) if frames.dtype.kind == "f" else frames).astype(np.uint8)
    if frames.shape[-1] == 4:
        frames = over_white(frames)
    return np.ascontiguousarray(np.broadcast_to(frames, (*frames.shape[:-1], 3)))


def _to_numpy(array: Array) -> np.ndarray:
    if isinstance(array, Tensor):
        return array.detach().to("cpu", torch.float32 if array.is_floating_point() else None).numpy()
    return array


def _check_range(frames: np.ndarray) -> None:
    low, high = frames.min(), frames.max()
    if frames.dtype.kind != "f":
        if low < 0 or high > 255:
            raise ValueError(f"integer frames must lie in 0-255, got {low} to {high}. {NO_PHYSICAL_VALUES}")
    elif not np.isfinite([low, high]).all():
        raise ValueError(f"frames hold NaN or infinite values. {NO_PHYSICAL_VALUES}")
    elif low < -_TOLERANCE or high > 1 + _TOLERANCE:
        advice = "map [-1, 1] with (x + 1) / 2" if low < -_TOLERANCE else "divide 0-255 values by 255"
        raise ValueError(f"float frames must lie in 0-1, got {low:.3g} to {high:.3g}: {advice}. {NO_PHYSICAL_VALUES}")


def _channels_last(array: Array) -> Array:
    is_tensor, shape = isinstance(array, Tensor), tuple(array.shape)
    expected = "a tensor must be (T, C, H, W)" if is_tensor else "a NumPy array must be (T, H, W, C)"
    if not 2 <= len(shape) <= 5 or 0 in shape:
        raise ValueError(f"cannot read frames from shape {shape}: {expected}")
    if len(shape) == 2:
        return array[..., None]
    expected += ", with 1, 3 or 4 channels"
    channels, other_place = (shape[-3], shape[-1]) if is_tensor else (shape[-1], shape[-3])
    if channels in _CHANNELS:
        return _planes_last(array) if is_tensor else array
    if _last_axis_is_channels(shape) and shape[-1] not in _CHANNELS:
        raise ValueError(f"shape {shape} seems to have {shape[-1]} channels: {expected}. {NO_PHYSICAL_VALUES}")
    if not is_tensor and _is_openstl(shape):
        return _planes_last(array)
    if other_place in _CHANNELS and not (len(shape) == 3 and other_place == 1):
        raise ValueError(
            f"the axis order of shape {shape} is ambiguous: {expected}. "
            "Move the channel axis there, or add one if the frames are grey"
        )
    # With four axes and no channels, these would be a batch of grey videos; but they are likelier (C, T, H, W),
    # or (T, 2, H, W) such as a flow.
    if len(shape) == 5 or (len(shape) == 4 and (shape[0] in (3, 4) or shape[1] == 2)):
        raise ValueError(
            f"cannot find the channels in shape {shape}: {expected}. Move the channel axis there, or add one if "
            f"these are grey videos. {NO_PHYSICAL_VALUES}"
        )
    return array[..., None]


def _planes_last(array: Array) -> Array:
    return array.swapaxes(-3, -2).swapaxes(-2, -1)


def _last_axis_is_channels(shape: tuple[int, ...]) -> bool:
    return shape[-1] < _FEWEST_COLUMNS and 2 * shape[-1] < shape[-2]


def _is_openstl(shape: tuple[int, ...]) -> bool:
    """Whether this is `(N, T, C, H, W)` and cannot be `(N, C, T, H, W)`, or is one grey video `(T, 1, H, W)`."""
    if len(shape) == 4:
        return shape[1] == 1 and shape[0] not in (3, 4)
    return len(shape) == 5 and shape[2] in (1, 3) and shape[1] not in _CHANNELS


def _has_time_first(videos: Array) -> bool:
    """Whether frames follow one another along the first axis of `(B, T, H, W, C)`, and not along the second."""
    if min(videos.shape[:2]) < 3:
        return False
    stride = max(1, max(videos.shape[2:4]) // _SAMPLED_SIDE)
    sample = _to_numpy(videos[:_SAMPLED_ITEMS, :_SAMPLED_ITEMS, ::stride, ::stride]).astype(np.float32)

    def difference(axis: int, lag: int) -> float:
        along = sample.swapaxes(0, axis)
        with np.errstate(all="ignore"):  # values that are not finite are refused later
            return float(np.square(along[lag:] - along[:-lag]).mean())

    def near_over_far(axis: int) -> float:
        far = np.mean([difference(axis, lag) for lag in range(2, min(sample.shape[axis], _FARTHEST))])
        return difference(axis, 1) / float(far) if far else 1

    first_is_time = near_over_far(0) < _CLOSER and difference(0, 1) < _CLOSER * difference(1, 1)
    return first_is_time and near_over_far(1) > _FAR_CLOSER
