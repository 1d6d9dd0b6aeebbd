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

from cvf.models.interfaces import Context, ObservedMotion
from cvf.models.painter import Painter
from cvf.motion import FLOW_STRIDE, camera_flow, cell_centres, chain, optical_flow, sample, upsample, working_size
from cvf.motion.corrections import flow_corrections
from cvf.render import Layer, WarpAndPaint

_MAX_DEPTH = 3.0  # the nearest cell outweighs the furthest by e^3 where they collide
_FLOW_NOISE = 0.2  # working pixels a frame: slower motion against the camera says nothing of depth


class MotionScene(NamedTuple):
    """The last real frame, and how far its parts have moved since."""

    pixels: Tensor  # (B, 3, H, W), at the video's own size
    thumbnail: Tensor  # (B, 3, h, w): the same, with one pixel for each cell of the latent
    depth: Tensor  # (B, 1, h, w): what moves against the camera is taken to be in front
    displacement: Tensor  # (B, 2, h, w), in working pixels
    error: Tensor  # (B, 1, h, w): the expected error of `displacement`

    @property
    def cell_size(self) -> float:
        return FLOW_STRIDE

    def uncertainty(self) -> Tensor:
        return self.error * (self.pixels[0].numel() / self.thumbnail[0].numel()) ** 0.5 / FLOW_STRIDE

    def showing(self, pixels: Tensor, thumbnail: Tensor, displacement: Tensor) -> "MotionScene":
        return self._replace(pixels=pixels, thumbnail=thumbnail, displacement=displacement)


class MotionAutoencoder(ModelMixin, ConfigMixin):
    """Encodes by optical flow and decodes by warp-and-paint, at the video's own size.

    Latents are `(B, 2, h/4, w/4)` in pixels per frame, where `h x w` is the working size. They stay attached to the
    last real frame, so motion travels with the object that has it and a rollout's displacement is a plain sum.

    Args:
        working_pixels: Area of the working size, at which motion is measured and predicted.
        width: Channels of the painter.
        softening: How opaque the paint over what is uncertain may be, in units of 30%.
    """

    latent_kind = "velocities"
    extra_frames = 1
    predicts_motion = True

    @register_to_config
    def __init__(self, working_pixels: int = 192 * 256, width: int = 24, softening: float = 1.0) -> None:
        super().__init__()
        self.painter = Painter(width, FLOW_STRIDE)

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return working_size(height, width, self.config.working_pixels)

    def encode(
        self, frames: Tensor, last: Tensor, *, motion: ObservedMotion | None = None
    ) -> tuple[Context, MotionScene]:
        motion = motion or _plain_motion(frames)
        pace = motion.pace.view(-1, 1, 1, 1, 1)
        grey = torch.stack([frames[:, index].mean(1) for index in (-1, max(-2, -frames.shape[1]), 0)], 1)
        context = Context(
            latents=_velocities(motion.travelled) * pace,
            appearance=_appearance(grey, motion.travelled),
            course=motion.course * pace[:, 0],
            steadiness=motion.steadiness,
            length=motion.length,
            camera=_velocities(motion.camera) * pace,
            corrections=-flow_corrections(grey[:, :1], grey[:, 1:2], motion.travelled[:, :1].sum(1)) * pace,
        )

        own_velocity = (motion.travelled - motion.camera)[:, -1:].sum(1) / motion.length.clamp(min=1).view(-1, 1, 1, 1)
        own_speed = torch.hypot(*own_velocity.split(1, 1))
        depth = _MAX_DEPTH * (own_speed / (own_speed.mean((2, 3), keepdim=True) + _FLOW_NOISE) / 2).tanh()
        scene = MotionScene(
            pixels=last,
            thumbnail=F.avg_pool2d(frames[:, -1], FLOW_STRIDE),
            depth=depth,
            displacement=torch.zeros_like(own_velocity),
            error=torch.zeros_like(depth),
        )
        return context, scene

    def move(self, scene: MotionScene, latent: Tensor, variance: Tensor, fraction: float = 1.0) -> MotionScene:
        # Errors of velocity persist from frame to frame, so their deviations add up, and not their variances.
        deviation = (variance.mean(1, keepdim=True) + 1e-12).sqrt()
        return scene._replace(
            displacement=scene.displacement.add(latent, alpha=fraction),
            error=scene.error.add(deviation, alpha=fraction),
        )

    def forward(self, scene: MotionScene) -> WarpAndPaint:
        softening = self.config.softening
        return self.painter(scene.thumbnail, scene.displacement, scene.depth, scene.error, softening=softening)

    def decode(self, scenes: Sequence[MotionScene]) -> Iterator[list[Layer]]:
        def joined(name: str) -> Tensor:
            return torch.stack([getattr(scene, name) for scene in scenes], 1).flatten(0, 1)

        together = scenes[0]._replace(
            **{name: joined(name) for name in ("thumbnail", "depth", "displacement", "error")}
        )
        return (frame.layers(together.pixels) for frame in self(together).by_frame(len(scenes)))


def _plain_motion(frames: Tensor) -> ObservedMotion:
    batch, count, _, height, width = frames.shape
    cells = (height // FLOW_STRIDE, width // FLOW_STRIDE)
    videos = frames.mul(255).round().byte().permute(0, 1, 3, 4, 2).contiguous().cpu().numpy()
    flows = np.array([optical_flow(b, a) for video in videos for a, b in pairwise(video)], np.float32)
    travelled = chain(torch.from_numpy(flows).view(batch, count - 1, 2, *cells).to(frames).flip(1), FLOW_STRIDE)
    steps = _velocities(travelled)
    camera_steps = camera_flow(steps.flatten(0, 1)).view_as(steps) if count > 1 else steps
    return ObservedMotion(
        travelled=travelled,
        camera=-camera_steps.flip(1).cumsum(1),
        course=frames.new_zeros(batch, 2, *cells),
        steadiness=frames.new_zeros(batch, 1, *cells),
        pace=frames.new_ones(batch),
        length=torch.full((batch,), count - 1, device=frames.device),
    )


def _velocities(travelled: Tensor) -> Tensor:
    """Each cell of the last frame was followed back in time. Its steps, reversed, are its velocities."""
    return -F.pad(travelled, (0, 0, 0, 0, 0, 0, 1, 0)).diff(dim=1).flip(1)


def _appearance(grey: Tensor, travelled: Tensor) -> Tensor:
    """Seven maps that tell real motion from flow noise, each with a spread of about 1.

    Brightness and contrast along x and y; then, against the previous frame and against the oldest, how much the last
    frame differs as it stands and how much once the flow is undone. `grey` has the last, the previous and the oldest.
    """
    last, previous, oldest = F.avg_pool2d(grey, 2).split(1, 1)
    differences = [F.pad(last.diff(dim=3), (0, 1)), F.pad(last.diff(dim=2), (0, 0, 0, 1))]
    differences += [previous - last, oldest - last]
    for earlier, index in ((previous, 0), (oldest, -1)):
        if travelled.shape[1]:
            earlier = sample(earlier, cell_centres(last, 2) + upsample(travelled[:, index], last.shape[-2:]), 2)
        differences.append(earlier - last)
    grey_levels = 255 * F.avg_pool2d(torch.cat(differences, 1).abs(), 2)
    return torch.cat([4 * F.avg_pool2d(last, 2) - 2, grey_levels.log1p() - 1], 1)
