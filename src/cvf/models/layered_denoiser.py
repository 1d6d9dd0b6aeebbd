"""The denoiser of `latent-small`: a U-Net of `z_t` that is handed the context as layers, already moved on.

```text
context --find_layers--> paths --PathNetwork--> next step --+-- z_t says which step was taken
   |                                                        v
   +--aligned on each path--> U-Net --> pictures --> slid and stacked --> U-Net of z_t, t, z_prev --> z_next
```

Each picture is drawn once and slid by its summed steps, so it does not blur as a rollout goes on. The last U-Net adds
what sliding cannot: whatever appears, grows or bends.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from cvf.models.blocks import Conv, Head, UNet
from cvf.models.interfaces import Context, Randn
from cvf.models.path_network import TRAITS, Move, Path, PathNetwork
from cvf.models.sliding_layers import (
    SlidingLayers,
    blur,
    correlate,
    edges,
    filter_axes,
    find_layers,
    slide,
    slide_matrix,
)
from cvf.scheduler import g

_VIEWS = 7  # of the context that each layer's picture is drawn from
_TINY = 1e-6


class LayeredMemory(NamedTuple):
    z_prev: Tensor  # (B, C, h, w)
    variance: Tensor  # zeros: the doubt is about each layer's step, not about each cell
    pictures: Tensor  # (B, K, C + features + 1, h, w): a latent, hints for the last U-Net, and the logit of being seen
    templates: Tensor  # (B, K, C, h, w): the edges by which each layer is recognised
    path: Path
    step: Move  # to the next frame, before `z_t` is seen


class Evidence(NamedTuple):
    """What `z_t` holds of the next latent: `signal = t z_next + noise`."""

    signal: Tensor  # (B, C, h, w)
    noise: Tensor  # (B,): its standard deviation, up to one factor


class LayeredDenoiser(ModelMixin, ConfigMixin):
    """Predicts the next spatial latent from `z_t`, `t` and the last `context_length` latents.

    Args:
        layers: Motions that are told apart, the background's included.
        max_step: Cells that a layer can move along each axis in one frame.
        features: Channels that slide with each layer, beside its latent.
    """

    @register_to_config
    def __init__(
        self,
        latent_channels: int = 4,
        context_length: int = 10,
        layers: int = 3,
        max_step: int = 3,
        features: int = 1,
        picture_widths: tuple[int, ...] = (32, 48),
        frame_widths: tuple[int, ...] = (24, 32),
        path_width: int = 128,
        path_depth: int = 2,
    ) -> None:
        super().__init__()
        if context_length < 2:
            raise ValueError(f"context_length must be at least 2, to show motion, got {context_length}")
        self.latent_kind = f"maps of {latent_channels} channels"
        self.picture_in = Conv(_VIEWS * latent_channels, picture_widths[0], 4, 2)
        self.picture_net = UNet(picture_widths)
        self.picture_out = Head(picture_widths[0], latent_channels + features + 3, 3, upscale=2)
        self.traits = Conv(picture_widths[0], TRAITS, 1)
        self.path_net = PathNetwork(context_length - 1, path_width, path_depth, max_step + 1)
        self.frame_in = Conv(3 * latent_channels + features + 1, frame_widths[0], 4, 2)
        self.frame_net = UNet(frame_widths)
        self.frame_out = Head(frame_widths[0], latent_channels, 3, upscale=2)
        # Standard deviations: the factor of the bridge's noise, and what is wrong in a rightly placed layer.
        self.log_noise = nn.Parameter(torch.tensor(0.7).log())
        self.log_misfit = nn.Parameter(torch.tensor(0.3).log())

    def begin(self, context: Context) -> LayeredMemory:
        latents = context.latents[:, -self.config.context_length :].float()
        if latents.shape[1] == 1:  # a photo stands still
            latents = latents.expand(-1, 2, -1, -1, -1)
        layers = find_layers(latents, self.config.layers, self.config.max_step)
        pictures, origin, traits = self._draw_layers(latents, layers)
        steps = layers.paths.diff(dim=2).mT
        missing = self.config.context_length - latents.shape[1]  # a short context repeats its first step
        steps = F.pad(steps, (missing, 0, 0, 0), "replicate")
        half_size = (origin.new_tensor([latents.shape[-1], latents.shape[-2]]) / 2).expand(len(origin), 1, 2)
        path = Path(steps, torch.zeros_like(origin), origin, half_size, traits)
        z_prev = latents[:, -1]
        return LayeredMemory(z_prev, torch.zeros_like(z_prev), pictures, layers.templates, path, self.path_net(path))

    def forward(self, z_t: Tensor, t: Tensor, memory: LayeredMemory) -> Tensor:
        evidence = self.evidence(z_t.float(), t, memory)
        variance = (self.log_noise.exp() * evidence.noise) ** 2 + (self.log_misfit.exp() * t) ** 2 + _TINY
        stacked = self._stack(memory, self._step_errors(memory, evidence.signal, t, variance))
        guess = stacked[:, : self.config.latent_channels]

        t, variance = t.view(-1, 1, 1, 1), variance.view(-1, 1, 1, 1)
        surprise = (t > 0) * (evidence.signal - t * guess) / variance.sqrt()
        # The factors give latents a spread near 1, and keep the noise in `surprise` below it.
        inputs = [2 * stacked, 2 * memory.z_prev, surprise / 4, t.expand_as(guess[:, :1])]
        return guess + self.frame_out(self.frame_net(self.frame_in(torch.cat(inputs, 1)))[0])

    def evidence(self, z_t: Tensor, t: Tensor, memory: LayeredMemory) -> Evidence:
        """Equation 1, less the part that is known: `z_t - (1-t) z_prev = t z_next + g(t)/sqrt(2) noise`."""
        return Evidence(z_t - (1 - t).view(-1, 1, 1, 1) * memory.z_prev, g(t))

    def noise(self, memory: LayeredMemory, randn: Randn) -> Tensor:
        return randn(tuple(memory.z_prev.shape))

    def new_latents(self, z_next: Tensor) -> list[Tensor]:
        return [z_next]

    def advance(self, memory: LayeredMemory, z_next: Tensor) -> LayeredMemory:
        with torch.no_grad():  # each layer takes the step that `z_next` shows
            end = z_next.new_ones(len(z_next))
            chances = self._step_errors(memory, z_next, end, end * self.log_misfit.exp() ** 2)
            error = (chances * self._error_sizes()).sum(-1)
        path = memory.path.after(memory.step.mean + error)
        return memory._replace(z_prev=z_next, path=path, step=self.path_net(path))

    def _draw_layers(self, latents: Tensor, layers: SlidingLayers) -> tuple[Tensor, Tensor, Tensor]:
        """Each layer's picture, centre and traits, from the context as seen when moving with that layer."""
        aligned = slide(latents[:, None], -layers.paths)
        mean, last = aligned.mean(2), aligned[:, :, -1]
        unrest = (aligned - mean[:, :, None]).abs().mean(2)
        others = layers.templates.sum(1, keepdim=True) - layers.templates
        views = [mean, aligned.amin(2), unrest, aligned[:, :, -3:].mean(2), last, 3 * layers.templates, 3 * others]
        hidden = self.picture_net(self.picture_in(2 * torch.cat(views, 2).flatten(0, 1)))[0]
        outputs = self.picture_out(hidden).unflatten(0, mean.shape[:2])
        change, features, recency, seen, focus = outputs.split([mean.shape[2], self.config.features, 1, 1, 1], 2)

        # Before any training, a layer is seen where its edges are, and its centre is theirs.
        energy = layers.templates.square().sum(2, keepdim=True)
        latent = torch.lerp(mean, last, (4 * recency).sigmoid()) + change
        pictures = torch.cat([latent, features, 4 * (seen + blur(energy, 1.0).sqrt())], 2)
        weights = (focus + (energy + _TINY).log()).flatten(2).softmax(2).view_as(focus[:, :, 0])
        origin = torch.stack([_mean_place(weights.sum(2)), _mean_place(weights.sum(3))], 2)
        coarse_weights = F.avg_pool2d(weights.flatten(0, 1)[:, None], 2, divisor_override=1)
        traits = self.traits((hidden * coarse_weights).sum((2, 3), keepdim=True))
        return pictures, origin, traits.float().view(*origin.shape[:2], TRAITS)

    def _error_sizes(self) -> Tensor:
        """By how many cells a step can differ from the expected one: at most, a layer turns right round."""
        return torch.arange(-2 * self.config.max_step, 2 * self.config.max_step + 1, device=self.device)

    def _step_errors(self, memory: LayeredMemory, signal: Tensor, t: Tensor, variance: Tensor) -> Tensor:
        """The chance `(B, K, 2, sizes)` of each error in the expected step, given `signal = t z_next + noise`.

        Bayes' rule: the path network's prior, times the Gaussian likelihood of the layer's edges being there.
        """
        sizes = self._error_sizes()
        log_prior = -sizes.abs() / memory.step.spread.detach()[..., None]
        if not t.any():  # the start of the bridge says nothing
            return log_prior.softmax(-1)
        with torch.no_grad():
            placed = slide(memory.templates, memory.path.offset + memory.step.mean)
            others = placed.sum(1, keepdim=True) - placed
            own = edges(signal)[:, None] - t.view(-1, 1, 1, 1, 1) * others
            matches = correlate(own, placed, margin=len(sizes) // 2 + 2)[:, :, sizes[:, None], sizes]
        log_likelihood = (t / variance).view(-1, 1, 1, 1) * matches
        logits = log_likelihood + log_prior[:, :, 0, None, :] + log_prior[:, :, 1, :, None]
        joint = logits.flatten(2).softmax(2).view_as(logits)
        return torch.stack([joint.sum(2), joint.sum(3)], 2)

    def _stack(self, memory: LayeredMemory, chances: Tensor) -> Tensor:
        """The layers one step on, averaged over where each may be, and blended by which is seen."""
        offset = memory.path.offset + memory.step.mean

        def matrix(axis: int, length: int) -> Tensor:
            scatter = torch.tensordot(chances[:, :, axis], slide_matrix(self._error_sizes().float(), length), 1)
            return scatter @ slide_matrix(offset[:, :, axis], length)

        height, width = memory.z_prev.shape[-2:]
        with torch.autocast(offset.device.type, enabled=False):
            placed = filter_axes(memory.pictures, matrix(1, height), matrix(0, width))
        return (placed[:, :, -1:].softmax(1) * placed[:, :, :-1]).sum(1)


def _mean_place(weights: Tensor) -> Tensor:
    """The mean cell under `weights` `(..., length)`, from the middle."""
    length = weights.shape[-1]
    return (weights * (torch.arange(length, device=weights.device) - (length - 1) / 2)).sum(-1)
