import shutil

import numpy as np
import pytest
import torch
from helpers import moving_shape, psnr
from training_helpers import weights

from cvf import CVFPipeline
from cvf.storage.locations import BUNDLED

SMALL = ["--preset", "latent-small", "--resolution", "32", "32", "--context_frames", "3", "--rollout_frames", "2"]
SMALL += ["--config", '{"denoiser": {"layers": 2, "picture_widths": [16], "frame_widths": [16], "path_width": 16}}']


def growing_spot(seed):
    """What no sliding can predict."""
    rng, places = np.random.default_rng(seed), np.indices((32, 32))
    distance = np.hypot(*(places - rng.uniform(10, 22, (2, 1, 1))))
    radii = rng.uniform(1, 3) + 1.5 * np.arange(6)
    return (255 * (radii[:, None, None] - distance).clip(0, 1)).astype(np.uint8)[..., None].repeat(3, -1)


def test_both_stages_run_from_one_command_and_learn_that_things_grow(train, tmp_path):
    np.save(tmp_path / "spots.npy", np.stack([growing_spot(seed) for seed in range(24)]))
    steps = ["--autoencoder_steps", "60", "--max_train_steps", "60", "--validation_share", "0"]
    pipe = CVFPipeline.from_pretrained(train("cvf", tmp_path / "run", *SMALL, *steps, "--data", tmp_path / "spots.npy"))
    assert pipe.autoencoder.config.grey
    assert pipe.context_frames == 3
    videos = [growing_spot(seed) for seed in range(100, 104)]
    gains = [psnr(pipe(video[:3], 2).frames[0], video[3:5]) - psnr(video[[2, 2]], video[3:5]) for video in videos]
    assert np.mean(gains) > 4


def test_colour_resumes_in_either_stage_to_the_same_weights(train, tmp_path):
    options = [*SMALL, "--autoencoder_steps", "4", "--max_train_steps", "4", "--checkpointing_steps", "2"]
    options += ["--validation_share", "0", "--resume_from_checkpoint", "latest"]
    whole = train("cvf", tmp_path / "whole", *options)
    for name, lost in {
        "late": ["checkpoint-4"],
        "early": ["checkpoint-2", "checkpoint-4", "stage-1/checkpoint-4"],
    }.items():
        broken = shutil.copytree(whole, tmp_path / name)
        (broken / "model_index.json").unlink()
        for folder in [*lost, "autoencoder", "denoiser", "scheduler"]:
            shutil.rmtree(broken / folder)
        torch.testing.assert_close(weights(train("cvf", broken, *options)), weights(whole), rtol=0, atol=0)
    pipe = CVFPipeline.from_pretrained(whole)
    assert not pipe.autoencoder.config.grey
    assert pipe(moving_shape(1), 2, num_videos_per_prompt=2).frames.shape == (2, 2, 64, 64, 3)


def test_a_large_frame_gets_larger_cells_and_trains_in_bfloat16(train, tmp_path):
    steps = ["--autoencoder_steps", "1", "--max_train_steps", "1", "--mixed_precision", "bf16"]
    pipe = CVFPipeline.from_pretrained(train("cvf", tmp_path, *SMALL, *steps, "--resolution", "112", "144"))
    assert pipe.autoencoder.embed(torch.zeros(1, 3, 112, 144))[0].shape == (1, 7, 28, 36)


def test_fine_tuning_keeps_the_autoencoder_and_refuses_colour_for_a_grey_one(train, tmp_path):
    options = ["--preset", "latent-small", "--pretrained", "cvf-digits-small", "--max_train_steps", "1"]
    with pytest.raises(SystemExit, match="grey and these videos have colour"):
        train("cvf", tmp_path / "run", *options)
    np.save(tmp_path / "grey.npy", moving_shape(12)[..., :1])
    tuned = weights(train("cvf", tmp_path / "run", *options, "--data", tmp_path / "grey.npy"))
    bundled = weights(BUNDLED / "cvf-digits-small")
    assert {part for (part, key), value in tuned.items() if not value.equal(bundled[part, key].float())} == {"denoiser"}
