"""The one rollout loop, shared by inference and training."""

from collections.abc import Iterator

import torch
from torch import Tensor

from cvf.models.interfaces import Denoiser, Memory, Randn
from cvf.scheduler import CVFScheduler


def rollout(
    denoiser: Denoiser, scheduler: CVFScheduler, memory: Memory, num_inference_steps: int, randn: Randn
) -> Iterator[tuple[Tensor, Tensor]]:
    """Cross the bridge without end. Yields each new frame's latent, and the variance that it leaves undecided."""
    while True:
        z = memory.z_prev
        for index in range(num_inference_steps):
            t = z.new_full((len(z),), index / num_inference_steps)
            z = scheduler.step(
                denoiser(z, t, memory),
                index,
                z,
                z_prev=memory.z_prev,
                num_inference_steps=num_inference_steps,
                noise=denoiser.noise(memory, randn) if scheduler.needs_noise(index, num_inference_steps) else None,
                variance=memory.variance,
            ).prev_sample
        undecided = memory.variance if num_inference_steps == 1 else torch.zeros_like(memory.variance)
        for latent in denoiser.new_latents(z):
            yield latent, undecided
        memory = denoiser.advance(memory, z)
