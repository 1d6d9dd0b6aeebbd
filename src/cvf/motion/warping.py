"""Move pictures and fields along flows.

Positions and flows are `(x, y)` in pixels of the frame, on the second axis. Pixel `(0, 0)` has its centre at
`(0.5, 0.5)`. A field with a `stride` holds one value for each block of `stride x stride` pixels.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


def cell_centres(field: Tensor, stride: float) -> Tensor:
    """The position of each cell of `field`: `(1, 2, h, w)`."""
    return _centres(field.shape[-2], field.shape[-1], field.device) * stride


@lru_cache(8)
@torch.inference_mode(False)  # training cannot use what was first made for a prediction
def _centres(rows: int, columns: int, device: torch.device) -> Tensor:
    y, x = (torch.arange(count, device=device, dtype=torch.float32) + 0.5 for count in (rows, columns))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))[None]


def upsample(field: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize `(B, C, h, w)` bilinearly."""
    if not (field.requires_grad and field.is_contiguous() and field.dtype == torch.float32):
        return F.interpolate(field, size, mode="bilinear")
    # The same as two matrix products, whose gradient is ten times cheaper on a CPU.
    rows, columns = (
        F.interpolate(torch.eye(old, device=field.device)[None], new, mode="linear")[0]
        for old, new in zip(field.shape[-2:], size)
    )
    with torch.autocast(field.device.type, enabled=False):
        return rows.T.expand(*field.shape[:2], -1, -1) @ (field @ columns)


def blur(field: Tensor, scale: float) -> Tensor:
    """A Gaussian blur of `scale` cells over the last two axes."""
    rows, columns = (_gaussian(count, scale, field.device) for count in field.shape[-2:])
    return rows @ (field @ columns.T)


@cache
@torch.inference_mode(False)
def _gaussian(count: int, scale: float, device: torch.device) -> Tensor:
    """A blur as a matrix, which costs the same at any scale."""
    index = torch.arange(count, device=device)
    weights = (-0.5 * ((index[:, None] - index) / scale).square()).clamp(min=-20).exp()  # no denormal numbers
    return weights / weights.sum(1, keepdim=True)


def sample(field: Tensor, positions: Tensor, stride: float) -> Tensor:
    """Read `field` `(B, C, h, w)` bilinearly at `positions` `(B, 2, m, n)`; past its edge, the edge repeats."""
    grid = positions * _to_grid(field.shape[-2] * stride, field.shape[-1] * stride, positions.device) - 1
    return F.grid_sample(field, grid.movedim(1, -1), padding_mode="border", align_corners=False)


@lru_cache(32)
@torch.inference_mode(False)
def _to_grid(height: float, width: float, device: torch.device) -> Tensor:
    return torch.tensor([[[2 / width]], [[2 / height]]], device=device)


def sample_points(field: Tensor, points: Tensor, stride: float) -> Tensor:
    """Read `field` `(B, C, h, w)` at `points` `(B, N, 2)`: `(B, N, C)`."""
    return sample(field, points.mT[..., None], stride)[..., 0].mT


def chain(flows: Tensor, stride: float) -> Tensor:
    """Follow each cell through successive `flows` `(B, T, 2, h, w)`: its total displacement after each."""
    start, totals = cell_centres(flows, stride), list(flows[:, :1].unbind(1))
    for flow in flows[:, 1:].unbind(1):
        totals.append(totals[-1] + sample(flow, start + totals[-1], stride))
    return torch.stack(totals, 1) if totals else flows


def camera_flow(flow: Tensor) -> Tensor:
    """The affine motion that explains most of `flow` `(B, 2, h, w)`, by reweighted least squares."""
    with torch.autocast(flow.device.type, enabled=False):
        position = cell_centres(flow, 2 / max(flow.shape[-2:]))
        basis = F.pad(position - position.mean((2, 3), keepdim=True), (0, 0, 0, 0, 0, 1), value=1)
        rows, target = basis[..., 1::3, 1::3].flatten(2).mT, flow[..., 1::3, 1::3].flatten(2).mT
        error = target - target.median(1, keepdim=True).values
        for _ in range(4):
            miss = error.norm(dim=2, keepdim=True)
            weighted = (rows / (1 + (miss / (miss.median(1, keepdim=True).values + 0.02)) ** 2)).mT
            affine = torch.linalg.solve(weighted @ rows + 1e-3 * torch.eye(3, device=flow.device), weighted @ target)
            error = target - rows @ affine
        return (affine.mT @ basis.flatten(2)).view_as(flow)


class Splat(NamedTuple):
    values: Tensor
    depth: Tensor
    coverage: Tensor  # 1 where something landed, 0 in holes


def splat(values: Tensor, displacement: Tensor, depth: Tensor, stride: float) -> Splat:
    """Push `values` `(B, C, h, w)` forward along `displacement`. Where cells collide, the larger `depth` wins.

    Cells stretched to several times their size tear and leave a hole, so that a moving object has no trail.
    """
    batch, _, height, width = values.shape
    moved = displacement.detach() / stride
    strain = F.pad(moved.diff(dim=3).square(), (0, 1)) + F.pad(moved.diff(dim=2).square(), (0, 0, 0, 1))
    intact = 1 / (1 + (strain.sum(1, keepdim=True) / 4).square())
    weight = intact * depth.exp()
    load = torch.cat([values * weight, depth.detach() * weight, weight, intact], 1).flatten(2)

    # The target has a margin that collects whatever leaves the frame.
    x, y = (cell_centres(values, 1) + 0.5 + moved).flatten(2).split(1, 1)
    x, y = x.clamp(0, width + 1), y.clamp(0, height + 1)
    right, below, row = x.frac(), y.frac(), width + 3
    corner = y.long() * row + x.long()
    total = load.new_zeros(batch, load.shape[1], (height + 3) * row)
    for offset, share in (
        (0, (1 - right) * (1 - below)),
        (1, right * (1 - below)),
        (row, (1 - right) * below),
        (row + 1, right * below),
    ):
        total.scatter_add_(2, (corner + offset).expand_as(load), load * share)
    total = total.view(batch, -1, height + 3, row)[..., 1:-2, 1:-2]
    mean = total[:, :-2] / (total[:, -2:-1] + 1e-6)
    return Splat(mean[:, :-1], mean[:, -1:].detach(), (3 * total[:, -1:].detach()).clamp(max=1))


def fill(values: Tensor, coverage: Tensor, priority: Tensor) -> Tensor:
    """Spread `values` smoothly into the cells without `coverage`, preferring neighbours of high `priority`."""
    weight = coverage * priority
    levels = [torch.cat([values * weight, weight], 1)]
    for _ in range(5):
        levels.append(F.avg_pool2d(levels[-1], 2, ceil_mode=True))
    spread = levels[-1].mean((2, 3), keepdim=True)
    for level in levels[:0:-1]:
        spread = torch.lerp(level, upsample(spread, level.shape[-2:]), 0.1)  # near neighbours outweigh far ones
    spread = upsample(spread, values.shape[-2:])
    return torch.lerp(spread[:, :-1] / (spread[:, -1:] + 1e-12), values, coverage)
