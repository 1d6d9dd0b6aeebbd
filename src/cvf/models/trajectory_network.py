"""The default animator: decide once which track each part of the photo follows, then warp and paint each frame."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from cvf.models.backbone import Backbone
from cvf.models.interfaces import Tracks
from cvf.models.layers import Block, Conv, Head, UNet
from cvf.models.painter import Layers, Painter
from cvf.motion import cell_centres, sample_points, sparse_flow_map, upsample, working_size

STRIDE = 2
_KEYS, _EMBEDDING = 16, 6


class Rig(NamedTuple):
    """A photo tied to its tracks. Maps are at `STRIDE`."""

    thumbnail: Tensor  # (B, 3, h, w)
    weights: Tensor  # (B, N, h, w): the share of each track's move that each cell makes
    depth: Tensor  # (B, 1, h, w)
    doubt: Tensor  # (B, 1, h, w): the expected error of the dense flow, for each pixel that the tracks move
    logits: Tensor  # (B, N + 2, h, w): of following each track, staying put and following the camera


class TrajectoryNetwork(ModelMixin, ConfigMixin):
    """Completes sparse flow to dense flow by attention: each cell follows a track, follows the camera or stays put.

    The dense flow is linear in the tracks' moves, so the large network runs once a photo and frames cannot flicker.

    Args:
        working_pixels: Area of the working size.
        widths: Channels of the U-Net at strides 8, 16 and 32.
        painter_width: Channels of the painter.
        grip_radius: Working pixels around a track's start that follow it whatever they show.
    """

    @register_to_config
    def __init__(
        self,
        working_pixels: int = 192 * 256,
        widths: tuple[int, ...] = (80, 112, 128),
        painter_width: int = 24,
        grip_radius: float = 6.0,
    ) -> None:
        super().__init__()
        width = widths[0]
        self.backbone = Backbone().requires_grad_(False)
        self.read = nn.ModuleList([Conv(64, 8, 1), Conv(64, 32, 1), Conv(128, width, 1), Conv(256, widths[1], 1)])
        self.coarse_keys, self.fine_keys = Conv(256, 2 * _KEYS, 1), Conv(128, 2 * _KEYS, 1)
        self.hints = Conv(6 + 5 * 5 + 2, width)
        self.unet = UNet(tuple(widths))
        self.narrow, self.quarter = Conv(width, 32, 1), Block(32)
        self.narrower, self.half_size = Conv(32, 8, 1), Conv(8, 8)
        self.coarse_head, self.fine_head = Head(32, _EMBEDDING + 6), Head(8, _EMBEDDING + 2)
        nn.init.normal_(self.coarse_head.weight[:_EMBEDDING], std=0.2)  # distances have no gradient at zero
        self.resolve = Head(widths[-1], 1)
        self.painter = Painter(painter_width, STRIDE)

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return working_size(height, width, self.config.working_pixels)

    def prepare(self, image: Tensor, tracks: Tracks) -> Rig:
        """Read `image` `(B, 3, H, W)` at the working size, with its whole tracks."""
        features = self.backbone(image)
        half, quarter, eighth, sixteenth = (read(x) for read, x in zip(self.read, features))
        x, *_, whole = self.unet(eighth + self.hints(self._spread(features, tracks)), sixteenth)
        # The logits are honest odds. A lone drag should commit to one outline, and many tracks should hedge.
        resolve = 0.7 + 4 * (self.resolve(F.silu(whole).mean((2, 3), keepdim=True)) - 1).sigmoid()
        x = F.silu(self.quarter(quarter + upsample(self.narrow(x), quarter.shape[-2:])))
        size = half.shape[-2:]
        detail = self.fine_head(F.silu(self.half_size(F.silu(half + upsample(self.narrower(x), size)))))
        coarse = upsample(self.coarse_head(x), size)
        embedding, still, camera = (coarse[:, :-4] + detail).split([_EMBEDDING, 1, 1], 1)
        reach, depth, doubt, on_camera = coarse[:, -4:].split(1, 1)

        with torch.autocast(image.device.type, enabled=False):
            starts, valid = tracks.starts, tracks.valid[..., None, None]
            apart = _squared_distances(cell_centres(depth, STRIDE), starts)
            grip = (-(apart / self.config.grip_radius**2).square().clamp(max=30)).exp()
            unlike = _squared_distances(embedding, sample_points(embedding, starts, STRIDE))
            follow = 10 * grip - unlike - (reach.clamp(-4, 2).exp() * 1.5) * (apart / 256 + 0.05).log()
            logits = torch.cat([follow.masked_fill(~valid, -1e4), 2 * still - 2, 2 * camera - 4], 1)
            shares = (logits * resolve).softmax(1)
            votes = sample_points(on_camera, starts, STRIDE).mul(2).sigmoid() * tracks.valid[..., None]
            weights = shares[:, :-2] + shares[:, -1:] * _affine_weights(starts, votes, depth)

            travel = tracks.moves.norm(dim=3).amax(1)
            lead = (travel / (travel.amax(1, keepdim=True) + 0.5))[..., None, None]
            depth = 4 * (((shares[:, :-2].detach() + grip) * lead).sum(1, keepdim=True) + depth / 2).tanh()
        return Rig(F.avg_pool2d(image, STRIDE), weights, depth, (doubt.clamp(-5, 3) - 1.5).exp(), logits)

    def displacement(self, rig: Rig, moves: Tensor) -> Tensor:
        """The dense forward flow `(B, T, 2, h, w)` for the tracks' `moves` `(B, T, N, 2)`."""
        with torch.autocast(moves.device.type, enabled=False):
            return (moves.mT.flatten(1, 2) @ rig.weights.flatten(2)).view(*moves.shape[:2], 2, *rig.depth.shape[-2:])

    def doubt(self, rig: Rig, moves: Tensor) -> Tensor:
        """The expected error of `displacement`, `(B, T, 1, h, w)`."""
        return rig.doubt[:, None] * moves.norm(dim=3).amax(2)[..., None, None, None]

    def forward(self, rig: Rig, moves: Tensor) -> Layers:
        """The layers of `B * T` frames."""
        thumbnail, depth = (x.repeat_interleave(moves.shape[1], 0) for x in (rig.thumbnail, rig.depth))
        doubt = self.doubt(rig, moves).flatten(0, 1).detach()
        return self.painter(thumbnail, self.displacement(rig, moves).flatten(0, 1), depth, doubt, dragged=True)

    def _spread(self, features: list[Tensor], tracks: Tracks) -> Tensor:
        """The sparse flow map of the furthest frame, and its vectors spread by nearness and by likeness."""
        fine = self.fine_keys(features[2])
        keys = (fine + upsample(self.coarse_keys(features[3]), fine.shape[-2:])).float().contiguous()
        with torch.autocast(keys.device.type, enabled=False):
            starts, valid = tracks.starts, tracks.valid[..., None]
            furthest = tracks.moves.norm(dim=3).sum(2).argmax(1)
            moves = tracks.moves[torch.arange(len(starts), device=starts.device), furthest] * valid
            longest = moves.norm(dim=2, keepdim=True).amax(1, keepdim=True) + 0.5
            moves = moves / longest

            apart = _squared_distances(cell_centres(keys, 8), starts)
            exponents = [apart / (2 * sigma**2) for sigma in (10, 30, 90)]
            for part, sigma in zip(keys.chunk(2, 1), (50, 150)):
                part = F.normalize(part, dim=1)
                exponents.append(3 * _squared_distances(part, sample_points(part, starts, 8)) + apart / (2 * sigma**2))
            values = torch.cat([moves, moves.square().sum(2, keepdim=True), valid], 2).mT
            maps = [sparse_flow_map(starts, moves * longest, tracks.valid, keys.shape[-2:], 8).asinh()]
            for exponent in exponents:
                total = (values @ (-exponent.clamp(max=30)).exp().flatten(2)).unflatten(2, keys.shape[-2:])
                mean = total[:, :3] / (total[:, 3:] + 0.1)
                discord = mean[:, 2:] - mean[:, :2].square().sum(1, keepdim=True)
                maps += [2 * mean, 4 * discord, (4 * total[:, 3:]).log1p()]
            overall = torch.cat([longest.log() - 1.5, valid.sum(1, keepdim=True).clamp(1, 12).log() - 1], 1)
            return torch.cat([*maps, overall[..., None].expand(-1, -1, *keys.shape[-2:])], 1)


def _squared_distances(field: Tensor, points: Tensor) -> Tensor:
    """From each cell of `field` `(B, C, h, w)` to each of `points` `(B, N, C)`: `(B, N, h, w)`."""
    rows = torch.cat([-2 * points, points.square().sum(2, keepdim=True), torch.ones_like(points[..., :1])], 2)
    columns = torch.cat([field, torch.ones_like(field[:, :1]), field.square().sum(1, keepdim=True)], 1)
    return (rows @ columns.flatten(2)).unflatten(2, field.shape[-2:])


def _affine_weights(starts: Tensor, votes: Tensor, like: Tensor) -> Tensor:
    """Weights `(B, N, h, w)` that turn the tracks' moves into the affine flow that fits them, each by its vote."""
    cells = cell_centres(like, STRIDE).flatten(2)
    centre = cells.mean(2, keepdim=True)
    at_tracks = F.pad((starts - centre.mT) / 128, (0, 1), value=1)
    at_cells = F.pad((cells - centre) / 128, (0, 0, 0, 1), value=1)
    ridge = torch.diag(starts.new_tensor([0.03, 0.03, 0.003]))
    fit = torch.linalg.solve((at_tracks * votes).mT @ at_tracks + ridge, (at_tracks * votes).mT)
    return (fit.mT @ at_cells).unflatten(2, like.shape[-2:])
