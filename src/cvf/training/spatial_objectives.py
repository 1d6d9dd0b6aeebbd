"""The two stages of `latent-small`."""

from functools import partial
from itertools import accumulate, islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.data.windows import WindowSampler
from cvf.media import to_tensor
from cvf.models.interfaces import Context, map_tensors
from cvf.models.layered_denoiser import LayeredDenoiser, LayeredMemory
from cvf.models.path_network import Path
from cvf.models.sliding_layers import edges, follow, slide
from cvf.models.spatial_autoencoder import SpatialAutoencoder
from cvf.pipelines.rollout import rollout
from cvf.scheduler import CVFScheduler
from cvf.training.objective import Batch, Example, Objective, bridge_loss, seeded_randn

_LATENT_NOISE = 0.02  # so that nothing is stored more finely than stage 2 can predict


class SpatialAutoencoderObjective(Objective):
    """Stage 1: rebuild a frame from its latent, and keep the latent of a moved frame close to the moved latent."""

    window_length = 1

    def __init__(self, autoencoder: SpatialAutoencoder) -> None:
        super().__init__()
        self.autoencoder = autoencoder

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        move = rng.integers(self.autoencoder.config.stride, size=2).astype(np.float32)
        return {"frame": windows.draw(rng).frames([0])[0], "move": move}

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        autoencoder, frame = self.autoencoder, to_tensor(batch["frame"])
        latent = autoencoder.embed(frame)[0]
        noise = seeded_randn(generator, latent.device)(tuple(latent.shape))
        rebuilt = autoencoder.draw(latent + _LATENT_NOISE * noise)
        of_moved = autoencoder.embed(slide(frame, batch["move"]))[0]
        return {
            "pixels": F.mse_loss(rebuilt, autoencoder.own_colours(frame)),
            "sliding": F.mse_loss(slide(latent, batch["move"] / autoencoder.config.stride), of_moved),
            "anchor": F.mse_loss(latent, autoencoder.shrink(frame)),
        }


class LayeredObjective(Objective):
    """Stage 2, on a frozen autoencoder: the paper's loss on one frame, a rollout, and the layers' paths."""

    def __init__(
        self, autoencoder: SpatialAutoencoder, denoiser: LayeredDenoiser, scheduler: CVFScheduler, rollout_frames: int
    ) -> None:
        super().__init__()
        self.autoencoder, self.denoiser, self.scheduler = autoencoder, denoiser, scheduler
        self.rollout_frames = rollout_frames
        self.window_length = denoiser.config.context_length + rollout_frames

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        return {"frames": windows.draw(rng).frames(range(self.window_length))}

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        frames = to_tensor(batch["frames"])
        latents = self.autoencoder.embed(frames.flatten(0, 1))[0].unflatten(0, frames.shape[:2])
        context, future = latents[:, : -self.rollout_frames], latents[:, -self.rollout_frames :]
        memory = self.denoiser.begin(Context(context))
        guesses = rollout(self.denoiser, self.scheduler, memory, 1, seeded_randn(generator, latents.device))
        made = torch.stack([latent for latent, _ in islice(guesses, self.rollout_frames)], 1)
        # Errors are shares of how much the batch changes, so that one set of weights suits calm and busy footage.
        unit = (future - context[:, -1:]).square().mean().sqrt() + 0.01
        return {
            "bridge": bridge_loss(self.denoiser, self.scheduler, memory, future[:, 0], generator, unit).mean(),
            "rollout": F.mse_loss(made, future) / unit**2,
            **self._path_losses(memory, latents[:, -self.rollout_frames - 1 :]),
        }

    def _path_losses(self, memory: LayeredMemory, latents: Tensor) -> dict[str, Tensor]:
        """Compare the path network with where the layers went in `latents`, which start at the last context frame.

        Pixels alone cannot say which way to move a layer that has missed its place by more than its own strokes.
        """
        path_net, templates = self.denoiser.path_net, memory.templates
        follow_in_future = partial(follow, frames=edges(latents), max_step=self.denoiser.config.max_step)
        true = torch.stack([follow_in_future(template) for template in templates.unbind(1)], 2)  # (B, T + 1, K, 2)
        true_steps = true.diff(dim=1).transpose(0, 1)
        energy = templates.square().sum((2, 3, 4))
        share = (energy / (energy.sum(1, keepdim=True) + 1e-6))[..., None]  # a layer that holds little counts little

        path, offsets = memory.path, []
        for _ in true_steps:
            path = path.after(path_net(path).mean)
            offsets.append(path.offset)
        drift = (torch.stack(offsets) - true[:, 1:].transpose(0, 1)).abs()

        # The spread is that of one step, so it is learned along the true path, for every frame at once.
        true_paths = accumulate(true_steps[:-1], Path.after, initial=memory.path)
        step = path_net(map_tensors(lambda *parts: torch.cat(parts), *true_paths))
        surprisal = (step.mean - true_steps.flatten(0, 1)).abs() / step.spread + step.spread.log()
        return {"path": (share * drift).sum(2).mean(), "step": (share * surprisal.view_as(drift)).sum(2).mean()}
