"""Hao et al.'s view of a frame (their section 3.3): `O = M O_f + (1 - M) O_h`.

`O_f` is the photo warped along a flow, `O_h` is hallucinated, and the mask `M` chooses between them. That is a stack of
two layers, and any stack of layers can be put in that form.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from cvf.render.compositing import draw, render
from cvf.render.layer import Box, Layer, every_nth_pixel
from cvf.render.sampling import positions

_LEAST_PAINT = 0.01  # a smaller share of a pixel is rounding, and says nothing of the paint's colour


class WarpAndPaint(NamedTuple):
    """A network's answer for some frames, at any resolution."""

    flow: Tensor  # (B, 2, h, w): from the new frame back to the photo, as shares of its width and height
    hallucination: Tensor  # (B, 3, h, w)
    mask: Tensor  # (B, 1, h, w): 1 keeps the warped pixel, 0 the hallucinated one

    def by_frame(self, count: int) -> list["WarpAndPaint"]:
        """Split a batch that holds `count` frames of the first video, then of the second, and so on."""
        return [WarpAndPaint(*(part[index::count] for part in self)) for index in range(count)]

    def layers(self, photo: Tensor, step: int = 1) -> list[Layer]:
        """The warped `photo` `(B, 3, H, W)` and the paint over it, for a frame of every `step`-th pixel each way."""
        height, width = photo.shape[-2:]
        flow = self.flow * self.flow.new_tensor([width, height]).view(2, 1, 1)
        alpha = 1 - self.mask
        paint = torch.cat([alpha * self.hallucination, alpha], 1)
        return [Layer(photo, every_nth_pixel(step), flow), Layer(paint, origin=None)]


class HaoMaps(NamedTuple):
    """Floats at the frame's size, with `frame = mask * warped + (1 - mask) * hallucination`."""

    flow: Tensor  # (1, 2, H, W): from each pixel to its source in the photo, in pixels
    warped: Tensor
    hallucination: Tensor
    mask: Tensor


def hao_maps(layers: Sequence[Layer], photo: Tensor, frame: Tensor) -> HaoMaps:
    """The four maps of a float `frame` `(1, 3, H, W)` that was rendered from `layers`, which were cut from `photo`."""
    size, black = (frame.shape[2], frame.shape[3]), torch.zeros_like(frame)
    centres = positions(Layer(frame), Box.whole(size))
    flow, mask = torch.zeros_like(centres), torch.zeros_like(frame[:, :1])
    for layer in layers:
        box = layer.box or Box.whole(size)
        alpha = layer.pixels[:, 3:] if layer.pixels.shape[1] == 4 else None
        opacity = draw(black.clone(), [replace(layer, pixels=_white(alpha, layer.pixels))])[:, :1].clamp(0, 1)
        mask = mask * (1 - opacity)
        if layer.origin is None or not min(box.size):
            continue
        # One flow can follow only the layer that a pixel mostly shows.
        shown, source = opacity > 0.5, torch.zeros_like(centres)
        source[..., *box.slices] = positions(layer, box) + centres.new_tensor(layer.origin).view(2, 1, 1)
        real = draw(black.clone(), [replace(layer, pixels=_white(layer.real, layer.pixels))])[:, :1] > 1 - _LEAST_PAINT
        flow, mask = torch.where(shown, source - centres, flow), torch.where(shown, opacity * real, mask)

    warped = render([Layer(photo / 255 if photo.dtype == torch.uint8 else photo, flow=flow)], size).clamp(0, 1)
    paint = (frame - mask * warped) / (1 - mask).clamp(min=_LEAST_PAINT)
    backdrop = draw(black, layers[:1])
    return HaoMaps(flow, warped, torch.where(mask < 1 - _LEAST_PAINT, paint, backdrop).clamp(0, 1), mask)


def _white(level: Tensor | None, like: Tensor) -> Tensor:
    """A grey picture of `level` `(1, 1, h, w)`, or a white one of the size of `like`."""
    return (torch.ones_like(like[:, :1], dtype=torch.float32) if level is None else level).expand(-1, 3, -1, -1)
