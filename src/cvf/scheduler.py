"""The noisy bridge from one latent to the next (Continuous Video Flow, section 3)."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.schedulers.scheduling_utils import SchedulerMixin
from diffusers.utils import BaseOutput
from torch import Tensor


@dataclass
class CVFSchedulerOutput(BaseOutput):
    """`prev_sample` is the next point on the bridge; the name is diffusers'."""

    prev_sample: Tensor


def g(t: Tensor) -> Tensor:
    """The noise schedule `g(t) = -t ln t`, zero at both ends."""
    return -torch.xlogy(t, t)


class CVFScheduler(SchedulerMixin, ConfigMixin):
    """Walks from `z_prev` at `t = 0` to `z_next` at `t = 1`. It keeps no state, so threads can share it.

    Args:
        noise_scale: Size of the bridge's noise, in the latent's units. The paper's is 1.
        algorithm: `"bridge"` ends exactly on the last prediction. `"paper"` is Algorithm 1, which leaves noise behind.
        num_train_timesteps: Training draws `t` from `0, 1/T, ..., (T-1)/T`.
        start_share: Extra share of training draws at `t = 0`, where every frame starts.
        max_loss_weight: Cap on the weight `1 / (2 g^2)`, which has no bound at either end.
    """

    @register_to_config
    def __init__(
        self,
        noise_scale: float = 1.0,
        algorithm: Literal["bridge", "paper"] = "bridge",
        num_train_timesteps: int = 100,
        start_share: float = 0.0,
        max_loss_weight: float = 20.0,
    ) -> None:
        if algorithm not in ("bridge", "paper"):
            raise ValueError(f"algorithm must be 'bridge' or 'paper', got {algorithm!r}")
        if not 0 < noise_scale < math.inf:
            raise ValueError(f"noise_scale must be positive, got {noise_scale}")

    def add_noise(self, z_prev: Tensor, z_next: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        """Equation 1: `z_t = (1-t) z_prev + t z_next + g(t)/sqrt(2) noise`, with one `t` for each batch item."""
        t = t.view(-1, *[1] * (z_prev.ndim - 1))
        return torch.lerp(z_prev, z_next, t) + self._std(t) * noise

    def loss_weight(self, t: Tensor) -> Tensor:
        """Equation 9's weight `1 / (2 g^2)`, capped."""
        return (0.5 / g(t).square()).clamp(max=self.config.max_loss_weight)

    def draw_times(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """Times to train on."""
        steps = self.config.num_train_timesteps
        t = torch.randint(steps, (count,), generator=generator) / steps
        return t * (torch.rand(count, generator=generator) >= self.config.start_share)

    def needs_noise(self, index: int, num_inference_steps: int) -> bool:
        """Whether `step` number `index` uses its `noise`."""
        return index > 0 if self.config.algorithm == "paper" else index == 0 and num_inference_steps > 1

    def step(
        self,
        model_output: Tensor,
        index: int,
        sample: Tensor,
        *,
        z_prev: Tensor,
        num_inference_steps: int,
        noise: Tensor | None = None,
        variance: Tensor | float = 0.0,
    ) -> CVFSchedulerOutput:
        """Move `sample` from `t = index/N` to `u = (index+1)/N`, given the prediction `model_output` of `z_next`.

        `noise` has unit variance. `variance` is that of `z_next` given the context: few steps lose variety without it.
        """
        y, z_t, z_prev = model_output.float(), sample.float(), z_prev.float()
        t, u = index / num_inference_steps, (index + 1) / num_inference_steps
        std_t, std_u = self._std(torch.tensor([t, u], dtype=torch.float64)).tolist()
        if noise is None and self.needs_noise(index, num_inference_steps):
            raise ValueError(f"step {index} of {num_inference_steps} needs noise")

        if self.config.algorithm == "paper":  # Algorithm 1, line 6
            z_u = z_t + (y - z_prev) / num_inference_steps
            if noise is not None:
                z_u = z_u + std_t * math.sqrt(2 / num_inference_steps) * noise
        elif u == 1:
            z_u = y
        elif index == 0:
            z_u = torch.lerp(z_prev, y, u) + (std_u**2 + u**2 * variance) ** 0.5 * noise
        else:  # keep the noise that z_t implies
            z_u = torch.add(torch.lerp(z_prev, y, u), z_t - torch.lerp(z_prev, y, t), alpha=std_u / std_t)
        return CVFSchedulerOutput(z_u)

    def _std(self, t: Tensor) -> Tensor:
        return self.config.noise_scale / math.sqrt(2) * g(t)
