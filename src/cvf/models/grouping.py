"""Which track each part of a photo follows, by attention from its cells to the tracks' starts."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cvf.models.blocks import Block, Conv, Head, UNet
from cvf.models.interfaces import Tracks
from cvf.motion import cell_centres, sample_points, sparse_flow_map, upsample

STRIDE = 2  # working pixels to one cell of the answer
_HINT_STRIDE = 8
_KEYS, _EMBEDDING = 16, 6
# Each track's move is spread by nearness alone over three ranges, and by likeness over two. In working pixels.
_NEARNESS_RANGES, _LIKENESS_RANGES = (10, 30, 90), (50, 150)
_LIKENESS_WEIGHT = 3.0
_GRIP_LOGIT = 10.0  # outweighs anything that the picture says
_STILL_LOGIT, _CAMERA_LOGIT = -2.0, -4.0  # of an untrained network
_FALLOFF, _FALLOFF_UNIT = (
    1.5,
    16.0,
)  # at first, odds fall as the cube of distance in units of this many pixels
_MAX_EXPONENT = 30.0  # keeps exp(-x) clear of denormal numbers, which are slow


class Groups(NamedTuple):
    """Maps `(B, C, h, w)` at `STRIDE`."""

    logits: Tensor  # (B, N + 2, h, w): of following each track, of staying put and of following the camera
    grip: Tensor  # (B, N, h, w): 1 around each track's start
    depth: Tensor  # a correction to the rule that what moves most is nearest
    log_error: Tensor  # of the dense flow
    on_camera: Tensor  # the logit that a track which starts here shows the camera's motion
    summary: Tensor  # (B, C, 1, 1): features of the whole picture

    def outline(self) -> Tensor:
        """The logit of following the first track: `(B, h, w)`."""
        return self.logits[:, 0] - self.logits[:, 1:].logsumexp(1)


class Grouping(nn.Module):
    """A U-Net on the backbone's features and the tracks. The logit that cell `x` follows the track from `s` is

        grip(x, s) - |e(x) - e(s)|^2 - falloff(x) log |x - s|^2

    with a learned embedding `e`: a cell follows a track that is near and on the same thing.

    Args:
        widths: Channels of the U-Net at strides 8, 16 and 32.
        grip_radius: Working pixels around a track's start that follow it whatever they show.
    """

    def __init__(self, widths: tuple[int, ...], grip_radius: float) -> None:
        super().__init__()
        width, spreads = widths[0], len(_NEARNESS_RANGES) + len(_LIKENESS_RANGES)
        self.grip_radius = grip_radius
        self.read = nn.ModuleList([Conv(64, 8, 1), Conv(64, 32, 1), Conv(128, width, 1), Conv(256, widths[1], 1)])
        self.coarse_keys, self.fine_keys = Conv(256, 2 * _KEYS, 1), Conv(128, 2 * _KEYS, 1)
        self.hints = Conv(6 + 5 * spreads + 2, width)
        self.unet = UNet(tuple(widths))
        self.narrow, self.quarter = Conv(width, 32, 1), Block(32)
        self.narrower, self.half_size = Conv(32, 8, 1), Conv(8, 8)
        self.coarse_head, self.fine_head = Head(32, _EMBEDDING + 6), Head(8, _EMBEDDING + 2)
        nn.init.normal_(self.coarse_head.weight[:_EMBEDDING], std=0.2)  # distances have no gradient at zero

    def forward(self, features: list[Tensor], tracks: Tracks) -> Groups:
        half, quarter, eighth, sixteenth = (read(x) for read, x in zip(self.read, features))
        levels = self.unet(eighth + self.hints(self._hints(features, tracks)), sixteenth)
        x = F.silu(self.quarter(quarter + upsample(self.narrow(levels[0]), quarter.shape[-2:])))
        size = half.shape[-2:]
        detail = self.fine_head(F.silu(self.half_size(F.silu(half + upsample(self.narrower(x), size)))))
        coarse, log_falloff, depth, log_error, on_camera = upsample(self.coarse_head(x), size).split(
            [_EMBEDDING + 2, 1, 1, 1, 1], 1
        )
        embedding, still, camera = (coarse + detail).split([_EMBEDDING, 1, 1], 1)

        with torch.autocast(half.device.type, enabled=False):
            apart = _squared_distances(cell_centres(depth, STRIDE), tracks.starts)
            grip = (-(apart / self.grip_radius**2).square().clamp(max=_MAX_EXPONENT)).exp()
            unlike = _squared_distances(embedding, sample_points(embedding, tracks.starts, STRIDE))
            falloff = _FALLOFF * log_falloff.clamp(-4, 2).exp()
            follow = _GRIP_LOGIT * grip - unlike - falloff * (apart / _FALLOFF_UNIT**2 + 0.05).log()
            follow = follow.masked_fill(~tracks.valid[..., None, None], -1e4)
            logits = torch.cat([follow, 2 * still + _STILL_LOGIT, 2 * camera + _CAMERA_LOGIT], 1)
        return Groups(logits, grip, depth, log_error, on_camera, F.silu(levels[-1]).mean((2, 3), keepdim=True))

    def _hints(self, features: list[Tensor], tracks: Tracks) -> Tensor:
        """The sparse flow map of the furthest frame, and its vectors spread by nearness and by likeness."""
        fine = self.fine_keys(features[2])
        keys = (fine + upsample(self.coarse_keys(features[3]), fine.shape[-2:])).float().contiguous()
        size = keys.shape[-2:]
        with torch.autocast(keys.device.type, enabled=False):
            starts, valid = tracks.starts, tracks.valid[..., None]
            furthest = tracks.moves.norm(dim=3).sum(2).argmax(1)
            moves = tracks.moves[torch.arange(len(starts), device=starts.device), furthest] * valid
            longest = moves.norm(dim=2, keepdim=True).amax(1, keepdim=True) + 0.5
            maps = [sparse_flow_map(starts, moves, tracks.valid, size, _HINT_STRIDE).asinh()]

            apart = _squared_distances(cell_centres(keys, _HINT_STRIDE), starts)
            exponents = [apart / (2 * sigma**2) for sigma in _NEARNESS_RANGES]
            for key, sigma in zip(keys.chunk(2, 1), _LIKENESS_RANGES):
                key = F.normalize(key, dim=1)
                unlike = _squared_distances(key, sample_points(key, starts, _HINT_STRIDE))
                exponents.append(_LIKENESS_WEIGHT * unlike + apart / (2 * sigma**2))

            # Under each kernel: the moments of the moves, their variance and the kernel's mass, at a spread of about 1.
            relative = moves / longest
            values = torch.cat([relative, relative.square().sum(2, keepdim=True), valid], 2).mT
            for exponent in exponents:
                kernel = (-exponent.clamp(max=_MAX_EXPONENT)).exp()
                sums, mass = (values @ kernel.flatten(2)).unflatten(2, size).split([3, 1], 1)
                moments = sums / (mass + 0.1)
                variance = moments[:, 2:] - moments[:, :2].square().sum(1, keepdim=True)
                maps += [2 * moments, 4 * variance, (4 * mass).log1p()]
            overall = torch.cat([longest.log() - 1.5, valid.sum(1, keepdim=True).clamp(1, 12).log() - 1], 1)
            return torch.cat([*maps, overall[..., None].expand(-1, -1, *size)], 1)


def lone_drags(starts: Tensor) -> Tracks:
    """One ordinary drag from each of `starts` `(B, 2)`: the question of what object is there."""
    moves = starts.new_tensor([16.0, 12.0]).expand(len(starts), 1, 1, 2)
    return Tracks(starts[:, None], moves, torch.ones_like(starts[:, :1], dtype=torch.bool))


def _squared_distances(field: Tensor, points: Tensor) -> Tensor:
    """From each cell of `field` `(B, C, h, w)` to each of `points` `(B, N, C)`, as one product: `(B, N, h, w)`."""
    rows = torch.cat([-2 * points, points.square().sum(2, keepdim=True), torch.ones_like(points[..., :1])], 2)
    columns = torch.cat([field, torch.ones_like(field[:, :1]), field.square().sum(1, keepdim=True)], 1)
    return (rows @ columns.flatten(2)).unflatten(2, field.shape[-2:])
