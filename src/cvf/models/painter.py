"""Turn a forward flow into a frame's warp and paint (Hao et al., sections 3.2 and 3.3)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cvf.models.blocks import Block, Conv, Head
from cvf.motion import fill, splat
from cvf.render import WarpAndPaint

# Away from holes, paint is thin and close to the picture's colour. Left free, training blurs all that is uncertain.
_THIN_PAINT = 0.3  # the greatest opacity there
_THIN_TINT, _HOLE_TINT = 0.08, 0.38  # how far the paint's colour may stray, there and beside a hole
_HOLE_LOGIT, _PAINT_LOGIT = 4.0, -1.0  # an untrained painter paints holes and little else


class Painter(nn.Module):
    """Moves a small copy of the picture forward, sees what that uncovers, and paints it in.

    Args:
        width: Channels of the network that corrects the flow and chooses the paint.
        stride: Working pixels to one cell of the maps that it is given.
    """

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.stem = Conv(12, width, 4, 2)
        self.body = Block(width)
        self.head = Head(width, 6, upscale=2)

    def forward(
        self,
        thumbnail: Tensor,
        displacement: Tensor,
        depth: Tensor,
        uncertainty: Tensor,
        *,
        cover_holes: bool = False,
        softening: float = 1.0,
    ) -> WarpAndPaint:
        """All maps are `(B, C, h, w)`.

        Args:
            displacement: How far each cell of `thumbnail` has gone, in working pixels.
            depth: Where cells collide, the larger wins.
            uncertainty: The expected error of `displacement`.
            cover_holes: Paint holes completely. After a long move, the warp would show the object's ghost there.
            softening: The share to keep of the thin paint, which lowers the squared error by blurring.
        """
        moved = splat(torch.cat([-displacement, thumbnail, uncertainty], 1), displacement, depth, self.stride)
        hole = _dilate(1 - _dilate(moved.coverage))  # the cracks in a stretched surface are no holes
        rim = _dilate(hole)
        # What an object uncovers is background, and the object's rim is no guide to it.
        priority = (-moved.depth).exp() * (1.001 - rim)
        flow, colour, uncertainty = fill(moved.values, moved.coverage, priority).split([2, 3, 1], 1)

        # Each input is scaled to a spread of about 1.
        inputs = [(flow.detach() / 4).asinh(), 4 * colour.detach() - 2, 4 * (colour.detach() - thumbnail)]
        inputs += [2 * hole, rim, uncertainty.detach().log1p(), moved.depth / 2]
        correction, tint, logit = self.head(F.silu(self.body(self.stem(torch.cat(inputs, 1))))).split([2, 3, 1], 1)

        # Nothing is changed where nothing moves, so a still scene comes out exactly as it went in.
        moving = (2 * flow.detach().abs().sum(1, keepdim=True) + 4 * rim).tanh()
        opacity = (
            moving * rim.clamp(min=softening * _THIN_PAINT) * (logit + _HOLE_LOGIT * hole + _PAINT_LOGIT).sigmoid()
        )
        return WarpAndPaint(
            flow=to_shares(flow + moving * correction, self.stride),
            hallucination=colour + (_THIN_TINT + (_HOLE_TINT - _THIN_TINT) * rim) * tint.tanh(),
            mask=(1 - opacity) * (1 - hole) if cover_holes else 1 - opacity,
        )


def to_shares(flow: Tensor, stride: int) -> Tensor:
    """Convert a flow in working pixels to shares of the picture's width and height."""
    height, width = flow.shape[-2:]
    return torch.stack([flow[:, 0] / (width * stride), flow[:, 1] / (height * stride)], 1)


def _dilate(mask: Tensor) -> Tensor:
    """A 3x3 maximum, several times faster on a CPU than pooling."""
    padded = F.pad(mask, (1, 1, 1, 1))
    rows = padded[..., 1:-1].maximum(padded[..., 2:]).maximum(padded[..., :-2])
    return rows[..., 1:-1, :].maximum(rows[..., 2:, :]).maximum(rows[..., :-2, :])
