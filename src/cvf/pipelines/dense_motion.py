"""Motion from many tracks: the animator completes them to a dense flow, which the background of a photo follows."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.media import resize, to_tensor
from cvf.models.interfaces import Animator, Tracks
from cvf.motion import FLOW_STRIDE, sample_points, upsample
from cvf.motion.rigidity import Deformation, NearlyRigid
from cvf.pipelines.results import FRAMES_AT_ONCE
from cvf.render import Box, Layer, as_pixels
from cvf.scene import LayeredPhoto
from cvf.scene.anchors import border
from cvf.scene.posing import MAX_HANDLES, bend, far_apart
from cvf.scene.similarity import to_complex, to_points

_HOLES = (8.0, 20.0)  # working pixels: smooth paint fills a narrower hole unseen, and is never used for a wider one
_MOST_CELLS = 0.99  # the quantile that is taken for a frame's widest hole
_MAX_BEND = 0.1  # of the long side. A track that would bend the picture further is likelier to have lost its point
_SURVEYED_FRAMES = 9
_BEND_STEPS = 4


class DenseMotion:
    """Follows the complex `paths` `(T + 1, N)`, in the photo's pixels.

    A short move is warped and painted cell by cell. A long one would tear the picture and leave smudges, so as holes
    widen it stays whole instead: it follows the flow nearly rigidly, and bends the rest of the way to the tracks.
    """

    def __init__(self, scene: LayeredPhoto, paths: np.ndarray, animator: Animator) -> None:
        self._scene, self._animator, device = scene, animator, scene.device
        self._size = size = animator.working_size(*scene.size)
        points = torch.tensor(to_points(paths) * np.divide(size, scene.size)[::-1], dtype=torch.float32, device=device)
        moves = (points[1:] - points[0]).clamp(-4 * max(size), 4 * max(size))  # by then all has left the frame
        self._tracks = Tracks(points[:1], moves[None], torch.ones(1, len(points[0]), dtype=torch.bool, device=device))
        self._prepared = animator.prepare(to_tensor(resize(scene.background, size)[None], device), self._tracks)
        self._pixels = as_pixels(scene.background[None], device)

        self._cells = Box.whole(size).cell_centres(size[0] // FLOW_STRIDE, size[1] // FLOW_STRIDE)
        self._rigid = NearlyRigid(torch.ones(1, *self._cells.shape[:2], device=device))
        self._handles = far_apart(paths[0], MAX_HANDLES)
        surveyed = self._tracks.moves[:, torch.linspace(0, len(moves) - 1, _SURVEYED_FRAMES).round().long().unique()]
        wholeness, motion = self._wholeness(surveyed)
        if motion and wholeness.any():
            flow = self._whole_flow(surveyed, motion).movedim(1, -1).numpy(force=True).reshape(-1, 2) * scene.size[::-1]
            scene.widen_view(before=(-flow).max(0), after=flow.max(0))

    def layers(self) -> Iterator[list[Layer]]:
        """Those of each frame's background."""
        stacks = (stack for moves in self._tracks.moves.split(FRAMES_AT_ONCE, 1) for stack in self._stacks(moves))
        return (self._scene.background_from(frame, stack) for frame, stack in enumerate(stacks, 1))

    def _stacks(self, moves: Tensor) -> list[list[Layer]]:
        wholeness, motion = self._wholeness(moves)
        if motion and wholeness.min() == 1:
            flows = self._whole_flow(moves, motion) * moves.new_tensor(self._scene.size[::-1]).view(2, 1, 1)
            return [[Layer(self._pixels, flow=flow)] for flow in flows.split(1)]
        maps = self._animator(self._prepared, moves)
        if motion and wholeness.any():
            wholeness = wholeness.view(-1, 1, 1, 1)
            flow = upsample(self._whole_flow(moves, motion), maps.flow.shape[-2:])
            maps = maps._replace(flow=maps.flow.lerp(flow, wholeness), mask=maps.mask + wholeness * (1 - maps.mask))
        return [frame.layers(self._pixels) for frame in maps.by_frame(moves.shape[1])]

    def _wholeness(self, moves: Tensor) -> tuple[Tensor, Deformation | None]:
        """From 0 to 1 for each frame, by the holes that the flow opens in the picture or at the frame's edge.

        With it comes the part of the flow that keeps the picture whole, unless the animator has no such flow.
        """
        if not self._animator.finds_objects:
            return moves.new_zeros(moves.shape[1]), None
        dense = self._animator.displacement(self._prepared, moves)[0]
        displacement = F.adaptive_avg_pool2d(dense, self._cells.shape[:2])
        motion = self._rigid(displacement)
        x, y = displacement.unbind(1)
        inward = torch.cat([x[:, :, 0], -x[:, :, -1], y[:, 0], -y[:, -1]], 1)
        tearing = torch.hypot(*(displacement - motion.displacement()).unbind(1)).flatten(1)
        widest = torch.maximum(inward.quantile(_MOST_CELLS, 1), tearing.quantile(_MOST_CELLS, 1))
        return ((widest - _HOLES[0]) / (_HOLES[1] - _HOLES[0])).clamp(0, 1), motion

    def _whole_flow(self, moves: Tensor, motion: Deformation) -> Tensor:
        """`(T, 2, h, w)`: from each cell of the frames to its place in the photo, as shares of its sides."""
        starts = self._tracks.starts[:, self._handles]
        reached = starts + sample_points(motion.displacement(), starts.expand(moves.shape[1], -1, -1), FLOW_STRIDE)
        rest, limit = starts + moves[0][:, self._handles] - reached, _MAX_BEND * max(self._size)
        wanted, edge = reached + rest * (limit / rest.norm(dim=2, keepdim=True)).clamp(max=1), border(self._size)
        unbent = []
        for pair in zip(wanted, reached):
            now, before = (np.concatenate([to_complex(points.double().numpy(force=True)), edge]) for points in pair)
            unbent.append(to_points(bend(to_complex(self._cells.astype(float)), now, before, _BEND_STEPS)))
        sources = motion.sources(moves.new_tensor(np.array(unbent)).movedim(3, 1))
        sides = moves.new_tensor(self._size[::-1]).view(2, 1, 1)
        return (sources - moves.new_tensor(self._cells).movedim(2, 0)) / sides
