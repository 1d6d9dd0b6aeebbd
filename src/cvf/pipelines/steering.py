"""Steer a prediction: what the animator ties to a track follows it, and the rest moves as predicted."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from cvf.media import resize, to_tensor
from cvf.models.interfaces import map_tensors
from cvf.models.motion_autoencoder import Scene
from cvf.models.painter import blend
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.motion import upsample
from cvf.pipelines.inputs import to_tracks
from cvf.storage.parts import bundled_animator


@cache
def default_animator(device: torch.device) -> TrajectoryNetwork:
    return bundled_animator().to(device)


class Steering:
    """Decodes one rollout in place of the autoencoder, with the animator's painter, which has learned long drags."""

    def __init__(
        self,
        animator: TrajectoryNetwork,
        images: Sequence[np.ndarray],
        paths: Sequence[np.ndarray],
        working: tuple[int, int],
        copies: int,
    ) -> None:
        tracks = to_tracks(paths, images[0].shape[:2], working, animator.device)
        small = np.stack([resize(image, working) for image in images])
        rig = animator.prepare(to_tensor(small, animator.device), tracks)
        self.animator, self.rig = animator, map_tensors(lambda part: part.repeat_interleave(copies, 0), rig)
        self.moves = iter(tracks.moves.repeat_interleave(copies, 0).split(1, 1))
        self.free = 1 - self.rig.weights.sum(1, keepdim=True).clamp(0, 1)

    def decode(self, scenes: Sequence[Scene]) -> Iterator[Tensor]:
        """The next frames, in order."""
        rig, size = self.rig, self.free.shape[-2:]
        for scene, moves in zip(scenes, self.moves):
            displacement = self.animator.displacement(rig, moves)[:, 0] + self.free * upsample(scene.displacement, size)
            depth = torch.lerp(rig.depth.clamp(min=0) + 2, upsample(scene.depth, size) - 1, self.free)
            layers = self.animator.painter(rig.thumbnail, displacement, depth, torch.zeros_like(depth), dragged=True)
            yield blend(scene.canvas, layers)
