"""Rollout training of the default predictor: it is scored on the frames that it really produces."""

from itertools import islice
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from cvf.data.windows import WindowSampler
from cvf.media import to_tensor
from cvf.models.conv_denoiser import ConvDenoiser, ConvMemory
from cvf.models.interfaces import Randn, map_tensors
from cvf.models.motion_autoencoder import MotionAutoencoder, Scene
from cvf.models.painter import blend
from cvf.motion import FLOW_STRIDE, chain
from cvf.pipelines.rollout import rollout
from cvf.scheduler import CVFScheduler
from cvf.training.objective import Batch, Example, Objective, bridge_loss, log_error, seeded_randn, sparse_canvas

_SCORED = 4  # frames of each rollout that are drawn and compared: the first, and one from each third of the rest
_SAMPLING_STEPS = 5


class MotionObjective(Objective):
    """Every clip trains the one-step guess on its error; a share of them also train two samples on their CRPS."""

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
        negative = np.uint8(255 * (rng.random() < 0.25))  # the same motion in another picture
        return {
            "context": window.frames(range(self.context)) ^ negative,
            "backward": window.flows(last, 0).flip(0),
            "forward": window.flows(last, last + self.horizon),
            "scored": scored,
            "targets": window.frames((self.context + scored).tolist())[:, ::2, ::2] ^ negative,
        }

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        seen = self.context if torch.rand(1, generator=generator) > 0.14 else _shorter(self.context, generator)
        frames = to_tensor(batch["context"][:, -seen:])
        context, scene = self.autoencoder.encode(frames, frames[:, -1], batch["backward"][:, self.context - seen :])
        memory, randn = self.denoiser.begin(context), seeded_randn(generator, frames.device)
        true, targets = chain(batch["forward"], FLOW_STRIDE), to_tensor(batch["targets"])
        # Errors count relative to the motion of their clip, or fast clips would be all that matters.
        unit = true.abs().mean((2, 3, 4), keepdim=True) + 0.1 * _ages(true).sqrt()

        displacement, doubt = self._roll(memory, scene, 1, randn)
        made, mask = self._draw(scene, displacement, doubt, batch["scored"])
        miss = (displacement - true).abs().mean(2, keepdim=True)
        spread = doubt + 0.02
        bridge = bridge_loss(self.denoiser, self.scheduler, memory, true[:, 0], generator, unit[:, 0] + memory.scale)
        losses = {
            "pixels": log_error(made, targets).mean(),
            "paint": (1 - mask).mean(),
            "flow": (miss / unit).mean(),
            "bending": _bending(displacement, unit),
            "doubt": (miss.detach() / spread + spread.log()).mean(),
            "bridge": bridge.log1p().mean(),  # flow errors have heavy tails
        }

        twice = torch.arange(max(1, len(frames) // 3), device=frames.device).repeat(2)
        memory, scene = map_tensors(itemgetter(twice), memory), map_tensors(itemgetter(twice), scene)
        displacement, doubt = self._roll(memory, scene, _SAMPLING_STEPS, randn)
        made, mask = self._draw(scene, displacement, doubt, batch["scored"][twice])
        stillness = (targets - frames[:, -1:, :, ::2, ::2])[twice].abs().mean((1, 2, 3, 4), keepdim=True) + 0.01
        losses["sample_pixels"] = _crps(made / stillness, targets[twice] / stillness)
        losses["sample_paint"] = (1 - mask).mean()
        losses["sample_flow"] = _motion_crps(displacement, true[twice], unit[twice])
        losses["sample_bending"] = _bending(displacement, unit[twice])
        return losses

    def _roll(self, memory: ConvMemory, scene: Scene, steps: int, randn: Randn) -> tuple[Tensor, Tensor]:
        """Displacement and doubt at each frame, `(B, T, C, h, w)`."""
        scenes = []
        for latent, variance in islice(rollout(self.denoiser, self.scheduler, memory, steps, randn), self.horizon):
            scenes.append(scene := self.autoencoder.move(scene, latent, variance))
        return torch.stack([s.displacement for s in scenes], 1), torch.stack([s.doubt for s in scenes], 1)

    def _draw(self, scene: Scene, displacement: Tensor, doubt: Tensor, scored: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.arange(len(scored), device=scored.device).repeat_interleave(scored.shape[1])
        at = (rows, scored.flatten())
        layers = self.autoencoder(
            Scene(scene.canvas, scene.thumbnail[rows], scene.depth[rows], displacement[at], doubt[at].detach())
        )
        return blend(sparse_canvas(scene.canvas), layers).unflatten(0, scored.shape), layers.mask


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
