"""Keep a layer whole: let it move as it was forecast to, as far as that does not bend it out of shape.

A displacement is split into an affine motion and bands of detail, from coarse to fine. Each band may move things by a
small share of its own scale and no further. So the first frames keep the fine, dense motion, which is still small, and
later frames are left with the nearly rigid one. Positions are as in `warping`, in working pixels.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from cvf.motion.optical_flow import FLOW_STRIDE
from cvf.motion.warping import blur, cell_centres, sample

_SCALES = (10.0, 4.0, 1.5)  # cells: the blurs between the bands
_BAND_LIMITS = (10.0, 3.5, 1.4, 0.6)  # pixels, from the coarsest band to the single cell. Each strains by about 10%
_MAX_STRETCH = 0.4  # of the affine motion
_INVERSION_STEPS = 3


class Deformation(NamedTuple):
    """Position `p` moves by `linear @ p + shift + bend(p)`."""

    linear: Tensor  # (B, 2, 2)
    shift: Tensor  # (B, 2, 1, 1)
    bend: Tensor  # (B, 2, h, w)

    def displacement(self) -> Tensor:
        return _times(self.linear, cell_centres(self.bend, FLOW_STRIDE)) + self.shift + self.bend

    def sources(self, places: Tensor) -> Tensor:
        """The positions that move to `places` `(B, 2, m, n)`."""
        inverse = torch.linalg.inv(self.linear + torch.eye(2, device=places.device))
        unbent = _times(inverse, places - self.shift)
        bend, sources = _times(inverse, self.bend), unbent
        for _ in range(_INVERSION_STEPS):
            sources = unbent - sample(bend, sources, FLOW_STRIDE)
        return sources


class NearlyRigid:
    """For layers that hold the share `weight` `(B, h, w)` of each cell. Their motion is continued over all other cells.

    One layer serves a batch of any size.
    """

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight = weight[:, None] + 1e-6
        centres = cell_centres(weight, FLOW_STRIDE)
        shares = (weight / weight.sum((2, 3), keepdim=True)).flatten(2)
        self._centre = centres.flatten(2) @ shares.mT
        self._relative = centres - self._centre[..., None]
        weighted = self._relative.flatten(2) * shares
        spread = weighted @ self._relative.flatten(2).mT + torch.eye(2, device=weight.device)
        self._fit = torch.cat([torch.linalg.inv(spread) @ weighted, shares], 1).mT
        self._blurred_weights = [blur(weight, scale) for scale in _SCALES]

    def __call__(self, displacement: Tensor) -> Deformation:
        """The part of `displacement` `(B, 2, h, w)` that each layer can follow."""
        linear, shift = (displacement.flatten(2) @ self._fit).split([2, 1], 2)
        rest = displacement - _times(linear, self._relative) - shift[..., None]
        linear = linear * _limited(linear.square().sum((1, 2), keepdim=True), _MAX_STRETCH)

        bend = torch.zeros_like(rest)
        for scale, blurred_weight, limit in zip(_SCALES, self._blurred_weights, _BAND_LIMITS):
            band = blur(rest * self._weight, scale) / (blurred_weight + 0.02)
            rest = rest - band
            bend += band * _limited(blur(band.square().sum(1, keepdim=True), scale), limit)
        band = rest * self._weight
        bend += band * _limited(band.square().sum(1, keepdim=True), _BAND_LIMITS[-1])
        return Deformation(linear, (shift - linear @ self._centre)[..., None], bend)


def _limited(squared_size: Tensor, limit: float) -> Tensor:
    """The factor that keeps a size under `limit`, and all but leaves a smaller one alone."""
    return (1 + (squared_size / limit**2).square()).rsqrt().sqrt()


def _times(matrices: Tensor, field: Tensor) -> Tensor:
    return (matrices @ field.flatten(2)).unflatten(2, field.shape[2:])
