"""From a rollout's scenes to frames, for the futures of one clip."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from cvf.models.interfaces import Autoencoder
from cvf.pipelines.observation import Observation
from cvf.pipelines.steering import Steering
from cvf.render import Layer, render
from cvf.scene.layered_clip import LayeredClip

_CERTAIN = 0.9  # where all motion is this steady there is nothing to hedge


class Drawing:
    """Draws the clip's own layers along the predicted motion, or what the autoencoder decodes.

    Args:
        reach: For how many frames things may move.
        hedge: Leave a motion model's frames to its decoder too, which softens what is uncertain.
        is_reused: Whether more than one frame will be drawn.
    """

    def __init__(
        self,
        seen: Observation,
        autoencoder: Autoencoder,
        device: torch.device,
        *,
        reach: int,
        hedge: bool,
        is_reused: bool = True,
        steering: Steering | None = None,
    ) -> None:
        self._autoencoder, self._steering, self._fixed = autoencoder, steering, seen.fixed
        self._size, self._clip = (seen.last.shape[0], seen.last.shape[1]), None
        if seen.footage and (not hedge or seen.footage.layout.steadiness.min() > _CERTAIN):
            if steering:
                footage = seen.footage._replace(picture=steering.picture)
                self._clip = LayeredClip(footage, reach * seen.pace, device, steering.taken, steering.camera)
            else:
                self._clip = LayeredClip(seen.footage, reach * seen.pace, device, is_reused=is_reused)
        self._may_tint = self._clip is None and seen.is_grey

    def frames(self, scenes: Sequence[Any], numbers: Sequence[int]) -> Iterator[Tensor]:
        """Draw `scenes`, which are the new frames `numbers`, counted from 1."""
        stacks = self._layered(self._clip, scenes, numbers) if self._clip else self._decoded(scenes, numbers)
        for number, layers in zip(numbers, stacks):
            steered = self._steering.object_layers(number) if self._steering else []
            frames = render([*layers, *steered, *self._fixed], self._size)
            yield frames.copy_(frames[:, 1:2].clone()) if self._may_tint else frames

    def _layered(self, clip: LayeredClip, scenes: Sequence[Any], numbers: Sequence[int]) -> Iterator[list[Layer]]:
        displacement, copies = torch.cat([scene.displacement for scene in scenes]), len(scenes[0].displacement)
        if not (steering := self._steering):
            return clip.layers(displacement, copies)
        background = clip.background_motion(displacement)
        pulls = map(steering.pull, numbers, background.displacement().split(copies))
        background = background._replace(bend=background.bend + torch.cat(list(pulls)))
        views = [steering.camera[number] for number in numbers] if steering.camera else None
        return clip.layers(displacement, copies, background, views)

    def _decoded(self, scenes: Sequence[Any], numbers: Sequence[int]) -> Iterator[list[Layer]]:
        if not (steering := self._steering):
            return self._autoencoder.decode(scenes)
        decoded = self._autoencoder.decode(list(map(steering.background, numbers, scenes)))
        return map(steering.as_camera_sees, numbers, decoded)
