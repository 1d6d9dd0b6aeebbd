"""The renderer's one primitive: sample a layer and lay it over a frame.

It has two forms. OpenCV draws 8-bit frames on a CPU, several times faster than torch can. torch draws float frames on
any device, with gradients.
"""

import math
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
from cvf.render.sources import Method, prepare

# Larger frames are sampled bilinearly, several times faster. Up to the second size, 8-bit frames keep their detail even
# so, by sampling a picture that was doubled bicubically. Past it they lose up to a fifth of their edges.
_BICUBIC_PIXELS, _DOUBLED_PIXELS = 600_000, 1_000_000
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
    has_detail = layer.origin is not None  # paint is smooth
    area = frames.shape[-2] * frames.shape[-1]
    bicubic = has_detail and (_keeps_detail.get() or area <= _BICUBIC_PIXELS)
    if frames.dtype != torch.uint8:
        return _lay_over_floats(frames, layer, box, "bicubic" if bicubic else "bilinear")
    doubled = has_detail and layer.is_reused and area <= _DOUBLED_PIXELS
    _lay_over_bytes(frames, layer, box, "bicubic" if bicubic else "doubled" if doubled else "bilinear")
    return frames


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


def _lay_over_bytes(frames: Tensor, layer: Layer, box: Box, method: Method) -> None:
    targets, size = frames.movedim(1, -1).numpy()[:, *box.slices], box.size[::-1]
    is_placed, is_opaque = layer.matrix is not None or layer.flow is not None, layer.pixels.shape[1] == 3
    source = prepare(layer.pixels, method if is_placed else "bicubic")
    # OpenCV puts a pixel's centre at its index.
    matrix = layer.matrix_over(box)
    matrix = source.scale * np.c_[matrix[:, :2], matrix @ [box.left + 0.5, box.top + 0.5, 1] - 0.5]

    for index, target in enumerate(targets):
        picture = source.pictures[index % len(source.pictures)]
        if layer.flow is None:
            sampled = target if picture.shape[2] == 3 else None
            if is_placed:
                flags = source.interpolation | cv2.WARP_INVERSE_MAP
                sampled = cv2.warpAffine(picture, matrix, size, sampled, flags, source.border)
            else:
                sampled = cv2.resize(picture, size, sampled)
            _blend(sampled, target, is_opaque)
            continue
        places = _places(source.scale * layer.flow.numpy()[index % len(layer.flow)], matrix, box.size)
        for part in layer.parts or [box]:
            within = part.seen_from(box).slices
            sampled = target[within] if picture.shape[2] == 3 else None
            sampled = cv2.remap(picture, places[within], None, source.interpolation, sampled, source.border)
            _blend(sampled, target[within], is_opaque)


def _blend(sampled: np.ndarray, target: np.ndarray, is_opaque: bool) -> None:
    """Three channels were sampled straight into `target`, which leaves nothing to do."""
    if not is_opaque:
        shown = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(sampled, 3)), cv2.COLOR_GRAY2RGB)
        cv2.multiply(target, shown, target, 1 / 255)
        cv2.add(target, cv2.cvtColor(sampled, cv2.COLOR_RGBA2RGB, shown), target)
    elif sampled.shape[2] == 4:
        cv2.cvtColor(sampled, cv2.COLOR_RGBA2RGB, target)


def _places(flow: np.ndarray, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`(height, width, 2)`: the source of each pixel. It is worked out for the cells of `flow`, and enlarged."""
    cells = Box.whole(size).cell_centres(*flow.shape[1:]) - 0.5
    places = cv2.resize(cv2.add(cv2.merge(list(flow)), cv2.transform(cells, matrix)), size[::-1])
    # Enlarging holds the outer cells' values up to the edge, which is right for the flow but not for the matrix.
    for axis, lines in enumerate([places.swapaxes(0, 1), places]):
        first, last = cells[0, 0, axis], cells[-1, -1, axis]
        for start, stop, centre in ((0, math.ceil(first), first), (math.floor(last) + 1, len(lines), last)):
            steps = np.outer(np.arange(start, stop) - centre, matrix[:, axis]).astype(np.float32)
            lines[start:stop].view(np.complex64)[...] += steps.view(np.complex64)[:, None]  # (x, y) in one go
    return places
