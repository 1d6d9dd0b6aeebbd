"""Sparse tracks: found in video without labels, and written into Hao et al.'s six-channel map."""

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.motion.optical_flow import FLOW_STRIDE
from cvf.motion.warping import sample_points


def find_tracks(frame: np.ndarray, forward: Tensor, backward: Tensor) -> Tensor:
    """Follow the corners of `frame` through the flows `(T, 2, h, w)` between neighbours: `(N, T + 1, 2)`.

    A track is dropped if it leaves the frame or if the backward flow does not lead it back.
    """
    corners = cv2.goodFeaturesToTrack(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), 400, 0.005, 5)
    if corners is None:
        return torch.zeros(0, len(forward) + 1, 2)
    path = [torch.from_numpy(corners).view(1, -1, 2) + 0.5]
    size, reliable = torch.tensor(frame.shape[1::-1]), torch.ones(len(corners), dtype=torch.bool)
    for there, back in zip(forward, backward):
        step = sample_points(there[None], path[-1], FLOW_STRIDE)
        path.append(path[-1] + step)
        miss = (step + sample_points(back[None], path[-1], FLOW_STRIDE)).norm(dim=2)
        reliable &= ((miss < 0.6 + 0.1 * step.norm(dim=2)) & ((path[-1] > 0) & (path[-1] < size)).all(2))[0]
    return torch.stack(path, 2)[0, reliable]


def pick_tracks(tracks: Tensor, count: int, min_travel: float, rng: np.random.Generator) -> Tensor:
    """Up to `count` of the tracks that get `min_travel` pixels from their start; longer ones are likelier."""
    travel = (tracks - tracks[:, :1]).norm(dim=2).amax(1).double().numpy()
    moving = np.flatnonzero(travel >= min_travel)
    if not len(moving):
        return tracks[:0]
    odds = travel[moving] + 0.1
    return tracks[rng.choice(moving, min(count, len(moving)), replace=False, p=odds / odds.sum())]


def sparse_flow_map(starts: Tensor, moves: Tensor, valid: Tensor, size: tuple[int, ...], stride: int = 1) -> Tensor:
    """Section 3.1's map `(B, 6, h, w)`: `(-dx, -dy, 1)` at each track's end, then `(dx, dy, 1)` at its start.

    `starts` and `moves` are `(B, N, 2)` and `valid` is `(B, N)`. Ends outside the frame are left out, and tracks that
    share a cell are averaged.
    """
    (height, width), halves = size, []
    for points, vectors in ((starts + moves, -moves), (starts, moves)):
        x, y = (points / stride).floor().long().unbind(2)
        present = (valid & (x >= 0) & (x < width) & (y >= 0) & (y < height))[:, None]
        values = torch.cat([vectors.mT * present, present], 1)
        cells = ((y * width + x)[:, None] * present).expand_as(values)
        total = values.new_zeros(len(values), 3, height * width).scatter_add_(2, cells, values)
        halves.append(total / total[:, 2:].clamp(min=1))
    return torch.cat(halves, 1).unflatten(2, (height, width))
