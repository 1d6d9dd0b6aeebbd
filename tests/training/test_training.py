import json

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from footage_helpers import panning
from helpers import moving_shape, pan, psnr
from safetensors.torch import load_file
from training_helpers import TINY, weights

from cvf import CVFPipeline, evaluate
from cvf.media import to_tensor
from cvf.models.interfaces import Tracks
from cvf.training.motion_objective import MotionObjective
from cvf.training.run_folder import checkpoints


def swaying(seed):
    """Steady motion is carried on whatever the weights. That this turns round has to be learned."""
    angle, phase = np.random.default_rng(seed).uniform(0, 2 * np.pi, 2)
    return panning(3 * np.sin(phase + np.arange(21)), (np.cos(angle), np.sin(angle)), (64, 64), seed)


def test_a_tiny_model_learns_to_beat_copying(train, tmp_path):
    np.save(tmp_path / "videos.npy", [swaying(seed) for seed in range(12)])
    options = [*TINY, "--data", tmp_path / "videos.npy", "--learning_rate", "4e-3", "--dataloader_num_workers", "1"]
    videos, scores = np.stack([swaying(seed)[:9] for seed in range(100, 106)]), []
    for steps in (1, 150):
        pipe = CVFPipeline.from_pretrained(train("cvf", tmp_path / str(steps), *options, "--max_train_steps", steps))
        scores.append(np.mean([psnr(made, true) for made, true in zip(pipe(videos[:, :5], 4).frames, videos[:, 5:])]))
    copying = np.mean([psnr(video[[4] * 4], video[5:]) for video in videos])
    assert scores[1] > max(copying, scores[0]) + 3
    assert "psnr copy" in (tmp_path / "150/README.md").read_text()
    assert list((tmp_path / "150").glob("samples/*.mp4"))
    assert list((tmp_path / "150").glob("logs/events*"))


@pytest.mark.parametrize("frames", [1, 2])
def test_the_shortest_rollouts_train(train, tmp_path, frames):
    train("cvf", tmp_path, *TINY, "--rollout_frames", frames, "--max_train_steps", "2")
    assert all(weight.isfinite().all() for weight in weights(tmp_path).values())


def test_a_non_finite_loss_stops_the_run(train, tmp_path, monkeypatch):
    forward = MotionObjective.forward
    factor = lambda: torch.nan if checkpoints(tmp_path) else 1  # noqa: E731
    monkeypatch.setattr(MotionObjective, "forward", lambda *given: {"pixels": sum(forward(*given).values()) * factor()})
    with pytest.raises(SystemExit, match="not finite at step 3"):
        train("cvf", tmp_path, *TINY, "--checkpointing_steps", "2")
    (checkpoint,) = checkpoints(tmp_path)
    assert all(weight.isfinite().all() for weight in load_file(checkpoint / "model.safetensors").values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--max_train_steps", "0"], "at least 1"),
        (["--preset", "nope"], "paper-kth"),
        (["--preset", "paper-kth"], "--autoencoder"),
        (["--preset", "drag-small"], "another training script"),
        (["--config", '{"denoiser": {"depth": 1}}'], "no setting depth"),
        (["--pretrained", "cvf-drag-small"], "holds a TrajectoryToVideoPipeline"),
    ],
)
def test_bad_options_leave_nothing(train, tmp_path, options, cause):
    with pytest.raises(SystemExit, match=cause):
        train("cvf", tmp_path / "run", *options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("script", "name"), [("cvf", "cvf-predict-small"), ("trajectory", "cvf-drag-small")])
def test_fine_tuning_starts_from_the_bundled_weights(train, tmp_path, script, name):
    options = ["--pretrained", name, "--resolution", "64", "64", "--resume_from_checkpoint", "latest"]
    for count in (1, 2):  # the weights' terms also survive resuming
        train(script, tmp_path / "run", *options, "--max_train_steps", count)
    CVFPipeline.from_pretrained(name).save_pretrained(tmp_path / "start")
    start = weights(tmp_path / "start")
    assert 0 < max((value - start[key]).abs().max() for key, value in weights(tmp_path / "run").items()) < 0.01
    assert "non-commercial-research" in (tmp_path / "run/README.md").read_text()


@pytest.mark.parametrize("kind", ["vgg", "kl"])
def test_the_papers_two_stages_train_load_and_score(train, shapes, tmp_path, kind):
    common = ["--preset", "paper-kth", "--layout", "folder", "--max_train_steps", "3"]
    if kind == "vgg":
        train("autoencoder", tmp_path / "first", *common, "--config", '{"autoencoder": {"widths": [4, 4, 4, 4]}}')
    else:
        blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
        AutoencoderKL(**blocks, block_out_channels=[4] * 4, norm_num_groups=2).save_pretrained(tmp_path / "first")
    config = '{"denoiser": {"n_layer": 2, "shift": 2}}'
    pipe = CVFPipeline.from_pretrained(
        train("cvf", tmp_path / "second", *common, "--autoencoder", tmp_path / "first", "--config", config)
    )
    frames = pipe(pan(2), 3, slow_motion=2, generator=torch.Generator().manual_seed(0)).frames
    assert frames.shape == (1, 6, 96, 128, 3)
    assert pipe.denoiser.write.second.abs().max() > 0
    protocol = evaluate(pipe, shapes, preset="paper-kth", layout="folder", horizon=3, clips=2).protocol
    assert (protocol["context"], protocol["steps"], protocol["scheduler"]["algorithm"]) == (10, 5, "paper")
    with pytest.raises(ValueError, match="predicts motion"):
        pipe(pan(2), trajectories=[[(1, 1)]])


@pytest.mark.parametrize("without", ["", "hallucination", "flow", "trajectories"])
def test_haos_network_and_its_ablations(train, tmp_path, without):
    config = json.dumps({"network": {"widths": [4] * 5} | ({without: False} if without else {})})
    options = ["--preset", "hao-ucf101", "--layout", "folder", "--resolution", "64", "64", "--max_train_steps", "3"]
    pipe = CVFPipeline.from_pretrained(train("trajectory", tmp_path, *options, "--config", config))
    out = pipe(moving_shape(1)[0], [[(30, 30), (50, 30)]], 1, return_layers=True)
    assert np.allclose(out.mask, 1) == (without == "hallucination")
    assert (out.flow == 0).all() == (without == "flow")
    # After three steps the tracks' effect is too faint for 8 bits, so look at the network's own maps.
    tracks = Tracks(torch.full((1, 1, 2), 30.0), torch.full((1, 1, 1, 2), 20.0), torch.ones(1, 1, dtype=torch.bool))
    photo = pipe.network.prepare(to_tensor(moving_shape(1)), tracks)
    there, back = (pipe.network(photo, sign * tracks.moves) for sign in (1, -1))
    assert all(map(torch.equal, there, back)) == (without == "trajectories")
