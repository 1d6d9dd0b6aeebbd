"""The default autoencoder: a frame's latent is the velocity of each part of the last real frame."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

from cvf.models.interfaces import Context
from cvf.models.painter import Canvas, Layers, Painter, blend
from cvf.motion import (
    FLOW_STRIDE,
    camera_flow,
    cell_centres,
    chain,
    optical_flow,
    sample,
    upsample,
    working_size,
)


class Scene(NamedTuple):
    """The last real frame, and how far its parts have moved since."""

    canvas: Canvas
    thumbnail: Tensor  # (B, 3, h, w)
    depth: Tensor  # (B, 1, h, w): what moves against the camera is taken to be in front
    displacement: Tensor  # (B, 2, h, w), in working pixels
    doubt: Tensor  # (B, 1, h, w): the expected error of `displacement`


class MotionAutoencoder(ModelMixin, ConfigMixin):
    """Encodes by optical flow and decodes by warp-and-paint, at the video's own size.

    Latents are `(B, 2, h/4, w/4)` in pixels per frame, where `h x w` is the working size. They stay attached to the
    last real frame, so motion travels with the object that has it and a rollout's displacement is a plain sum.

    Args:
        working_pixels: Area of the working size, at which motion is measured and predicted.
        width: Channels of the painter.
    """

    latent_kind = "velocities"
    extra_frames = 1

    @register_to_config
    def __init__(self, working_pixels: int = 192 * 256, width: int = 24) -> None:
        super().__init__()
        self.painter = Painter(width, FLOW_STRIDE)

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return working_size(height, width, self.config.working_pixels)

    def encode(self, frames: Tensor, last: Tensor, flows: Tensor | None = None) -> tuple[Context, Scene]:
        """`flows` `(B, T-1, 2, h/4, w/4)` lead from each frame to the one before, and are measured if not given."""
        flows = _backward_flows(frames) if flows is None else flows
        travelled = chain(flows.flip(1), FLOW_STRIDE)
        latents = -F.pad(travelled, (0, 0, 0, 0, 0, 0, 1, 0)).diff(dim=1).flip(1)
        velocity = latents.sum(1) / max(latents.shape[1], 1)
        own = (velocity - camera_flow(velocity)).norm(dim=1, keepdim=True)
        depth = 3 * (own / (own.mean((2, 3), keepdim=True) + 0.2) / 2).tanh()
        thumbnail = F.avg_pool2d(frames[:, -1], FLOW_STRIDE)
        scene = Scene(Canvas.of(last), thumbnail, depth, torch.zeros_like(velocity), torch.zeros_like(depth))
        return Context(latents, _appearance(frames, travelled)), scene

    def move(self, scene: Scene, latent: Tensor, variance: Tensor, fraction: float = 1.0) -> Scene:
        doubt = (variance.mean(1, keepdim=True) + 1e-12).sqrt()
        return scene._replace(
            displacement=scene.displacement.add(latent, alpha=fraction), doubt=scene.doubt.add(doubt, alpha=fraction)
        )

    def uncertainty(self, scene: Scene) -> Tensor:
        """The expected error of each cell's position, in pixels of the video."""
        return scene.doubt * (scene.canvas.image[0].numel() / scene.thumbnail[0].numel()) ** 0.5 / FLOW_STRIDE

    def forward(self, scene: Scene) -> Layers:
        return self.painter(scene.thumbnail, scene.displacement, scene.depth, scene.doubt, dragged=False)

    def decode(self, scenes: Sequence[Scene]) -> Iterator[Tensor]:
        maps = (torch.stack(parts, 1).flatten(0, 1) for parts in zip(*(scene[1:] for scene in scenes)))
        canvas = scenes[0].canvas
        return (blend(canvas, layers) for layers in self(Scene(canvas, *maps)).by_frame(len(scenes)))


def _backward_flows(frames: Tensor) -> Tensor:
    batch, count, _, height, width = frames.shape
    videos = frames.mul(255).round().byte().permute(0, 1, 3, 4, 2).contiguous().cpu().numpy()
    flows = np.array([optical_flow(b, a) for video in videos for a, b in pairwise(video)], np.float32)
    return torch.from_numpy(flows).view(batch, count - 1, 2, height // FLOW_STRIDE, width // FLOW_STRIDE).to(frames)


def _appearance(frames: Tensor, travelled: Tensor) -> Tensor:
    """Seven maps that tell real motion from flow noise.

    Brightness and contrast along x and y; then, against the previous frame and against the oldest, how much the last
    frame differs as it stands and how much once the flow is undone.
    """
    grey = F.avg_pool2d(frames[:, [-1, max(-2, -frames.shape[1]), 0]].sum(2), 2) / 3
    last, size = grey[:, :1], grey.shape[-2:]
    maps = [F.pad(last.diff(dim=3), (0, 1)), F.pad(last.diff(dim=2), (0, 0, 0, 1)), grey[:, 1:] - last]
    for other, index in ((grey[:, 1:2], 0), (grey[:, 2:], -1)):
        if travelled.shape[1]:
            other = sample(other, cell_centres(last, 2) + upsample(travelled[:, index], size), 2)
        maps.append(other - last)
    differences = F.avg_pool2d(torch.cat(maps, 1).abs(), 2)
    return torch.cat([4 * F.avg_pool2d(last, 2) - 2, (differences * 255).log1p() - 1], 1)
