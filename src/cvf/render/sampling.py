"""The renderer's one primitive: sample a layer and lay it over a frame.

It has two forms. OpenCV draws 8-bit frames on a CPU, several times faster than torch can. torch draws float frames on
any device, with gradients.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.motion import upsample
from cvf.render.layer import Box, Layer

_BICUBIC_PIXELS = (
    600_000  # larger frames are sampled bilinearly, in half the time, and lose up to a fifth of their edges
)
_keeps_detail = ContextVar("keeps_detail", default=False)


@contextmanager
def keeping_detail() -> Iterator[None]:
    """Sample frames of any size bicubically, as those need that are shown next to real ones."""
    token = _keeps_detail.set(True)
    try:
        yield
    finally:
        _keeps_detail.reset(token)


def lay_over(frames: Tensor, layer: Layer, box: Box) -> Tensor:
    """Draw `layer` inside `box` on `frames` `(B, 3, H, W)`, and return them. 8-bit frames are changed in place."""
    is_paint = layer.origin is None  # smooth, so there is no detail to keep
    bicubic = not is_paint and (_keeps_detail.get() or frames.shape[-2] * frames.shape[-1] <= _BICUBIC_PIXELS)
    if frames.dtype == torch.uint8:
        _lay_over_bytes(frames, layer, box, cv2.INTER_CUBIC if bicubic else cv2.INTER_LINEAR)
        return frames
    return _lay_over_floats(frames, layer, box, "bicubic" if bicubic else "bilinear")


def positions(layer: Layer, box: Box) -> Tensor:
    """Where each pixel of `box` lies in the layer's picture: `(B, 2, height, width)`."""
    places = layer.matrix_positions(box, *box.size)
    return places if layer.flow is None else upsample(layer.flow, box.size) + places


def _lay_over_floats(frames: Tensor, layer: Layer, box: Box, mode: str) -> Tensor:
    pixels = layer.pixels / 255 if layer.pixels.dtype == torch.uint8 else layer.pixels
    height, width = pixels.shape[-2:]
    if layer.matrix is None and layer.flow is None:
        sampled = pixels if (height, width) == box.size else upsample(pixels, box.size)
    else:
        grid = positions(layer, box).movedim(1, -1) * pixels.new_tensor([2 / width, 2 / height]) - 1
        pixels, grid = (part.expand(len(frames), -1, -1, -1) for part in (pixels, grid))
        sampled = F.grid_sample(pixels, grid, mode, padding_mode="border", align_corners=False)
    if sampled.shape[1] == 4:
        sampled = torch.addcmul(sampled[:, :3], 1 - sampled[:, 3:], frames[..., *box.slices])
    if sampled.shape == frames.shape and sampled is not layer.pixels:
        return sampled
    frames = frames.clone() if sampled.requires_grad else frames
    frames[..., *box.slices] = sampled
    return frames


def _lay_over_bytes(frames: Tensor, layer: Layer, box: Box, interpolation: int) -> None:
    pixels = layer.pixels if layer.pixels.dtype == torch.uint8 else layer.pixels.mul(255).round_().clamp_(0, 255).byte()
    pictures, targets = pixels.movedim(1, -1).contiguous().numpy(), frames.movedim(1, -1).numpy()[:, *box.slices]
    matrix, offsets = layer.matrix_over(box), None
    if layer.flow is not None:
        # OpenCV adds each pixel's own index to the offsets, which saves a pass over the frame.
        cells = layer.flow.shape[-2:]
        offsets = (layer.flow + layer.matrix_positions(box, *cells)).movedim(1, -1).numpy()
        offsets = np.ascontiguousarray(offsets - Box.whole(box.size).cell_centres(*cells))

    for index, target in enumerate(targets):
        picture, size = pictures[index % len(pictures)], box.size[::-1]
        sampled = target if picture.shape[2] == 3 else np.empty((*box.size, 4), np.uint8)
        if offsets is not None:
            field = cv2.resize(offsets[index % len(offsets)], size)
            cv2.remap(picture, field, None, interpolation | cv2.WARP_RELATIVE_MAP, sampled, cv2.BORDER_REPLICATE)
        elif layer.matrix is None:
            cv2.resize(picture, size, sampled)
        else:  # OpenCV puts a pixel's centre at its index
            on_indices = np.c_[matrix[:, :2], matrix @ [box.left + 0.5, box.top + 0.5, 1] - 0.5]
            flags = interpolation | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(picture, on_indices, size, sampled, flags, cv2.BORDER_REPLICATE)
        if sampled is not target:
            shown = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(sampled, 3)), cv2.COLOR_GRAY2RGB)
            cv2.multiply(target, shown, target, 1 / 255)
            cv2.add(target, cv2.cvtColor(sampled, cv2.COLOR_RGBA2RGB, shown), target)
