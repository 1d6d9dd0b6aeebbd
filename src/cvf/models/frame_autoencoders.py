"""The paper's stage 1: autoencoders that turn each frame, alone, into a latent."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from cvf.models.blocks import Conv, vgg_stack
from cvf.models.interfaces import Context
from cvf.render import Layer

_GATE_BIAS = 2.0  # an untrained decoder mostly copies


class FrameScene(NamedTuple):
    latent: Tensor  # a vector or a map for each batch item
    skips: Any  # what the decoder takes from the last real frame
    size: tuple[int, ...]  # to draw at


class _Skips(NamedTuple):
    frame: Tensor
    full: Tensor
    half: Tensor
    quarter: Tensor
    eighth: Tensor


class FrameAutoencoder(ModelMixin, ConfigMixin):
    """Subclasses supply `embed` and `draw` at the fixed `config.size`, and `latent_size` or a `latent_kind`."""

    extra_frames = 0
    predicts_motion = False
    latent_size: int

    @property
    def latent_kind(self) -> str:
        return f"vectors of {self.latent_size}"

    def embed(self, frames: Tensor) -> tuple[Tensor, Any]:
        """The latents and skips of `frames` `(B, 3, h, w)`."""
        raise NotImplementedError

    def draw(self, latent: Tensor, skips: Any) -> Tensor:
        raise NotImplementedError

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return self.config.size[0], self.config.size[1]

    def encode(self, frames: Tensor, last: Tensor) -> tuple[Context, FrameScene]:
        latents, skips = zip(*map(self.embed, frames.unbind(1)))
        return Context(torch.stack(latents, 1)), FrameScene(latents[-1], skips[-1], tuple(last.shape[-2:]))

    def move(self, scene: FrameScene, latent: Tensor, variance: Tensor, fraction: float = 1.0) -> FrameScene:
        return scene._replace(latent=torch.lerp(scene.latent, latent, fraction))

    def decode(self, scenes: Sequence[FrameScene]) -> Iterator[list[Layer]]:
        for scene in scenes:
            frame = self.draw(scene.latent, scene.skips).float()
            yield [Layer(F.interpolate(frame, scene.size, mode="bicubic", antialias=True).expand(-1, 3, -1, -1))]


class VGGAutoencoder(FrameAutoencoder):
    """Four VGG stages and a tanh vector; the decoder also gets the features of the last real frame.

    Args:
        size: Height and width of the frames, in multiples of 16.
        gated: Lets the decoder keep pixels of that frame. Without it, even a still scene is painted anew, less well.
    """

    @register_to_config
    def __init__(
        self,
        size: tuple[int, int] = (64, 64),
        latent_size: int = 64,
        widths: tuple[int, int, int, int] = (64, 128, 256, 512),
        grey: bool = False,
        gated: bool = False,
    ) -> None:
        super().__init__()
        self.latent_size, channels = latent_size, 1 if grey else 3
        a, b, c, d = widths
        core = (size[0] // 16, size[1] // 16)
        self.down = nn.ModuleList(
            vgg_stack(*w, slope=0.2) for w in ((channels, a, a), (a, b, b), (b, c, c, c), (c, d, d, d))
        )
        self.to_latent = nn.Sequential(nn.Conv2d(d, latent_size, core), nn.BatchNorm2d(latent_size), nn.Tanh())
        self.from_latent = nn.Sequential(nn.ConvTranspose2d(latent_size, d, core), nn.BatchNorm2d(d), nn.LeakyReLU(0.2))
        self.up = nn.ModuleList(
            vgg_stack(*w, slope=0.2) for w in ((2 * d, d, d, c), (2 * c, c, c, b), (2 * b, b, a), (2 * a, a))
        )
        self.to_frame = Conv(a, channels + 1 if gated else channels)

    def embed(self, frames: Tensor) -> tuple[Tensor, _Skips]:
        x = (
            (frames * frames.new_tensor([0.299, 0.587, 0.114]).view(3, 1, 1)).sum(1, True)
            if self.config.grey
            else frames
        )
        skips = [x]
        for stage in self.down:
            skips.append(stage(x))
            x = F.max_pool2d(skips[-1], 2)
        return self.to_latent(x).flatten(1).float(), _Skips(*skips)

    def draw(self, latent: Tensor, skips: _Skips) -> Tensor:
        x = self.from_latent(latent[..., None, None].to(skips.full.dtype))
        for stage, skip in zip(self.up, reversed(skips)):
            x = stage(torch.cat([F.interpolate(x, scale_factor=2), skip], 1))
        logits = self.to_frame(x).float()
        if not self.config.gated:
            return logits.sigmoid()
        paint, gate = logits[:, :-1].sigmoid(), (logits[:, -1:] - _GATE_BIAS).sigmoid()
        return torch.lerp(skips.frame.float(), paint, gate)


class KLAutoencoder(FrameAutoencoder):
    """A diffusers `AutoencoderKL`, whose scaled mean latent is flattened to a vector."""

    @register_to_config
    def __init__(self, vae_config: dict[str, Any], size: tuple[int, int] = (128, 128)) -> None:
        from diffusers import AutoencoderKL

        super().__init__()
        self.vae = AutoencoderKL.from_config(vae_config)
        stride = 2 ** (len(self.vae.config.block_out_channels) - 1)
        self.latent_shape = (self.vae.config.latent_channels, size[0] // stride, size[1] // stride)
        self.latent_size = torch.Size(self.latent_shape).numel()

    def embed(self, frames: Tensor) -> tuple[Tensor, None]:
        mean = self.vae.encode((2 * frames - 1).to(self.vae.dtype)).latent_dist.mode()
        return mean.flatten(1).float() * self.vae.config.scaling_factor, None

    def draw(self, latent: Tensor, skips: None) -> Tensor:
        latent = latent.unflatten(1, self.latent_shape) / self.vae.config.scaling_factor
        return (self.vae.decode(latent.to(self.vae.dtype)).sample + 1) / 2
