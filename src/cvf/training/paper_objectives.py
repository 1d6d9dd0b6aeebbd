"""The papers' own losses."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor
from tqdm.auto import tqdm

from cvf.data.cache import CachedVideo
from cvf.data.moving_mnist import MadeVideo
from cvf.data.windows import WindowSampler
from cvf.hardware import has_bfloat16
from cvf.media import atomic, to_tensor
from cvf.models.frame_autoencoders import FrameAutoencoder
from cvf.models.hao_network import HaoNetwork
from cvf.models.interfaces import Context, Tracks
from cvf.models.transformer_denoiser import TransformerDenoiser
from cvf.motion import find_tracks, pick_tracks, sample_points
from cvf.render import render
from cvf.scheduler import CVFScheduler
from cvf.training.objective import Batch, Example, Objective, bridge_loss, padded_tracks


class AutoencoderObjective(Objective):
    """CVF's stage 1: rebuild a frame from its latent and the skips of an earlier frame, as in a rollout."""

    def __init__(self, autoencoder: FrameAutoencoder, horizon: int) -> None:
        super().__init__()
        self.autoencoder, self.window_length = autoencoder, horizon + 1

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        pair = windows.draw(rng).frames([0, int(rng.integers(self.window_length))])
        # Varied lighting makes the decoder take the scene from the skips, and not learn the training scenes by heart.
        light = np.linspace(rng.uniform(0.5, 1.3), rng.uniform(0.5, 1.3), pair.shape[2])[:, None] * 255
        lit = (pair / 255) ** np.exp(rng.normal(0, 0.4)) * light
        return {"pair": lit.clip(0, 255).astype(np.uint8)}

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        earlier, frame = to_tensor(batch["pair"]).unbind(1)
        latents, skips = self.autoencoder.embed(torch.cat([earlier, frame]))
        made = self.autoencoder.draw(latents[len(frame) :], type(skips)(*(skip[: len(frame)] for skip in skips)))
        return {"pixels": F.mse_loss(made.float().expand_as(frame), frame)}


class LatentObjective(Objective):
    """CVF's stage 2 (Algorithm 2), on the latents of a frozen autoencoder."""

    def __init__(self, autoencoder: FrameAutoencoder, denoiser: TransformerDenoiser, scheduler: CVFScheduler) -> None:
        super().__init__()
        self.frozen = (autoencoder.eval(),)  # in a tuple, so that it is neither trained nor checkpointed
        self.denoiser, self.scheduler = denoiser, scheduler
        self.window_length = denoiser.config.context_length + denoiser.config.shift

    @torch.inference_mode()
    def encode_videos(self, videos: Sequence[CachedVideo], device: torch.device) -> None:
        """Encode every frame once, and keep the latents beside the frames in the cache."""
        autoencoder, digest = self.frozen[0], hashlib.sha256()
        for weight in autoencoder.state_dict().values():
            digest.update(weight.cpu().float().numpy().tobytes())
        self.suffix = f".{digest.hexdigest()[:16]}"
        stored = [video for video in videos if not isinstance(video, MadeVideo)]
        for video in tqdm(stored, "Encoding", disable=None, leave=False):
            with FileLock(video.path.with_suffix(".lock")):
                if (path := video.path.with_suffix(self.suffix)).exists():
                    continue
                frames = video.frames()
                with (
                    atomic(path) as scratch,
                    scratch.open("wb") as file,
                    torch.autocast(device.type, torch.bfloat16, has_bfloat16()),
                ):
                    for start in range(0, len(frames), 16):
                        file.write(
                            autoencoder.embed(to_tensor(frames[start : start + 16], device))[0].cpu().numpy().tobytes()
                        )

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        window = windows.draw(rng)
        if isinstance(window.video, MadeVideo):  # too many to encode beforehand
            return {"frames": window.frames(range(self.window_length))}
        latents = np.memmap(window.video.path.with_suffix(self.suffix), np.float32, "r")
        return {
            "latents": np.array(latents.reshape(-1, self.frozen[0].latent_size)[window.start :][: self.window_length])
        }

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        latents = batch["latents"] if "latents" in batch else self._encode(batch["frames"])
        shift = self.denoiser.config.shift
        memory = self.denoiser.begin(Context(latents[:, :-shift]))
        return {"bridge": bridge_loss(self.denoiser, self.scheduler, memory, latents[:, shift:], generator).mean()}

    @torch.no_grad()
    def _encode(self, frames: Tensor) -> Tensor:
        return self.frozen[0].embed(to_tensor(frames).flatten(0, 1))[0].unflatten(0, frames.shape[:2])


class HaoObjective(Objective):
    """L1 on one of the 8 frames after the first, from 1 to 5 tracks that travel at least 3 pixels."""

    def __init__(self, network: HaoNetwork, horizon: int) -> None:
        super().__init__()
        self.network, self.window_length = network, horizon + 1

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        window, last = windows.draw(rng), self.window_length - 1
        shown = int(rng.integers(1, last + 1))
        pair = window.frames([0, shown])
        tracks = find_tracks(pair[0], window.flows(0, last), window.flows(last, 0).flip(0))
        tracks = pick_tracks(tracks, int(rng.integers(1, 6)), 3 * max(window.video.size) / 256, rng)
        return {"pair": pair} | padded_tracks(tracks[:, 0], (tracks[:, shown] - tracks[:, 0])[None])

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        image, frame = to_tensor(batch["pair"]).unbind(1)
        tracks = Tracks(batch["starts"], batch["moves"], batch["valid"])
        maps, (height, width) = self.network(self.network.prepare(image, tracks), tracks.moves), image.shape[-2:]
        at_ends = sample_points(maps.flow, tracks.starts + tracks.moves[:, 0], 1)
        # In halves of the frame's sides.
        miss = 2 * (at_ends + tracks.moves[:, 0] / at_ends.new_tensor([width, height])).abs().sum(2) * tracks.valid
        return {
            "pixels": F.l1_loss(render(maps.layers(image), (height, width)), frame),
            "paint": (1 - maps.mask).mean(),
            "tracks": miss.sum() / tracks.valid.sum().clamp(min=1),
        }
