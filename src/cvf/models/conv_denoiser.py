"""The default denoiser: a U-Net that reads the context once, and a small recurrent network that runs once a frame.

For each cell, the next velocity `z` is Gaussian:

    plan     = (1 - steadiness) (sum_k gain_k basis_k + push) + steadiness course
    mean     = plan + momentum (z_prev - plan_prev) - spring drift
    variance = (shake^2 + (looseness stray)^2) scale^2 + (pace basis_mean)^2

The bases are motions seen in the context. `drift` is the sum of all earlier departures from the plan, so a sample
wanders about the best guess as a damped spring does. The recurrent network sets the coefficients anew for each frame.
Real motion mostly fades, and the network has learned so; what the pixels show to have kept its `course` keeps it.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

from cvf.models.blocks import Conv, Head, UNet
from cvf.models.interfaces import Context, Randn
from cvf.models.motion_bases import BASES, MEAN, MotionBases
from cvf.motion import upsample
from cvf.scheduler import g
from cvf.storage.migrations import rename_weights

_STATE_STRIDE = 4  # latent cells to one cell of the recurrent state
_NOISE_CELLS = (6, 3)  # correlation lengths of the noise, in cells of the recurrent state
_BICUBIC_SPREAD = 0.87  # of unit noise after bicubic enlargement

# Working pixels a frame that are added to the measured speed: the flow's noise, and a guess for a single still.
_NOISE_SPEED, _UNKNOWN_SPEED = 0.05, 0.5
# An untrained network trusts the latest velocity at first and the mean later, and lets both decay.
_LATEST_GAIN, _LATEST_DECAY = 0.8, 0.5
_MEAN_GAIN, _MEAN_DECAY = 0.6, 0.85
# Logits and logarithms start from these, since the head starts at zero.
_MOMENTUM_LOGIT, _SPRING_LOGIT, _UPDATE_LOGIT = 1.0, -3.0, -1.0
_LOG_PRECISION, _LOG_SPREAD = 5.0, -2.0
_MAX_SPRING = 0.3  # stiffer springs would shake
_RESTING_SPRING = 0.05  # past the horizon, this keeps a sample from drifting away
_STEADY_SPREAD = 0.7  # of the network's spread, for motion that has been wholly steady: even that may change


class Evidence(NamedTuple):
    """What the context showed. It stays the same for a whole rollout."""

    bases: Tensor  # (B, 5, 2, h, w)
    looseness: Tensor  # (B, 1, h, w): how much each cell strays from the bases
    speed: Tensor  # (B, 1, 1, 1): the root mean square velocity
    scale: Tensor  # the same, but never zero
    features: Tensor  # the context's standing input to the recurrent network
    course: Tensor  # (B, 2, h, w), as in `Context`
    steadiness: Tensor  # (B, 1, h, w)


class State(NamedTuple):
    """What has happened since the context."""

    hidden: Tensor  # (B, C, h/4, w/4)
    age: Tensor  # (B, 1, 1, 1), in frames
    z_prev: Tensor  # (B, 2, h, w)
    departure: Tensor  # of `z_prev` from its plan
    drift: Tensor


class Spreads(NamedTuple):
    """The standard deviation of each kind of noise, on the state's grid."""

    shake: Tensor  # of the whole picture
    pace: Tensor  # of each thing along its own mean velocity
    stray: Tensor  # (B, 3, ...): of parts, at three correlation lengths


class VelocityLaw(NamedTuple):
    """The law of the next velocity."""

    plan: Tensor
    mean: Tensor
    variance: Tensor
    snr: Tensor  # the variance over that of the bridge's noise
    spreads: Spreads


class ConvMemory(NamedTuple):
    evidence: Evidence
    state: State
    forecast: VelocityLaw

    @property
    def z_prev(self) -> Tensor:
        return self.state.z_prev

    @property
    def variance(self) -> Tensor:
        return self.forecast.variance


class ConvDenoiser(ModelMixin, ConfigMixin):
    """Predicts the next velocity as a mix of the motions in the context, so that a still scene stays still.

    Args:
        context_length: Latents read. Fewer will do, down to none.
        widths: Channels of the U-Net's levels. The second is also the recurrent state's.
        horizon: Frames after which the context's motion fades, since one frame's pixels cannot supply more.
        noise_scale: The scheduler's. With it the posterior is exact, so that more steps converge on the Gaussian
            above. Without it the network judges the bridge's noise, for the number of steps that it was trained at.
        precise: Mix the bases from more sources, which sharpen and smooth what optical flow measured.
        temperature: Widens samples. Layers that stay whole cannot follow all of a sample's motion.
    """

    latent_kind = "velocities"

    @register_to_config
    def __init__(
        self,
        context_length: int = 4,
        widths: tuple[int, ...] = (64, 64, 96),
        horizon: int = 24,
        noise_scale: float | None = None,
        temperature: float = 1.0,
        precise: bool = False,
    ) -> None:
        super().__init__()
        fine, width = widths[:2]
        self.bases = MotionBases(context_length, precise)
        self.stem = Conv(self.bases.input_maps, fine, 2, 2)
        self.unet = UNet(tuple(widths))
        self.mixer = Head(fine, self.bases.mix_maps + 1, upscale=2)
        self.start = Conv(width, 2 * width, 1)
        self.input = Conv(8, width, 1)
        self.recurrent = Conv(width, width)
        self.pooled = Conv(width, width, 1)
        self.gates = Conv(width, 2 * width, 1)
        self.head = Head(width, BASES + 10)
        self.register_load_state_dict_pre_hook(rename_weights)

    def begin(self, context: Context) -> ConvMemory:
        seen = self.bases.window(context)
        speed = seen.velocities.square().mean((1, 2, 3, 4)).sqrt().view(-1, 1, 1, 1)
        scale = speed + torch.where(seen.is_real[:, :1], _NOISE_SPEED, _UNKNOWN_SPEED)

        levels = self.unet(self.stem(self.bases.describe(seen, scale)))
        mix, log_looseness = self.mixer(F.silu(levels[0])).tensor_split([-1], 1)
        hidden, features = self.start(F.silu(levels[1])).float().chunk(2, 1)

        latest = seen.velocities[:, 0]
        zero = torch.zeros_like(latest)
        evidence = Evidence(
            bases=self.bases.mixed(seen, mix),
            looseness=log_looseness.clamp(-6, 3).exp(),
            speed=speed,
            scale=scale,
            features=features,
            course=seen.course,
            steadiness=seen.steadiness,
        )
        state = State(hidden.tanh(), age=torch.zeros_like(scale), z_prev=latest, departure=zero, drift=zero)
        return ConvMemory(evidence, state, self._forecast(evidence, state))

    def forward(self, z_t: Tensor, t: Tensor, memory: ConvMemory) -> Tensor:
        """The posterior mean of `z_next`, given the Gaussian forecast and `z_t = (1-t) z_prev + t z_next + g(t) noise`:

        `mean + gain * innovation`, with the Kalman gain `t snr / (t^2 snr + g(t)^2)`.
        """
        t, mean, snr = t.view(-1, 1, 1, 1), memory.forecast.mean, memory.forecast.snr
        innovation = z_t - torch.lerp(memory.z_prev, mean, t)
        gain = t * snr / (t.square() * snr + g(t).square() + 1e-12)
        return torch.addcmul(mean, gain, innovation)

    def noise(self, memory: ConvMemory, randn: Randn) -> Tensor:
        """Noise shaped like the forecast's errors: camera shake, parts that stray, parts that change pace."""
        evidence, spreads = memory.evidence, memory.forecast.spreads
        batch, _, height, width = spreads.shake.shape
        fields = [randn((batch, 3, 1, 1))]
        for cells in _NOISE_CELLS:
            knots = randn((batch, 3, -(-height // cells), -(-width // cells)))
            fields.append(F.interpolate(knots, (height, width), mode="bicubic") / _BICUBIC_SPREAD)
        stray = torch.stack([spread * field[:, :2] for spread, field in zip(spreads.stray.split(1, 1), fields)]).sum(0)
        shake, pace = spreads.shake * randn((batch, 2, 1, 1)), spreads.pace * fields[0][:, 2:]
        shake, stray, pace = _enlarged([shake, stray, pace], memory.z_prev)
        noise = (shake + evidence.looseness * stray) * evidence.scale + pace * evidence.bases[:, MEAN]
        return self.config.temperature * noise * _unsteadiness(evidence) * memory.variance.rsqrt()

    def new_latents(self, z_next: Tensor) -> list[Tensor]:
        return [z_next]

    def advance(self, memory: ConvMemory, z_next: Tensor) -> ConvMemory:
        """One step of a gated recurrent unit, which reads what happened and how far that was from the plan."""
        evidence, before = memory.evidence, memory.state
        departure, age = z_next - memory.forecast.plan, before.age + 1
        drift = before.drift + departure

        # Each input is scaled to a spread of about 1.
        motion = torch.cat([z_next, departure, drift / 4], 1).detach()
        motion = (F.avg_pool2d(motion, _STATE_STRIDE) / evidence.scale).asinh()
        surprise = 4 * motion[:, 2:].abs().mean(1, keepdim=True).sqrt()
        clock = (age.clamp(max=self.config.horizon).log() - 1.5).expand_as(surprise)
        x = self.recurrent(before.hidden) + self.pooled(before.hidden.mean((2, 3), keepdim=True))
        x = x + self.input(torch.cat([motion, surprise, clock], 1)) + evidence.features
        update, candidate = self.gates(F.silu(x)).float().chunk(2, 1)
        hidden = torch.lerp(before.hidden, candidate.tanh(), (update + _UPDATE_LOGIT).sigmoid())

        state = State(hidden, age, z_next, departure, drift)
        return ConvMemory(evidence, state, self._forecast(evidence, state))

    def _forecast(self, evidence: Evidence, state: State) -> VelocityLaw:
        """The equations at the top of this file."""
        outputs = self.head(state.hidden).split([BASES, 2, 1, 1, 1, 5], 1)
        gains, push, momentum, spring, log_precision, log_spreads = outputs
        fade = (self.config.horizon / (state.age + 1)).clamp(max=1).pow(4)  # 1 up to the horizon, then steeply to 0

        latest, mean = _LATEST_DECAY**state.age, _MEAN_DECAY**state.age
        prior = torch.cat([_LATEST_GAIN * latest, _MEAN_GAIN * (mean - latest)], 1)
        spreads = Spreads(*(log_spreads.clamp(-6, 3) + _LOG_SPREAD).exp().split([1, 1, 3], 1))
        coefficients = [
            (gains / 2 + F.pad(prior, (0, 0, 0, 0, 0, BASES - 2))) * fade,
            push / 4 * evidence.speed * fade,
            (momentum + _MOMENTUM_LOGIT).sigmoid(),
            _MAX_SPRING * (spring + _SPRING_LOGIT).sigmoid() + _RESTING_SPRING * (1 - fade),
            (log_precision.clamp(-6, 6) + _LOG_PRECISION).exp(),
            spreads.shake.square(),
            spreads.stray.square().sum(1, keepdim=True),
            spreads.pace.square(),
        ]
        gains, push, momentum, spring, precision, shake, stray, pace = _enlarged(coefficients, state.z_prev)

        plan = (gains[:, :, None] * evidence.bases).sum(1) + push * evidence.looseness
        plan = torch.lerp(plan, evidence.course * fade, evidence.steadiness)
        variance = (shake + stray * evidence.looseness.square()) * evidence.scale.square()
        variance = (variance + pace * evidence.bases[:, MEAN].square()) * _unsteadiness(evidence).square() + 1e-8
        if self.config.noise_scale:
            precision = 2 / self.config.noise_scale**2
        return VelocityLaw(
            plan=plan,
            mean=plan + momentum * state.departure - spring * state.drift,
            variance=variance,
            snr=precision * variance,
            spreads=spreads,
        )


def _unsteadiness(evidence: Evidence) -> Tensor:
    """The share of the forecast's spread that is left."""
    return 1 - (1 - _STEADY_SPREAD) * evidence.steadiness


def _enlarged(maps: list[Tensor], like: Tensor) -> tuple[Tensor, ...]:
    """Maps on the state's grid, brought to the latent's in one call."""
    return upsample(torch.cat(maps, 1), like.shape[-2:]).split([part.shape[1] for part in maps], 1)
