"""Stage 1 of `latent-small`: an autoencoder whose latent is a map that slides with the picture."""

import math

import torch.nn.functional as F
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from cvf.models.blocks import Block, Conv, Head
from cvf.models.frame_autoencoders import FrameAutoencoder

_LUMA = (0.299, 0.587, 0.114)
_LATENT_SIDE = 32


class SpatialAutoencoder(FrameAutoencoder):
    """The latent is the shrunken frame and a few more channels, plus what a small network adds to both.

    So it is useful from the first step of training, and errors in it weigh about as much as errors in the pixels.

    Args:
        size: Height and width of the frames, in multiples of twice the stride.
        stride: Pixels along each side of a latent's cell. By default 2, 4 or 8, for a latent near 32x32.
        detail_channels: Channels beyond the frame's own, for what shrinking loses. By default one for every 4 pixels.
    """

    @register_to_config
    def __init__(
        self,
        size: tuple[int, int] = (64, 64),
        grey: bool = False,
        stride: int | None = None,
        detail_channels: int | None = None,
        width: int = 16,
    ) -> None:
        super().__init__()
        if stride is None:
            stride = min((2, 4, 8), key=lambda option: abs(math.sqrt(math.prod(size)) / option - _LATENT_SIDE))
        if detail_channels is None:
            detail_channels = stride**2 // 4
        self.register_to_config(stride=stride, detail_channels=detail_channels)
        if stride < 2 or stride % 2 or any(side % (2 * stride) for side in size):
            raise ValueError(f"stride must be even, and twice it must divide the size {tuple(size)}, got {stride}")
        self.colours = 1 if grey else 3
        self.latent_channels = self.colours + detail_channels
        width = width * stride // 2  # a larger cell has more to hold
        self.encoder = nn.Sequential(
            Conv(self.colours * stride**2, width // 2), nn.SiLU(), Head(width // 2, self.latent_channels)
        )
        self.decoder = nn.Sequential(
            Conv(self.latent_channels, width), Block(width), Head(width, self.colours, 3, upscale=stride)
        )

    @property
    def latent_kind(self) -> str:
        return f"maps of {self.latent_channels} channels"

    def own_colours(self, frames: Tensor) -> Tensor:
        """RGB `frames` `(..., 3, h, w)` in the channels that `draw` makes."""
        if self.config.grey:
            return (frames * frames.new_tensor(_LUMA).view(3, 1, 1)).sum(-3, keepdim=True)
        return frames

    def shrink(self, frames: Tensor) -> Tensor:
        """The part of the latent that is not learned."""
        small = F.avg_pool2d(self.own_colours(frames).float(), self.config.stride)
        return F.pad(small, (0, 0, 0, 0, 0, self.config.detail_channels))

    def embed(self, frames: Tensor) -> tuple[Tensor, None]:
        cells = F.pixel_unshuffle(self.own_colours(frames), self.config.stride)
        return self.shrink(frames) + self.encoder(2 * cells - 1), None

    def draw(self, latent: Tensor, skips: None = None) -> Tensor:
        enlarged = F.interpolate(latent[:, : self.colours], scale_factor=self.config.stride, mode="bilinear")
        return enlarged + self.decoder(2 * latent)
