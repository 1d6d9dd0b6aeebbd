"""Each of the papers' models learns from the paper's own loss."""

from itertools import islice

import numpy as np
import torch
from helpers import moving_shape, texture
from torch.utils.data import default_collate

from cvf.data.moving_mnist import read_moving_mnist
from cvf.data.windows import WindowSampler
from cvf.media import Framing, to_tensor
from cvf.models.interfaces import Context
from cvf.pipelines.rollout import rollout
from cvf.presets import PRESETS
from cvf.training.objective import padded_tracks
from cvf.training.paper_objectives import AutoencoderObjective, HaoObjective, LatentObjective
from cvf.training.parts import new_part


def small(preset, part, **config):
    torch.manual_seed(0)
    return new_part(PRESETS[preset], part, **config)


def fit(objective, recipe, batch, steps, rate):
    optimizer, generator = torch.optim.Adam(objective.parameters(), rate), torch.Generator().manual_seed(0)
    for _ in range(steps):
        recipe.total_loss(objective(batch(), generator)).backward()
        optimizer.step()
        optimizer.zero_grad()
    objective.eval()


def test_stage_1_keeps_an_unseen_still_scene():
    autoencoder = small("paper-bair-1", "autoencoder", size=(32, 32), widths=(4, 4, 4, 4))
    pairs = torch.from_numpy(np.stack([moving_shape(size=32, seed=seed)[[9, 10]] for seed in range(8)]))
    fit(AutoencoderObjective(autoencoder, 1), PRESETS["paper-bair-1"].stage_1.recipe, lambda: {"pair": pairs}, 30, 1e-2)
    frame = to_tensor(moving_shape(size=32, seed=99)[:1])
    assert (autoencoder.draw(*autoencoder.embed(frame)) - frame).square().mean().sqrt() < 0.02


def test_the_transformer_learns_to_beat_copying():
    denoiser = small(
        "paper-kth", "denoiser", latent_size=2, n_layer=1, n_embd=16, n_head=2, num_frequencies=4, dropout=0
    )
    preset = PRESETS["paper-kth"]
    scheduler = new_part(preset, "scheduler")

    def circles(length):
        angles = 7 * torch.rand(64, 1) + 0.8 * torch.arange(length)
        return torch.stack([angles.cos(), angles.sin()], 2)

    objective = LatentObjective(torch.nn.Identity(), denoiser, scheduler)
    fit(objective, preset.recipe, lambda: {"latents": circles(5)}, 200, 1e-2)
    true = circles(7)
    futures = rollout(denoiser, scheduler, denoiser.begin(Context(true[:, :4])), 5, torch.randn)
    made = torch.stack([latent for latent, _ in islice(futures, 3)], 1)
    assert (made - true[:, 4:]).square().mean() < 0.3 * (true[:, 3:4] - true[:, 4:]).square().mean()


def test_stage_2_takes_generated_sequences(tmp_path):
    np.savez(tmp_path / "train.npz", np.full((1, 28, 28), 200, np.uint8))
    videos = [next(read_moving_mnist(tmp_path, train=True)).uncached(Framing((64, 64)))]
    autoencoder = small("paper-kth", "autoencoder", widths=(2, 2, 2, 2))
    denoiser = small("paper-kth", "denoiser", n_layer=1)
    objective = LatentObjective(autoencoder, denoiser, new_part(PRESETS["paper-kth"], "scheduler"))
    objective.encode_videos(videos, torch.device("cpu"))
    batch = default_collate([objective.example(WindowSampler(videos, 5, False), np.random.default_rng(0))])
    objective(batch, torch.Generator().manual_seed(0))["bridge"].backward()
    assert denoiser.write.second.grad.abs().max() > 0


def test_haos_network_learns_to_follow_a_track():
    network = small("hao-ucf101", "network", working_pixels=32 * 32, widths=(16,) * 5)
    rng = np.random.default_rng(0)

    def pair(x, y):
        picture = texture(40, 40, rng.integers(1000))
        return np.stack([picture[4:36, 4:36], picture[4 - y : 36 - y, 4 - x : 36 - x]])

    def example():
        move = rng.integers(-2, 3, 2)
        starts = torch.from_numpy(rng.uniform(4, 28, (3, 2)))
        return {"pair": pair(*move)} | padded_tracks(starts, torch.from_numpy(move).expand(1, 3, 2))

    recipe = PRESETS["hao-ucf101"].recipe
    assert recipe.loss_weights["tracks"] == 0
    objective = HaoObjective(network, 1)
    fit(objective, recipe, lambda: default_collate([example() for _ in range(8)]), 200, 3e-3)
    unseen = default_collate([example() for _ in range(64)])
    assert objective(unseen, None)["pixels"] < 0.85 * to_tensor(unseen["pair"]).diff(dim=1).abs().mean()
