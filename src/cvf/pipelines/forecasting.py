"""Motion from the bridge: the frames that follow a batch of clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from cvf.media import Clip, resize, to_tensor
from cvf.models.interfaces import Autoencoder, Context, Denoiser, MotionEncoder, map_tensors
from cvf.pipelines.direction import Direction
from cvf.pipelines.drawing import Drawing
from cvf.pipelines.observation import Observation, Observer
from cvf.pipelines.results import Tensors
from cvf.pipelines.rollout import rollout
from cvf.pipelines.steering import Steering, held_pixels
from cvf.render import as_pixels
from cvf.scene import Outliner
from cvf.scheduler import CVFScheduler

# The share of the last real velocity in each of the first new frames.
_KEPT_SPEED = (1.0, 1.0, 1.0, 1.0, 0.8, 0.6, 0.4, 0.2)
REACH = 30  # frames' worth of the context's motion that a rollout makes before that has faded

Generators = torch.Generator | Sequence[torch.Generator] | None


@dataclass(frozen=True)
class Request:
    """A checked call."""

    clips: list[Clip]
    directions: list[Direction] | None  # one for each clip, if they are steered
    total: int | None  # frames to make
    copies: int  # futures for each clip
    num_inference_steps: int
    slow_motion: int
    generator: Generators
    hedge: bool
    keep_speed: bool


class Predictor(NamedTuple):
    """A pipeline's parts, as they are at the time of a call."""

    autoencoder: Autoencoder
    denoiser: Denoiser
    scheduler: CVFScheduler
    context_frames: int
    device: torch.device

    def observer(self, frame: np.ndarray) -> Observer:
        """For frames of the size of `frame`."""
        size = (frame.shape[0], frame.shape[1])
        return Observer(self.autoencoder, self.context_frames, size, self.autoencoder.working_size(*size), self.device)

    def encode(self, seen: Observation) -> tuple[Context, Any]:
        frames, last = to_tensor(seen.context[None], self.device), as_pixels(seen.last[None], self.device)
        if seen.footage is None:
            return self.autoencoder.encode(frames, last)

        context, scene = cast(MotionEncoder, self.autoencoder).encode(frames, last, motion=seen.motion(self.device))
        if seen.fixed:  # paint takes its colours from the picture alone
            thumbnail = to_tensor(resize(seen.last, seen.footage.layout.background.shape)[None], self.device)
            scene = scene.showing(last, thumbnail, scene.displacement)
        return context, scene


class _Moment(NamedTuple):
    frame: int  # counted from 1
    scenes: list[Any]  # one for each clip, with its futures in the batch
    latent: Tensor  # of the whole batch, which led to it


class Forecast:
    """Observes the clips when it is made. The denoiser takes them as one batch, and each is drawn by itself."""

    @torch.inference_mode()
    def __init__(self, request: Request, predictor: Predictor, outliner: Outliner | None) -> None:
        self.request, self.autoencoder = request, predictor.autoencoder
        self.scenes: list[Any] = []
        self.drawings: list[Drawing] = []
        device, memories, velocities = predictor.device, [], []
        for index, clip in enumerate(request.clips):
            observer = predictor.observer(clip.frames[-1])
            for frame in clip.frames:
                observer.add(frame)
            direction = request.directions[index] if request.directions else None
            seen = observer.observe(REACH, held_pixels(direction, observer.size) if direction else None)
            context, scene = predictor.encode(seen)
            if request.keep_speed and seen.footage:
                recent = context.latents[:, -2:]  # two steps, since one is noisy
                velocities.append(_repeated(recent.sum(1) / max(recent.shape[1], 1), request.copies))
            steering = Steering(seen.last, scene, direction, outliner) if direction else None
            memories.append(_repeated(predictor.denoiser.begin(context), request.copies))
            self.scenes.append(_repeated(scene, request.copies))
            self.drawings.append(
                Drawing(seen, self.autoencoder, device, reach=REACH, hedge=request.hedge, steering=steering)
            )

        memory = map_tensors(lambda *parts: torch.cat(parts), *memories) if len(memories) > 1 else memories[0]
        generator = list(request.generator) if isinstance(request.generator, Sequence) else request.generator
        randn = partial(randn_tensor, generator=generator, device=device)
        self.latents = rollout(predictor.denoiser, predictor.scheduler, memory, request.num_inference_steps, randn)
        if velocities:
            self.latents = _eased_in(self.latents, torch.cat(velocities))

    def frames(self, at_once: int, uncertainty: bool = False) -> Iterator[Tensors]:
        """Decodes `at_once` frames together, and so runs that far ahead of the caller."""
        moments = islice(self._moments(), self.request.total)
        while several := list(islice(moments, at_once)):
            numbers, by_clip = [moment.frame for moment in several], zip(*(moment.scenes for moment in several))
            drawn = zip(*(drawing.frames(scenes, numbers) for drawing, scenes in zip(self.drawings, by_clip)))
            for moment, frames in zip(several, drawn):
                tensors = {"frames": torch.cat(frames) if len(frames) > 1 else frames[0], "latents": moment.latent}
                if uncertainty:
                    tensors["uncertainty"] = torch.cat([scene.uncertainty() for scene in moment.scenes])
                yield tensors

    def _moments(self) -> Iterator[_Moment]:
        scenes, slow_motion, frame = self.scenes, self.request.slow_motion, 0
        for latent, variance in self.latents:
            for part in range(1, slow_motion + 1):
                frame += 1
                yield _Moment(frame, self._moved(scenes, latent, variance, part / slow_motion), latent)
            scenes = self._moved(scenes, latent, variance, 1.0)  # a callback may have changed `latent`

    def _moved(self, scenes: list[Any], latent: Tensor, variance: Tensor, fraction: float) -> list[Any]:
        shares = zip(scenes, latent.split(self.request.copies), variance.split(self.request.copies))
        return [self.autoencoder.move(*share, fraction) for share in shares]


def _eased_in(latents: Iterator[tuple[Tensor, Tensor]], velocity: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The forecast slows unsteady motion at once, which is likeliest but shows as a jolt. This slows it gradually."""
    for share, (latent, variance) in zip(_KEPT_SPEED, latents):
        yield torch.lerp(latent, velocity, share), variance
    yield from latents


def _repeated(bundle: Any, copies: int) -> Any:
    """The scene or memory of one clip, for each of its futures. Nothing is copied."""
    return map_tensors(lambda part: part.expand(copies, *part.shape[1:]), bundle) if copies > 1 else bundle
