"""Hao et al.'s network as printed (section 4.2): VGG-16's convolutions and their mirror image."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from cvf.models.blocks import Head, vgg_stack
from cvf.models.interfaces import Tracks
from cvf.models.painter import to_shares
from cvf.models.sliding_layers import filter_axes
from cvf.motion import sparse_flow_map, working_size
from cvf.render import WarpAndPaint

_DEPTHS = (2, 2, 3, 3, 3)
_SKIPS = (2, 3)  # the stages at 1/4 and 1/8 size


class Photo(NamedTuple):
    image: Tensor
    tracks: Tracks


class HaoNetwork(ModelMixin, ConfigMixin):
    """Runs once for each frame, on the image and the six-channel sparse flow map.

    Turning off `hallucination`, `flow` or `trajectories` gives the paper's three ablations.

    Args:
        spot_radius: Draws each track's ends in the map as Gaussian spots, of this share of the frame's longer side.
            The paper's single pixels, at 0, are so faint that a short run learns only to copy.
    """

    finds_objects = False

    @register_to_config
    def __init__(
        self,
        working_pixels: int = 192 * 256,
        widths: tuple[int, ...] = (64, 128, 256, 512, 512),
        hallucination: bool = True,
        flow: bool = True,
        trajectories: bool = True,
        spot_radius: float = 0.0,
    ) -> None:
        super().__init__()
        if not (hallucination or flow):
            raise ValueError("a frame needs flow, hallucination or both")
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (width, depth) in enumerate(zip(widths, _DEPTHS, strict=True)):
            self.down.append(vgg_stack(widths[level - 1] if level else 9, *[width] * depth))
            self.up.append(
                vgg_stack(width * (2 if level in _SKIPS else 1), *[width] * (depth - 1), widths[max(level - 1, 0)])
            )
        self.head = Head(widths[0], 6, 3)
        if not spot_radius:
            with torch.no_grad():  # a few lit pixels are otherwise lost beside the image
                self.get_parameter("down.0.0.weight")[:, 3:] *= 20

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return working_size(height, width, self.config.working_pixels, multiple=16)

    def prepare(self, image: Tensor, tracks: Tracks) -> Photo:
        return Photo(image, tracks)

    def forward(self, photo: Photo, moves: Tensor) -> WarpAndPaint:
        image, starts, valid = (
            x.repeat_interleave(moves.shape[1], 0) for x in (photo.image, photo.tracks.starts, photo.tracks.valid)
        )
        sparse = sparse_flow_map(starts, moves.flatten(0, 1), valid & self.config.trajectories, image.shape[-2:])
        if self.config.spot_radius:
            sparse = _as_spots(sparse, self.config.spot_radius * max(image.shape[-2:]))
        x, skips = torch.cat([2 * image - 1, sparse], 1), []
        for level, stage in enumerate(self.down):
            skips.append(x := stage(F.max_pool2d(x, 2) if level else x))
        for level in reversed(range(len(self.up))):
            x = self.up[level](torch.cat([x, skips[level]], 1) if level in _SKIPS else x)
            x = F.interpolate(x, scale_factor=2) if level else x
        flow, colour, logit = self.head(x).split([2, 3, 1], 1)
        mask = (
            logit.sigmoid()
            if self.config.flow and self.config.hallucination
            else torch.full_like(logit, self.config.flow)
        )
        return WarpAndPaint(to_shares(flow * self.config.flow, 1), (colour.tanh() + 1) / 2, mask)


def _as_spots(sparse: Tensor, sigma: float) -> Tensor:
    """Widen each pixel of the map to a Gaussian of the same height. Spots that overlap are averaged."""

    def gaussian(length: int) -> Tensor:
        pixels = torch.arange(length, device=sparse.device)
        return torch.exp(-((pixels[:, None] - pixels) ** 2) / (2 * sigma**2))

    spots = filter_axes(sparse.float(), gaussian(sparse.shape[-2]), gaussian(sparse.shape[-1])).unflatten(1, (2, 3))
    return (spots / spots[:, :, 2:].clamp(min=1)).flatten(1, 2)
