"""Rollout training of the default predictor: it is scored on the frames that it really produces."""

from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cvf.data.windows import WindowSampler
from cvf.media import to_tensor
from cvf.models.conv_denoiser import ConvDenoiser, ConvMemory
from cvf.models.interfaces import Randn, map_tensors
from cvf.models.motion_autoencoder import MotionAutoencoder, MotionScene
from cvf.motion import FLOW_STRIDE, chain
from cvf.pipelines.rollout import rollout
from cvf.scheduler import CVFScheduler
from cvf.training.objective import (
    Batch,
    Example,
    Objective,
    bridge_loss,
    draw_sparsely,
    laplace_loss,
    log_error,
    seeded_randn,
)

_SCORED = 4  # frames of each rollout that are drawn and compared: the first, and one from each third of the rest
_SAMPLING_STEPS = 5
_SAMPLED_SHARE = 3  # one clip in this many is also sampled, twice
_NEGATIVE_SHARE = 0.25  # of the clips are shown in negative: the same motion in another picture
_SHORT_CONTEXT_SHARE = 0.14  # of the batches, so that the model also serves a short clip or a still
_FLOW_NOISE = 0.1  # working pixels a frame, which add up as a random walk
_LEAST_ERROR = 0.02  # working pixels: a floor that keeps the expected error's likelihood finite
_LEAST_CHANGE = 0.01  # of the brightness range, for clips in which nothing happens


class _Future(NamedTuple):
    """A rollout. Its flow is there for every frame, and its pictures for those that are scored."""

    displacement: Tensor  # (B, T, 2, h, w)
    error: Tensor  # (B, T, 1, h, w): the model's own estimate of it
    frames: Tensor  # (B, scored, 3, H/2, W/2)
    paint: Tensor  # the mean share of those that is painted


class MotionObjective(Objective):
    """Every clip trains the one-step guess on its error; a share of them also train two samples on their CRPS.

    `CRPS = E|X - y| - E|X - X'| / 2` is least when samples `X` and `X'` are drawn from the law of the truth `y`.
    """

    def __init__(
        self, autoencoder: MotionAutoencoder, denoiser: ConvDenoiser, scheduler: CVFScheduler, horizon: int
    ) -> None:
        super().__init__()
        self.autoencoder, self.denoiser, self.scheduler, self.horizon = autoencoder, denoiser, scheduler, horizon
        self.context = denoiser.config.context_length + 1
        self.window_length = self.context + horizon

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        window, last = windows.draw(rng), self.context - 1
        later = np.array_split(np.arange(1, self.horizon), _SCORED - 1)
        scored = np.array([0, *(rng.choice(part) for part in later if len(part))])
        negative = np.uint8(255 * (rng.random() < _NEGATIVE_SHARE))
        return {
            "context": window.frames(range(self.context)) ^ negative,
            "backward": window.flows(last, 0).flip(0),
            "forward": window.flows(last, last + self.horizon),
            "scored": scored,
            "targets": window.frames((self.context + scored).tolist())[:, ::2, ::2] ^ negative,
        }

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        is_whole = torch.rand(1, generator=generator) > _SHORT_CONTEXT_SHARE
        seen = self.context if is_whole else _shorter(self.context, generator)
        frames = to_tensor(batch["context"][:, -seen:])
        travelled = chain(batch["backward"][:, self.context - seen :].flip(1), FLOW_STRIDE)
        context, scene = self.autoencoder.encode(frames, frames[:, -1], travelled=travelled)
        memory, randn = self.denoiser.begin(context), seeded_randn(generator, frames.device)
        true, targets = chain(batch["forward"], FLOW_STRIDE), to_tensor(batch["targets"])
        # Errors count relative to the motion of their clip, or fast clips would be all that matters.
        unit = true.abs().mean((2, 3, 4), keepdim=True) + _FLOW_NOISE * _ages(true).sqrt()
        change = (targets - frames[:, -1:, :, ::2, ::2]).abs().mean((1, 2, 3, 4), keepdim=True) + _LEAST_CHANGE

        guess = self._future(memory, scene, 1, randn, batch["scored"])
        miss = (guess.displacement - true).abs().mean(2, keepdim=True)
        first_unit = unit[:, 0] + memory.evidence.scale
        bridge = bridge_loss(self.denoiser, self.scheduler, memory, true[:, 0], generator, first_unit)

        twice = torch.arange(max(1, len(frames) // _SAMPLED_SHARE), device=frames.device).repeat(2)
        memory, scene = map_tensors(itemgetter(twice), memory), map_tensors(itemgetter(twice), scene)
        samples = self._future(memory, scene, _SAMPLING_STEPS, randn, batch["scored"][twice])
        return {
            "pixels": log_error(guess.frames, targets).mean(),
            "paint": guess.paint,
            "flow": (miss / unit).mean(),
            "bending": _bending(guess.displacement, unit),
            "doubt": laplace_loss(miss, guess.error + _LEAST_ERROR),
            "bridge": bridge.log1p().mean(),  # flow errors have heavy tails
            "sample_pixels": _crps(samples.frames / change[twice], (targets / change)[twice]),
            "sample_paint": samples.paint,
            "sample_flow": _motion_crps(samples.displacement, true[twice], unit[twice]),
            "sample_bending": _bending(samples.displacement, unit[twice]),
        }

    def _future(self, memory: ConvMemory, start: MotionScene, steps: int, randn: Randn, scored: Tensor) -> _Future:
        """Roll out with `steps` on each bridge, and draw the frames `scored` `(B, count)`."""
        scene, scenes = start, []
        for latent, variance in islice(rollout(self.denoiser, self.scheduler, memory, steps, randn), self.horizon):
            scenes.append(scene := self.autoencoder.move(scene, latent, variance))
        displacement = torch.stack([scene.displacement for scene in scenes], 1)
        error = torch.stack([scene.error for scene in scenes], 1)

        clips = torch.arange(len(scored), device=scored.device).repeat_interleave(scored.shape[1])
        chosen = map_tensors(itemgetter(clips), start)._replace(
            displacement=displacement[clips, scored.flatten()], error=error[clips, scored.flatten()].detach()
        )
        maps = self.autoencoder(chosen)
        frames = draw_sparsely(maps, chosen.pixels).unflatten(0, scored.shape)
        return _Future(displacement, error, frames, (1 - maps.mask).mean())


def _shorter(context: int, generator: torch.Generator) -> int:
    """A shorter context; half of them are a single still."""
    return max(1, int(torch.randint(4 - context, context, (1,), generator=generator).clamp(max=context - 1)))


def _ages(displacement: Tensor) -> Tensor:
    return torch.arange(1, displacement.shape[1] + 1, device=displacement.device).view(-1, 1, 1, 1)


def _crps(samples: Tensor, true: Tensor) -> Tensor:
    """The unbiased CRPS of two samples, held in the two halves of the batch."""
    first, second = samples.chunk(2)
    return (samples - true).abs().mean() - (first - second).abs().mean() / 2


def _motion_crps(displacement: Tensor, true: Tensor, unit: Tensor) -> Tensor:
    """CRPS of where things are and of how fast they go; the first alone allows jitter."""
    made, real = displacement[..., 1::3, 1::3], true[..., 1::3, 1::3]
    places = _crps(made / unit, real / unit)
    if made.shape[1] == 1:  # a single frame has no speed
        return places
    per_frame = _ages(true)[1:] / unit[:, 1:]
    return places + _crps(made.diff(dim=1) * per_frame, real.diff(dim=1) * per_frame)


def _bending(displacement: Tensor, unit: Tensor) -> Tensor:
    """Zero for motion that is affine piece by piece, large for jelly, which no score of single pixels can see.

    The logarithm keeps the one large step at an object's edge affordable.
    """
    every_fourth = slice(min(1, displacement.shape[1] - 1), None, 4)  # from the second frame, if there is one
    field = displacement[:, every_fourth] / unit[:, every_fourth].sqrt()
    grids = (field, field[..., 1::3, 1::3])
    return torch.stack([grid.diff(2, dim).abs().log1p().mean() for grid in grids for dim in (3, 4)]).sum()
