"""From layers to frames."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cvf.render.layer import Box, Layer
from cvf.render.sampling import lay_over


def as_pixels(pictures: np.ndarray, device: torch.device) -> Tensor:
    """uint8 `pictures` `(B, H, W, C)` as a layer's pixels, in the form that `device` draws fastest."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a read-only array is only ever read
        pixels = torch.from_numpy(np.ascontiguousarray(pictures)).movedim(-1, 1)
    return pixels if device.type == "cpu" else pixels.to(device) / 255


def render(layers: Sequence[Layer], size: tuple[int, int]) -> Tensor:
    """Frames `(B, 3, height, width)` of `layers`, back to front. The first is opaque and covers the frame.

    They are uint8 if its pixels are, and otherwise floats that are not yet clamped.
    """
    back = layers[0]
    batch = len(back.pixels if back.flow is None else back.flow)
    return draw(back.pixels.new_empty(batch, *size, 3).movedim(-1, 1), layers)


def draw(frames: Tensor, layers: Sequence[Layer]) -> Tensor:
    """Lay `layers` over rendered `frames`, which this uses up. A layer with a batch of one goes on every frame."""
    for layer in layers:
        box = layer.box or Box.whole(frames.shape[-2:])
        if min(box.size):
            frames = lay_over(frames, layer, box)
    return frames
