"""Warp and paint (Hao et al., sections 3.2 and 3.3): the decoder of both default models."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cvf.models.layers import Block, Conv, Head
from cvf.motion import cell_centres, fill, splat, upsample

_BICUBIC_PIXELS = 600_000  # larger frames have no detail at the scale where bilinear sampling is softer
_BAND_PIXELS = 250_000
_THIN_PAINT = 0.3


class Canvas(NamedTuple):
    """The frame that pixels are taken from, at its own size."""

    image: Tensor  # (B, 3, H, W)
    grid: Tensor  # (B, 2, H, W): the places to draw, from -1 to 1

    @classmethod
    def of(cls, image: Tensor) -> "Canvas":
        height, width = image.shape[-2:]
        grid = cell_centres(image, 2).div_(image.new_tensor([width, height]).view(2, 1, 1)).sub_(1)
        return cls(image, grid.expand(len(image), -1, -1, -1))


class Layers(NamedTuple):
    """A frame before it meets the canvas. Any resolution will do."""

    flow: Tensor  # (B, 2, h, w): from the new frame back to the canvas, in halves of the frame's width and height
    hallucination: Tensor  # (B, 3, h, w)
    mask: Tensor  # (B, 1, h, w): 1 keeps the warped pixel, 0 the hallucinated one

    def by_frame(self, count: int) -> Iterator["Layers"]:
        """Split a batch that holds `count` frames of the first video, then of the second, and so on."""
        return (Layers(*(part[index::count] for part in self)) for index in range(count))


def warp(canvas: Canvas, flow: Tensor) -> Tensor:
    """`O_f`: the canvas sampled once along `flow`. Several flows for each image follow one another in the batch."""
    image, (height, width) = canvas.image, canvas.grid.shape[-2:]
    grid = upsample(flow, (height, width)).add_(canvas.grid[:1]).permute(0, 2, 3, 1)
    options = {"mode": "bicubic" if image[0, 0].numel() <= _BICUBIC_PIXELS else "bilinear", "padding_mode": "border"}
    if len(grid) == 1 and height % 2 == 0:  # the CPU kernel shares out batch items only, so make two of them
        halves = F.grid_sample(
            image.expand(2, -1, -1, -1), grid[0].unflatten(0, (2, -1)), align_corners=False, **options
        )
        return halves.transpose(0, 1).reshape(1, 3, height, width)
    if len(image) > 1 and len(grid) > len(image):
        image = image.repeat_interleave(len(grid) // len(image), 0)
    return F.grid_sample(image.expand(len(grid), -1, -1, -1), grid, align_corners=False, **options)


def blend(canvas: Canvas, layers: Layers) -> Tensor:
    """`O = M O_f + (1 - M) O_h`, at the canvas's size and not yet clamped."""
    (height, width), paint = canvas.grid.shape[-2:], (1 - layers.mask) * layers.hallucination

    def draw(part: Canvas, flow: Tensor, paint: Tensor, mask: Tensor) -> Tensor:
        size = part.grid.shape[-2:]
        return upsample(paint, size).addcmul_(upsample(mask, size), warp(part, flow))

    if height * width <= 4 * _BAND_PIXELS:
        return draw(canvas, layers.flow, paint, layers.mask)
    # A large frame is drawn in bands, whose intermediate maps stay in the processor's cache.
    tall = [upsample(part, (height, part.shape[-1])) for part in (layers.flow, paint, layers.mask)]
    frame, rows = paint.new_empty(len(paint), 3, height, width), 2 * max(1, _BAND_PIXELS // width // 2)
    for band, grid, *maps in zip(*(whole.split(rows, 2) for whole in (frame, canvas.grid, *tall))):
        band.copy_(draw(canvas._replace(grid=grid), *maps))
    return frame


def to_halves(flow: Tensor, stride: int) -> Tensor:
    """Convert a flow in pixels to the units of `Layers.flow`."""
    height, width = flow.shape[-2:]
    return torch.stack([flow[:, 0] * (2 / (width * stride)), flow[:, 1] * (2 / (height * stride))], 1)


class Painter(nn.Module):
    """Moves a small copy of the picture forward, sees what that uncovers, and paints it in."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.stem = Conv(12, width, 4, 2)
        self.body = Block(width)
        self.head = Head(width, 6, upscale=2)

    def forward(self, thumbnail: Tensor, displacement: Tensor, depth: Tensor, doubt: Tensor, dragged: bool) -> Layers:
        """All at one stride: the picture, how far each cell has gone, its nearness, and how unsure the move is.

        Behind a `dragged` object, holes are painted over completely, since the warp would show its ghost there.
        """
        moved = splat(torch.cat([-displacement, thumbnail, doubt], 1), displacement, depth, self.stride)
        hole = _dilate(1 - _dilate(moved.coverage))  # the cracks in a stretched surface are no holes
        rim = _dilate(hole)
        # What an object uncovers is background, and the object's rim is no guide to it.
        priority = (-moved.depth).exp() * (1.001 - rim)
        flow, colour, doubt = fill(moved.values, moved.coverage, priority).split([2, 3, 1], 1)
        inputs = [(flow.detach() / 4).asinh(), 4 * colour.detach() - 2, 4 * (colour.detach() - thumbnail)]
        inputs += [2 * hole, rim, doubt.detach().log1p(), moved.depth / 2]
        shift, tint, logit = self.head(F.silu(self.body(self.stem(torch.cat(inputs, 1))))).split([2, 3, 1], 1)

        # Nothing is painted where nothing moves, so a still scene comes out exactly as it went in. Away from holes
        # paint is thin and close to the picture's colour: left free, training blurs whatever is hard to predict.
        active = (2 * flow.detach().abs().sum(1, keepdim=True) + 4 * rim).tanh()
        mask = 1 - active * rim.clamp(min=_THIN_PAINT) * (logit + 4 * hole - 1).sigmoid()
        mask = mask * (1 - hole) if dragged else mask
        return Layers(to_halves(flow + active * shift, self.stride), colour + (0.08 + 0.3 * rim) * tint.tanh(), mask)


def _dilate(mask: Tensor) -> Tensor:
    """A 3x3 maximum, several times faster on a CPU than pooling."""
    padded = F.pad(mask, (1, 1, 1, 1))
    rows = padded[..., 1:-1].maximum(padded[..., 2:]).maximum(padded[..., :-2])
    return rows[..., 1:-1, :].maximum(rows[..., 2:, :]).maximum(rows[..., :-2, :])
