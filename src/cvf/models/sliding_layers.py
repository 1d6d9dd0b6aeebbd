"""Split a clip into pictures that each slide along a path of their own. Nothing here is learned.

It is matching pursuit on the clip's edges: follow the strongest patch back through the frames, keep whatever moves
with it, take that out of every frame, and start again. Things that overlap in one frame are told apart by the others.
Lengths are in cells, and vectors are `(x, y)`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_EDGE_SCALE = 1.5  # detail finer than this is followed, so that flat areas, which fit any path, have no say
_SEED_RADIUS = 4.0  # of the patch that a layer grows from
_ROUNDS = 3  # of following a template and estimating it again; more no longer change the paths
_STEP_COST = 0.003  # for each squared cell, as a share of a perfect match: of equal matches the nearest wins
_TINY = 1e-6


class SlidingLayers(NamedTuple):
    paths: Tensor  # (B, K, T, 2): where each layer is in each frame, from where it is in the last
    templates: Tensor  # (B, K, C, h, w): each layer's edges, as placed in the last frame


def slide_matrix(distance: Tensor, length: int) -> Tensor:
    """`(..., length, length)`, which moves a column by `distance` `(...)`: linearly, repeating the column's ends."""
    cells = torch.arange(length, device=distance.device)
    source = (cells - distance[..., None]).clamp(0, length - 1)
    return (1 - (source[..., None] - cells).abs()).relu()


def slide(maps: Tensor, offsets: Tensor) -> Tensor:
    """`maps` `(..., C, h, w)` moved by `offsets` `(..., 2)`."""
    height, width = maps.shape[-2:]
    return filter_axes(maps, slide_matrix(offsets[..., 1], height), slide_matrix(offsets[..., 0], width))


def filter_axes(maps: Tensor, vertical: Tensor, horizontal: Tensor) -> Tensor:
    """Apply a matrix along each axis of `maps` `(..., C, h, w)`. On small maps this is far faster than sampling."""
    with torch.autocast(maps.device.type, enabled=False):
        return vertical.unsqueeze(-3) @ maps @ horizontal.unsqueeze(-3).mT


def blur(maps: Tensor, sigma: float) -> Tensor:
    def gaussian(length: int) -> Tensor:
        cells = torch.arange(length, device=maps.device)
        return (-((cells[:, None] - cells) ** 2) / (2 * sigma**2)).softmax(1)

    return filter_axes(maps, gaussian(maps.shape[-2]), gaussian(maps.shape[-1]))


def edges(maps: Tensor) -> Tensor:
    return maps - blur(maps, _EDGE_SCALE)


def correlate(maps: Tensor, templates: Tensor, margin: int) -> Tensor:
    """`sum(maps * slide(templates, (x, y)))` at `[..., y, x]`, for offsets up to `margin`; negative ones wrap round."""
    size = (maps.shape[-2] + margin, maps.shape[-1] + margin)
    spectrum = torch.fft.rfft2(maps, size) * torch.fft.rfft2(templates, size).conj()
    return torch.fft.irfft2(spectrum.sum(-3), size)


def follow(template: Tensor, frames: Tensor, max_step: int) -> Tensor:
    """The path `(B, T, 2)` of `template` `(B, C, h, w)` through `frames` `(B, T, C, h, w)`, from the first of them."""
    matches = correlate(frames, template[:, None], margin=max(frames.shape[-2:]) // 2)
    matches = matches / (matches[:, :1, :1, :1].abs() + _TINY)
    batch, count, height, width = matches.shape

    def match_at(places: Tensor, times: Tensor | int) -> Tensor:
        items = torch.arange(batch, device=places.device)[:, None]
        return matches[items, times, places[..., 1] % height, places[..., 0] % width]

    reach = torch.arange(-max_step, max_step + 1, device=frames.device)
    steps = torch.cartesian_prod(reach, reach)
    cost = _STEP_COST * steps.square().sum(1)
    places = [steps.new_zeros(batch, 2)]
    for time in range(1, count):
        scores = match_at(places[-1][:, None] + steps, time) - cost
        places.append(places[-1] + steps[scores.argmax(1)])

    # The top of a parabola through each match and its two neighbours gives the fraction of a cell.
    path, times = torch.stack(places, 1), torch.arange(count, device=frames.device)
    fractions = []
    for axis in torch.eye(2, dtype=path.dtype, device=path.device):
        before, at, after = (match_at(path + side * axis, times) for side in (-1, 0, 1))
        curvature = (2 * at - before - after).clamp(min=_TINY)
        fractions.append(((after - before) / (2 * curvature)).clamp(-0.5, 0.5))
    path = path + torch.stack(fractions, 2)
    return path - path[:, :1]


@torch.no_grad()
def find_layers(clip: Tensor, count: int, max_step: int) -> SlidingLayers:
    """The `count` strongest layers of `clip` `(B, T, C, h, w)`, none moving over `max_step` a frame along an axis."""
    unexplained = edges(clip).flip(1)  # the last frame first
    paths, templates = [], []
    for _ in range(count):
        template = _strongest_patch(unexplained[:, 0])
        for _ in range(_ROUNDS):
            path = follow(template, unexplained, max_step)
            template = _steady_part(slide(unexplained, -path))
        unexplained = unexplained - slide(template[:, None], path)
        paths.append(path.flip(1))
        templates.append(template)
    return SlidingLayers(torch.stack(paths, 1), torch.stack(templates, 1))


def _strongest_patch(frame: Tensor) -> Tensor:
    height, width = frame.shape[-2:]
    peak = blur(frame.square().sum(1, keepdim=True), _SEED_RADIUS / 2).flatten(1).argmax(1).view(-1, 1, 1, 1)
    down = torch.arange(height, device=frame.device)[:, None] - peak // width
    across = torch.arange(width, device=frame.device) - peak % width
    return frame * torch.exp(-(down**2 + across**2) / (2 * _SEED_RADIUS**2))


def _steady_part(aligned: Tensor) -> Tensor:
    """The mean over time of `aligned` `(B, T, C, h, w)`, faded where the frames disagree (a Wiener filter)."""
    mean = aligned.mean(1)
    steady = blur(mean.square().sum(1, keepdim=True), _EDGE_SCALE)
    total = blur(aligned.square().mean(1).sum(1, keepdim=True), _EDGE_SCALE)
    return mean * steady / (total + 10 * _TINY)
