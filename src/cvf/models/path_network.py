"""Continue the path of a sliding layer by one step."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cvf.models.blocks import Conv

TRAITS = 8  # numbers that describe a layer's look, such as its extent
_MIN_SPREAD = 0.05  # cells; paths are not measured more finely


class Path(NamedTuple):
    """How far each layer has come. Lengths are in cells, and the axis of 2 is `(x, y)`."""

    steps: Tensor  # (B, K, 2, n): the last steps, oldest first
    offset: Tensor  # (B, K, 2): from where the layer was in the last context frame
    origin: Tensor  # (B, K, 2): its centre in that frame, from the middle of the frame
    half_size: Tensor  # (B, 1, 2): of the frame
    traits: Tensor  # (B, K, TRAITS)

    def after(self, step: Tensor) -> "Path":
        steps = torch.cat([self.steps[..., 1:], step[..., None]], -1)
        return self._replace(steps=steps, offset=self.offset + step)


class Move(NamedTuple):
    """A Laplace distribution along each axis."""

    mean: Tensor  # (B, K, 2)
    spread: Tensor  # (B, K, 2): the expected absolute error


class _Dense(Conv):
    """A linear layer. It is stored as a 1x1 convolution, so that Muon trains it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x.to(self.weight.dtype), self.weight.flatten(1), self.bias)


class PathNetwork(nn.Module):
    """A residual MLP that both axes share, so that what is learned at one wall holds at the others.

    Its units are ReLUs, since a bounce is a sharp corner.
    """

    def __init__(self, history: int, width: int, depth: int, max_step: float) -> None:
        super().__init__()
        self.max_step = max_step
        self.read = _Dense(2 * (history + 2) + TRAITS + 1, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), _Dense(width, width), nn.ReLU(), _Dense(width, width)) for _ in range(depth)
        )
        self.write = nn.Linear(width, 3)
        for parameter in self.write.parameters():  # untrained, a layer keeps its velocity
            nn.init.zeros_(parameter)

    def forward(self, path: Path) -> Move:
        place = ((path.origin + path.offset) / path.half_size)[..., None]  # -1 to 1
        # The factors give the axis's own motion a spread near 1, and keep the rest quiet until it proves useful.
        own = torch.cat([0.7 * path.steps, 4 * place, 8 * place.abs() - 2.5], -1)
        traits = path.traits[:, :, None].expand(-1, -1, 2, -1)
        which_axis = place.new_tensor([[-1.0], [1.0]]).expand_as(place)
        rest = 0.3 * torch.cat([own.flip(2), traits, which_axis], -1)
        with torch.autocast(place.device.type, enabled=False):
            hidden = self.read(torch.cat([own, rest], -1))
            for block in self.blocks:
                hidden = hidden + block(hidden)
            push, gain, spread = self.write(hidden).float().unbind(-1)
        velocity = path.steps[..., -2:].mean(-1)
        # Each step is fed back and multiplies the next, so without a limit an odd path can run off to infinity.
        mean = ((1 + gain) * velocity + push).clamp(-self.max_step, self.max_step)
        return Move(mean, F.softplus(spread - 1) + _MIN_SPREAD)
