"""Motion from the bridge: the frames that follow a batch of clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from cvf.media import Clip, to_tensor
from cvf.models.interfaces import Autoencoder, Denoiser, map_tensors
from cvf.pipelines.direction import Direction
from cvf.pipelines.observation import observe
from cvf.pipelines.results import Tensors
from cvf.pipelines.rollout import rollout
from cvf.pipelines.steering import Steering
from cvf.render import as_pixels, render
from cvf.scene import Outliner
from cvf.scheduler import CVFScheduler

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


class _Moment(NamedTuple):
    frame: int  # counted from 1
    scenes: list[Any]  # one for each clip, with its futures in the batch
    latent: Tensor  # of the whole batch, which led to it


class Forecast:
    """Observes the clips when it is made. The denoiser takes them as one batch, and each is drawn by itself."""

    @torch.inference_mode()
    def __init__(
        self,
        request: Request,
        autoencoder: Autoencoder,
        denoiser: Denoiser,
        scheduler: CVFScheduler,
        outliner: Outliner | None,
        device: torch.device,
    ) -> None:
        self.request, self.autoencoder = request, autoencoder
        height, width = request.clips[0].frames.shape[1:3]
        self.size = (height, width)
        self.observations = [
            observe(clip.frames, autoencoder.working_size(*self.size), device) for clip in request.clips
        ]

        memories, self.scenes = [], []
        for seen in self.observations:
            context, scene = autoencoder.encode(
                to_tensor(seen.context[None], device), as_pixels(seen.last[None], device)
            )
            memories.append(_repeated(denoiser.begin(context), request.copies))
            self.scenes.append(_repeated(scene, request.copies))
        memory = map_tensors(lambda *parts: torch.cat(parts), *memories) if len(memories) > 1 else memories[0]
        generator = list(request.generator) if isinstance(request.generator, Sequence) else request.generator
        randn = partial(randn_tensor, generator=generator, device=device)
        self.latents = rollout(denoiser, scheduler, memory, request.num_inference_steps, randn)

        self.steerings = [
            Steering(seen.last, scene, direction, outliner)
            for seen, scene, direction in zip(self.observations, self.scenes, request.directions or ())
        ]

    def frames(self, at_once: int, uncertainty: bool = False) -> Iterator[Tensors]:
        """Decodes `at_once` frames together, and so runs that far ahead of the caller."""
        moments = islice(self._moments(), self.request.total)
        while several := list(islice(moments, at_once)):
            drawn = zip(*(self._draw(clip, several) for clip in range(len(self.observations))))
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

    def _draw(self, clip: int, moments: list[_Moment]) -> Iterator[Tensor]:
        fixed, steering = self.observations[clip].fixed, self.steerings[clip] if self.steerings else None
        scenes = [steering.background(m.frame, m.scenes[clip]) if steering else m.scenes[clip] for m in moments]
        for moment, layers in zip(moments, self.autoencoder.decode(scenes)):
            yield render([*(steering.layers(moment.frame, layers) if steering else layers), *fixed], self.size)


def _repeated(bundle: Any, copies: int) -> Any:
    """The scene or memory of one clip, for each of its futures. Nothing is copied."""
    return map_tensors(lambda part: part.expand(copies, *part.shape[1:]), bundle) if copies > 1 else bundle
