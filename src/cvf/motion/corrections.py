"""What optical flow missed, by one step of Lucas and Kanade's method for each cell."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.motion.optical_flow import FLOW_STRIDE
from cvf.motion.warping import blur, cell_centres, sample, upsample

# Squared slopes, of grey levels in [0, 1], under which a cell keeps its flow: alone, and together with its neighbours.
_DAMPING = ((2 / 255) ** 2, (1 / 255) ** 2)
_MISFIT_DAMPING = 0.5  # times the squared difference. A large one is an occlusion, which no small step explains


def flow_corrections(frame: Tensor, other: Tensor, flow: Tensor) -> Tensor:
    """Two steps `(B, 2, 2, h, w)` to add to `flow`, which leads from the grey `frame` `(B, 1, 4h, 4w)` to `other`.

    The first is from each cell's own pixels, and the second from its neighbours' too.
    """
    with torch.autocast(frame.device.type, enabled=False):
        moved = sample(other, cell_centres(frame, 1) + upsample(flow, frame.shape[-2:]), 1)
        mean = F.pad((moved + frame) / 2, (1, 1, 1, 1), "replicate")
        across, down = (
            (mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2]) / 2,
            (mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1]) / 2,
        )
        error = frame - moved
        pairs = ((across, across), (across, down), (down, down), (across, error), (down, error), (error, error))
        moments = F.avg_pool2d(torch.cat([a * b for a, b in pairs], 1), FLOW_STRIDE)
        return torch.stack([_step(moments, _DAMPING[0]), _step(blur(moments, 1.0), _DAMPING[1])], 1)


def _step(moments: Tensor, damping: float) -> Tensor:
    """Solve `(G + damping) step = b`, where `G` is the gradient's covariance and `b` its product with the error."""
    xx, xy, yy, xe, ye, ee = moments.unbind(1)
    xx, yy = (each + damping + _MISFIT_DAMPING * ee for each in (xx, yy))
    return torch.stack([yy * xe - xy * ye, xx * ye - xy * xe], 1) / (xx * yy - xy * xy)[:, None]
