"""Building blocks shared by the small networks."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cvf.motion import upsample


class Conv(nn.Conv2d):
    """A convolution that keeps the size (or divides it by `stride`) and takes input of any type and layout."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, (kernel - 1) // 2)

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(x.device.type):
            x = x.to(self.weight.dtype)
        return super().forward(x.contiguous(memory_format=torch.channels_last))


class Head(Conv):
    """An output layer. It starts at zero and answers in float32, which geometry needs."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, upscale: int = 1) -> None:
        super().__init__(inputs, outputs * upscale**2, kernel)
        self.upscale = upscale
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x).float().contiguous()
        return F.pixel_shuffle(x, self.upscale) if self.upscale > 1 else x


class Block(nn.Module):
    """A residual block. With `pooled`, each cell also hears the mean of the whole frame."""

    def __init__(self, width: int, pooled: bool = False) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width), Conv(width, width)
        self.whole = Conv(width, width, 1) if pooled else None

    def forward(self, x: Tensor) -> Tensor:
        x_active = F.silu(x)
        hidden = self.first(x_active)
        if self.whole is not None:
            hidden = hidden + self.whole(x_active.mean((2, 3), keepdim=True))
        return x + self.second(F.silu(hidden))


class UNet(nn.Module):
    """Levels of `widths`, each half the size of the one before. Returns the decoder's output at every level."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.encoders = nn.ModuleList(Block(width, pooled=level > 0) for level, width in enumerate(widths))
        self.downs = nn.ModuleList(Conv(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.ups = nn.ModuleList(Conv(coarse, fine, 1) for fine, coarse in pairs)
        self.decoders = nn.ModuleList(Block(width, pooled=True) for width in widths[:-1])

    def forward(self, x: Tensor, at_half: Tensor | float = 0.0) -> list[Tensor]:
        """`at_half` is added on the second level."""
        levels = [self.encoders[0](x)]
        for level, down in enumerate(self.downs):
            x = down(levels[-1])
            levels.append(self.encoders[level + 1](x + at_half if level == 0 else x))
        for level in reversed(range(len(self.ups))):
            coarse = upsample(self.ups[level](levels[level + 1]), levels[level].shape[-2:])
            levels[level] = self.decoders[level](levels[level] + coarse)
        return levels


def vgg_stack(*widths: int, slope: float = 0.0) -> nn.Sequential:
    """3x3 convolutions from each width to the next, each with batch norm and a (leaky) ReLU."""
    layers = ((Conv(a, b), nn.BatchNorm2d(b), nn.LeakyReLU(slope, inplace=True)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for triple in layers for layer in triple))
