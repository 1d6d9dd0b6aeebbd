"""Rollout training of the default predictor: it is scored on the frames that it really produces."""

from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.data.windows import Window, WindowSampler
from cvf.media import to_tensor
from cvf.models.conv_denoiser import ConvDenoiser, ConvMemory
from cvf.models.interfaces import ObservedMotion, Randn, map_tensors
from cvf.models.motion_autoencoder import MotionAutoencoder, MotionScene
from cvf.motion import FLOW_STRIDE, chain
from cvf.pipelines.forecasting import REACH
from cvf.pipelines.observation import Observer
from cvf.pipelines.rollout import rollout
from cvf.scheduler import CVFScheduler
from cvf.training.layer_stack import STEP, LayerStack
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

_SCORED_FROM = (1, 4, 9)  # one frame of each rollout is drawn from each of these on, and so is the first
_SAMPLING_STEPS, _EXACT_STEPS = 5, 2  # with the exact posterior, two steps draw the same sample as more
_SAMPLED_SHARE = 4  # one clip in this many is also sampled, twice
_NEGATIVE_SHARE = 0.25  # of the clips are shown in negative: the same motion in another picture
_SHORT_CONTEXT_SHARE = 0.08  # of the clips, so that the model also serves a short clip or a still
_FLOW_NOISE = 0.1  # working pixels a frame, which add up as a random walk
_LEAST_ERROR = 0.02  # working pixels: a floor that keeps the expected error's likelihood finite
_LEAST_CHANGE = 0.01  # of the brightness range, for clips in which nothing happens
_PATCH, _LEAST_CONTRAST = 4, 0.03**2  # drawn pixels each way, and the variance under which a patch counts as flat
_CPU = torch.device("cpu")


class _Future(NamedTuple):
    displacement: Tensor  # (B, T, 2, h, w)
    error: Tensor  # (B, T, 1, h, w): the model's own estimate of it


class MotionObjective(Objective):
    """Every clip trains the one-step guess on its error; a share of them also train two samples on their CRPS.

    Clips are observed and drawn as in a prediction. The painter, which only a hedged one uses, learns on the side.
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
        window, pictures = self._without_repeats(windows.draw(rng))
        past, future = np.split(pictures, [self.context])
        if rng.random() < _SHORT_CONTEXT_SHARE:
            past = past[-rng.choice([1, rng.integers(1, self.context)]) :]
        negative = np.uint8(255 * (rng.random() < _NEGATIVE_SHARE))
        observer = Observer(self.autoencoder, self.context, window.video.size, window.video.size, _CPU)
        for frame in window.frames(past.tolist()) ^ negative:
            observer.add(frame)
        seen = observer.observe(REACH)
        assert seen.footage

        # To fill the batch, the oldest picture is shown again.
        motion, ages = seen.motion(_CPU), np.arange(self.context).clip(max=len(seen.context) - 1)
        offsets = [F.pad(each, (0,) * 6 + (1, 0))[:, ages[1:]] for each in (motion.travelled, motion.camera)]
        motion = motion._replace(travelled=offsets[0], camera=offsets[1])

        # Repeats leave fewer pictures than the horizon. The last stands in for the rest, which are not scored.
        frames = np.arange(self.horizon).clip(max=len(future) - 1)
        scored = np.array([rng.choice(part) for part in np.split(frames, _SCORED_FROM) if len(part)])
        travel = chain(window.flows(past[-1], future[-1])[None], FLOW_STRIDE)[0]
        return {
            "context": seen.context[-1 - ages[::-1]],
            **map_tensors(itemgetter(0), motion)._asdict(),
            **LayerStack.of(seen.footage)._asdict(),
            "visible": seen.footage.visible[::STEP, ::STEP].copy(),
            "displacement": travel[future[frames] - past[-1] - 1],
            "is_known": np.arange(self.horizon) < len(future),
            "scored": scored,
            "targets": window.frames(future[scored].tolist())[:, ::STEP, ::STEP] ^ negative,
        }

    def _without_repeats(self, window: Window) -> tuple[Window, np.ndarray]:
        """With the indices of its different pictures. A repeat is easy to predict, and would teach stalling."""
        pictures = window.pictures(self.window_length)
        if not self.context < len(pictures) < self.window_length:
            return window, np.arange(self.window_length)
        return replace(window, crop=None), pictures  # a sliding crop would skip along with the frames

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        motion = ObservedMotion(*(batch[name] for name in ObservedMotion._fields))
        layers = LayerStack(*(batch[name] for name in LayerStack._fields))
        last, scored, visible = to_tensor(layers.picture), batch["scored"], batch["visible"][:, None, None]
        context, scene = self.autoencoder.encode(to_tensor(batch["context"]), last, motion=motion)
        memory, randn = self.denoiser.begin(context), seeded_randn(generator, last.device)
        true, targets = batch["displacement"], to_tensor(batch["targets"]) * visible
        is_known = batch["is_known"][..., None, None, None]
        # Errors count relative to the motion of their clip, or fast clips would be all that matters.
        unit = true.abs().mean((2, 3, 4), keepdim=True) + _FLOW_NOISE * _ages(true).sqrt()
        change = (targets - last[:, None, :, ::STEP, ::STEP] * visible).abs().mean((1, 2, 3, 4), keepdim=True)
        change = change + _LEAST_CHANGE

        guess, clips = self._future(memory, scene, 1, randn), torch.arange(len(last), device=last.device)
        frames = layers.draw(guess.displacement[clips[:, None], scored]) * visible
        miss = (guess.displacement - true).abs().mean(2, keepdim=True)
        first_unit = unit[:, 0] + memory.evidence.scale
        bridge = bridge_loss(self.denoiser, self.scheduler, memory, true[:, 0], generator, first_unit)

        turns = clips % scored.shape[1]  # the painter is shown one frame of each clip
        painted = _Future(*(part[clips, scored[clips, turns]].detach() for part in guess))
        thumbnail = F.avg_pool2d(last, FLOW_STRIDE)
        maps = self.autoencoder(scene._replace(thumbnail=thumbnail, **painted._asdict()))
        hedged = draw_sparsely(maps, last) * visible[:, 0]

        twice = clips[: max(1, len(clips) // _SAMPLED_SHARE)].repeat(2)
        pick = itemgetter(twice)
        memory, scene, layers = map_tensors(pick, memory), map_tensors(pick, scene), map_tensors(pick, layers)
        steps = _EXACT_STEPS if self.denoiser.config.noise_scale else _SAMPLING_STEPS
        samples = self._future(memory, scene, steps, randn).displacement
        sampled = layers.draw(samples[clips.new_tensor(range(len(twice)))[:, None], scored[twice]]) * visible[twice]
        return {
            "pixels": log_error(frames, targets).mean(),
            "structure": _structure_error(frames, targets),
            "flow": (is_known * miss / unit).mean(),
            "bending": _bending(guess.displacement, unit),
            "doubt": laplace_loss(miss, torch.where(is_known, guess.error, miss.detach()) + _LEAST_ERROR),
            "bridge": bridge.log1p().mean(),  # flow errors have heavy tails
            "hedged_pixels": log_error(hedged, targets[clips, turns]).mean(),
            "paint": (1 - maps.mask).mean(),
            "sample_pixels": _crps(sampled / change[twice], (targets / change)[twice]),
            "sample_flow": _motion_crps(samples, true[twice], unit[twice], is_known[twice]),
            "sample_bending": _bending(samples, unit[twice]),
        }

    def _future(self, memory: ConvMemory, start: MotionScene, steps: int, randn: Randn) -> _Future:
        """Roll out with `steps` on each bridge."""
        scene, scenes = start, []
        for latent, variance in islice(rollout(self.denoiser, self.scheduler, memory, steps, randn), self.horizon):
            scenes.append(scene := self.autoencoder.move(scene, latent, variance))
        return _Future(
            displacement=torch.stack([scene.displacement for scene in scenes], 1),
            error=torch.stack([scene.error for scene in scenes], 1),
        )


def _structure_error(made: Tensor, true: Tensor) -> Tensor:
    """One minus SSIM's term for contrast and structure, on patches.

    A patch that misses by much costs no more than one that misses by a little, as it does to the eye. So this favours
    the likeliest motion, where the squared error favours the mean of all that may happen.
    """
    a, b = (frames.flatten(0, 1).mean(1, keepdim=True) for frames in (made, true))
    mean_a, mean_b, aa, bb, ab = F.avg_pool2d(torch.cat([a, b, a * a, b * b, a * b], 1), _PATCH).unbind(1)
    variances = aa - mean_a.square() + bb - mean_b.square()
    return ((variances - 2 * (ab - mean_a * mean_b)) / (variances + _LEAST_CONTRAST)).mean()


def _ages(displacement: Tensor) -> Tensor:
    return torch.arange(1, displacement.shape[1] + 1, device=displacement.device).view(-1, 1, 1, 1)


def _crps(samples: Tensor, true: Tensor) -> Tensor:
    """The unbiased CRPS of two samples, held in the two halves of the batch."""
    first, second = samples.chunk(2)
    return (samples - true).abs().mean() - (first - second).abs().mean() / 2


def _motion_crps(displacement: Tensor, true: Tensor, unit: Tensor, is_known: Tensor) -> Tensor:
    """CRPS of where things are and of how fast they go; the first alone allows jitter."""
    made, real = displacement[..., 1::3, 1::3], true[..., 1::3, 1::3]
    weight = is_known / unit
    places = _crps(made * weight, real * weight)
    if made.shape[1] == 1:  # a single frame has no speed
        return places
    per_frame = _ages(true)[1:] * weight[:, 1:]
    return places + _crps(made.diff(dim=1) * per_frame, real.diff(dim=1) * per_frame)


def _bending(displacement: Tensor, unit: Tensor) -> Tensor:
    """Zero for motion that is affine piece by piece, large for jelly, which no score of single pixels can see.

    The logarithm keeps the one large step at an object's edge affordable.
    """
    every_fourth = slice(min(1, displacement.shape[1] - 1), None, 4)  # from the second frame, if there is one
    field = displacement[:, every_fourth] / unit[:, every_fourth].sqrt()
    grids = (field, field[..., 1::3, 1::3])
    return torch.stack([grid.diff(2, dim).abs().log1p().mean() for grid in grids for dim in (3, 4)]).sum()
