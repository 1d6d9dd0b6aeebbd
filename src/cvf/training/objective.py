"""What the training loop asks of a task, and the loss terms that several tasks share."""

import json
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor, nn

from cvf.data.windows import WindowSampler
from cvf.models.interfaces import Denoiser, Memory, Randn
from cvf.render import WarpAndPaint, render
from cvf.scheduler import CVFScheduler

MAX_TRACKS = 10
Example = dict[str, Any]
Batch = dict[str, Tensor]


class Objective(nn.Module):
    """Holds the models being trained. `forward(batch, generator)` returns named loss terms, which the recipe weighs."""

    window_length: int

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        """One item of a batch, which depends on `rng` alone."""
        raise NotImplementedError

    def parts(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """For the run's record: the class and config of each attribute that is a part, under the part's own name."""
        parts = {}
        for name, part in (dict(self.named_children()) | vars(self)).items():
            if isinstance(part, ConfigMixin):
                config = json.loads(part.to_json_string())
                parts[name] = (type(part).__name__, {key: config[key] for key in config if not key.startswith("_")})
        return parts


def seeded_randn(generator: torch.Generator, device: torch.device) -> Randn:
    return lambda shape: randn_tensor(shape, generator, device)


def bridge_loss(
    denoiser: Denoiser,
    scheduler: CVFScheduler,
    memory: Memory,
    z_next: Tensor,
    generator: torch.Generator,
    unit: Tensor | float = 1.0,
) -> Tensor:
    """Equation 10 of Continuous Video Flow for each batch item, with errors measured in `unit`s."""
    t = scheduler.draw_times(len(z_next), generator).to(z_next.device)
    noise = denoiser.noise(memory, seeded_randn(generator, z_next.device)).detach()
    z_t = scheduler.add_noise(memory.z_prev, z_next, noise, t)
    error = ((denoiser(z_t, t, memory) - z_next) / unit).square().flatten(1).mean(1)
    return scheduler.loss_weight(t) * error


def log_error(made: Tensor, true: Tensor) -> Tensor:
    """The log of each frame's root mean square error: PSNR up to a factor, so that easy frames count too."""
    return ((made - true).square().mean((-3, -2, -1)) + 3e-5).log() / 2


def laplace_loss(miss: Tensor, spread: Tensor) -> Tensor:
    """Trains `spread` to be the expected size of `miss`, as the scale of a Laplace distribution."""
    return (miss.detach() / spread + spread.log()).mean()


def draw_sparsely(maps: WarpAndPaint, photos: Tensor) -> Tensor:
    """Draw every second pixel each way: a quarter of the work, and an unbiased estimate of the loss."""
    return render(maps.layers(photos, step=2), (photos.shape[2] // 2, photos.shape[3] // 2))


def padded_tracks(starts: Tensor, moves: Tensor) -> Example:
    """`starts` `(N, 2)` and `moves` `(T, N, 2)` at the batch's common number of tracks."""
    starts, moves = starts[:MAX_TRACKS].float(), moves[:, :MAX_TRACKS].float()
    padding = (0, 0, 0, MAX_TRACKS - len(starts))
    valid = torch.arange(MAX_TRACKS) < len(starts)
    return {"starts": F.pad(starts, padding), "moves": F.pad(moves, padding), "valid": valid}
