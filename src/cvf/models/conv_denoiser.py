"""The default denoiser: a U-Net that reads the context once, and a small recurrent network that runs once a frame."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

from cvf.models.interfaces import Context, Randn
from cvf.models.layers import Conv, Head, UNet
from cvf.motion import camera_flow, upsample

_APPEARANCE = 7
_LOCAL = 3  # motions made from the context cell by cell; the camera's last and mean motion follow them
_BASES = _LOCAL + 2
_COARSE = 4  # latent cells to one cell of the recurrent state
_NOISE_CELLS = (6, 3)  # correlation lengths of the noise, in cells of the recurrent state


class ConvMemory(NamedTuple):
    """Latent-sized tensors are `(B, 2, h, w)`; the state is four times smaller."""

    bases: Tensor  # (B, 5, 2, h, w): motions seen in the context, which each frame mixes anew
    freedom: Tensor  # (B, 1, h, w): how much each cell strays from them
    speed: Tensor  # (B, 1, 1, 1): typical speed in the context
    scale: Tensor  # the same, but never zero
    drive: Tensor  # the context's standing input to the state
    state: Tensor
    age: Tensor  # (B, 1, 1, 1): frames since the context
    z_prev: Tensor
    offset: Tensor  # sum of all departures from the plan
    plan: Tensor  # the next velocity, had there been no departures
    mean: Tensor  # E[z_next | context]
    variance: Tensor
    trust: Tensor  # weight of the bridge's evidence against `mean`
    spreads: Tensor  # (B, 5, h/4, w/4): size of each kind of noise


class ConvDenoiser(ModelMixin, ConfigMixin):
    """Predicts the next velocity as a mix of the motions in the context, so that a still scene stays still.

    Args:
        context_length: Latents read. Fewer will do, down to none.
        widths: Channels of the U-Net's levels. The second is also the recurrent state's.
        horizon: Frames after which the context's motion fades, since one frame's pixels cannot supply more.
    """

    latent_kind = "velocities"

    @register_to_config
    def __init__(self, context_length: int = 4, widths: tuple[int, ...] = (64, 64, 96), horizon: int = 24) -> None:
        super().__init__()
        fine, width = widths[:2]
        self.stem = Conv(7 * context_length + _APPEARANCE + 1, fine, 2, 2)
        self.unet = UNet(tuple(widths))
        self.mixer = Head(fine, _LOCAL * (context_length + 3) + 1, upscale=2)
        self.start = Conv(width, 2 * width, 1)
        self.listen = Conv(8, width, 1)
        self.think = Conv(width, width)
        self.whole = Conv(width, width, 1)
        self.revise = Conv(width, 2 * width, 1)
        self.head = Head(width, _BASES + 10)

    def begin(self, context: Context) -> ConvMemory:
        assert context.appearance is not None
        length, seen = self.config.context_length, context.latents[:, -self.config.context_length :].flip(1)
        # Newest first; where the context is short, its oldest velocity stands in for the missing ones.
        count = seen.shape[1]
        v = seen[:, [min(i, count - 1) for i in range(length)]] if count else F.pad(seen, (0, 0) * 3 + (0, length))
        camera = camera_flow(v.flatten(0, 1)).view_as(v)
        speed = v.square().mean((1, 2, 3, 4)).sqrt().view(-1, 1, 1, 1)
        scale = speed + (0.05 if count else 0.5)
        mean, own, magnitude = v.mean(1), v - camera, v.square().sum(2)
        agreement = 2 * (v * mean[:, None]).sum(2) / (magnitude + mean.square().sum(1, keepdim=True) + 1e-3)
        known = (torch.arange(length, device=v.device) < count).view(1, -1, 1, 1).expand_as(magnitude)
        inputs = [(torch.cat([camera, own], 1).flatten(1, 2) / scale).asinh(), (magnitude + 1e-3).log() / 4, agreement]
        inputs += [known, context.appearance, scale.log().expand_as(magnitude[:, :1])]
        fine, coarse, *_ = self.unet(self.stem(torch.cat(inputs, 1)))

        mix = self.mixer(F.silu(fine))
        around = upsample(F.avg_pool2d(mean, _COARSE), mean.shape[-2:])
        motions = torch.cat([v, torch.stack([camera[:, 0], camera.mean(1), around], 1)], 1)
        prior = mix.new_zeros(_LOCAL, length + 3, 1, 1)
        prior[0, 0], prior[1, :length], prior[2, 0], prior[2, length - 1] = 1, 1 / length, 0.5, -0.5
        weights = mix[:, :-1].unflatten(1, (_LOCAL, -1)) / 2 + prior
        local = (weights[:, :, :, None] * motions[:, None]).sum(2)
        bases = torch.cat([local, motions[:, length : length + 2]], 1)
        freedom = mix[:, -1:].clamp(-6, 3).exp()

        state, drive = self.start(F.silu(coarse)).float().chunk(2, 1)
        zero, age = torch.zeros_like(mean), torch.zeros_like(scale)
        return self._forecast((bases, freedom, speed, scale, drive), state.tanh(), age, v[:, 0], zero, zero)

    def forward(self, z_t: Tensor, t: Tensor, memory: ConvMemory) -> Tensor:
        """The posterior mean of `z_next` under a Gaussian prior, whose strength the network sets cell by cell."""
        t = t.view(-1, 1, 1, 1)
        surprise = z_t - torch.lerp(memory.z_prev, memory.mean, t)
        heard = t * memory.trust
        return torch.addcdiv(memory.mean, surprise * heard, t * heard + (torch.xlogy(t, t).square() + 1e-12))

    def noise(self, memory: ConvMemory, randn: Randn) -> Tensor:
        """Noise shaped like the forecast's errors: camera shake, parts that stray, parts that change speed."""
        batch, _, height, width = memory.spreads.shape
        spreads = memory.spreads.split(1, 1)
        fields = [randn((batch, 3, 1, 1))]
        for cells in _NOISE_CELLS:
            knots = randn((batch, 3, -(-height // cells), -(-width // cells)))
            fields.append(1.15 * F.interpolate(knots, (height, width), mode="bicubic"))  # back to unit variance
        stray = torch.stack([spread * field[:, :2] for spread, field in zip(spreads[2:], fields)]).sum(0)
        coarse = torch.cat([spreads[0] * randn((batch, 2, 1, 1)), stray, spreads[1] * fields[0][:, 2:]], 1)
        shake, stray, haste = upsample(coarse, memory.mean.shape[-2:]).split(2, 1)
        noise = (shake + memory.freedom * stray) * memory.scale + haste * memory.bases[:, 1]
        return noise * memory.variance.rsqrt()

    def new_latents(self, z_next: Tensor) -> list[Tensor]:
        return [z_next]

    def advance(self, memory: ConvMemory, z_next: Tensor) -> ConvMemory:
        departure, age = z_next - memory.plan, memory.age + 1
        offset = memory.offset + departure
        news = (F.avg_pool2d(torch.cat([z_next, departure, offset / 4], 1).detach(), _COARSE) / memory.scale).asinh()
        strayed = news[:, 2:].abs().mean(1, keepdim=True)
        clock = (age.clamp(max=self.config.horizon).log() - 1.5).expand_as(strayed)
        hidden = self.think(memory.state) + self.whole(memory.state.mean((2, 3), keepdim=True))
        hidden = hidden + self.listen(torch.cat([news, 4 * strayed.sqrt(), clock], 1)) + memory.drive
        gate, candidate = self.revise(F.silu(hidden)).float().chunk(2, 1)
        state = torch.lerp(memory.state, candidate.tanh(), (gate - 1).sigmoid())
        return self._forecast(memory[:5], state, age, z_next, departure, offset)

    def _forecast(
        self, fixed: tuple[Tensor, ...], state: Tensor, age: Tensor, z_prev: Tensor, departure: Tensor, offset: Tensor
    ) -> ConvMemory:
        bases, freedom, speed, scale, drive = fixed
        gains, push, momentum, spring, trust, spreads = self.head(state).split([_BASES, 2, 1, 1, 1, 5], 1)
        fade = (self.config.horizon / (age + 1)).clamp(max=1).pow(4)
        prior = F.pad(torch.cat([0.8 * 0.5**age, 0.6 * (0.85**age - 0.5**age)], 1), (0, 0, 0, 0, 0, _BASES - 2))
        spreads = (spreads.clamp(-6, 3) - 2).exp()
        shake, haste, stray = spreads[:, :1], spreads[:, 1:2], spreads[:, 2:].square().sum(1, keepdim=True)
        coarse = [(gains / 2 + prior) * fade, push * speed * fade / 4, (momentum + 1).sigmoid()]
        coarse += [0.3 * (spring - 3).sigmoid() + 0.05 * (1 - fade), (trust.clamp(-6, 6) + 5).exp()]
        coarse += [shake.square(), stray, haste.square()]
        maps = upsample(torch.cat(coarse, 1), z_prev.shape[-2:])
        gains, push, momentum, spring, trust, shake, stray, haste = maps.split([_BASES, 2] + [1] * 6, 1)

        plan = (gains[:, :, None] * bases).sum(1) + push * freedom
        mean = plan + momentum * departure - spring * offset
        variance = (shake + stray * freedom.square()) * scale.square() + haste * bases[:, 1].square() + 1e-8
        forecast = (plan, mean, variance, trust * variance, spreads)
        return ConvMemory(bases, freedom, speed, scale, drive, state, age, z_prev, offset, *forecast)
