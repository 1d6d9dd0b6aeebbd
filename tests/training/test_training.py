import json
import runpy
import socket
import sys

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from diffusers import AutoencoderKL
from helpers import ROOT, moving_shape, pan, psnr, python
from safetensors.torch import load_file

from cvf import CVFPipeline, evaluate
from cvf.training.motion_objective import MotionObjective
from cvf.training.run_folder import checkpoints

TINY = ["--resolution", "64", "64", "--rollout_frames", "4", "--config", '{"denoiser": {"widths": [16, 16, 16]}}']
QUICK = ["--train_batch_size", "3", "--lr_warmup_steps", "1", "--dataloader_num_workers", "0"]


@pytest.fixture
def train(shapes, monkeypatch):
    def run(script, folder, *options):
        AcceleratorState._reset_state(reset_partial_state=True)
        arguments = ["--data", shapes, "--output_dir", folder, *QUICK, "--threads", torch.get_num_threads(), *options]
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"train_{script}.py"), run_name="__main__")
        return folder

    return run


def weights(folder):
    return {
        (path.parent.name, key): value for path in folder.glob("*/diffusion*") for key, value in load_file(path).items()
    }


def test_a_tiny_model_learns_to_beat_copying(train, tmp_path):
    options = [*TINY, "--learning_rate", "4e-3", "--dataloader_num_workers", "1"]
    scores = []
    for steps in (1, 150):
        pipe = CVFPipeline.from_pretrained(train("cvf", tmp_path / str(steps), *options, "--max_train_steps", steps))
        videos = np.stack([moving_shape(seed=seed)[4:13] for seed in range(100, 106)])
        scores.append(np.mean([psnr(made, true) for made, true in zip(pipe(videos[:, :5], 4).frames, videos[:, 5:])]))
    copying = np.mean([psnr(video[[4] * 4], video[5:]) for video in videos])
    assert scores[1] > max(copying + 3, scores[0] + 1)
    assert "psnr copy" in (tmp_path / "150/README.md").read_text()
    assert list((tmp_path / "150").glob("samples/*.mp4"))
    assert list((tmp_path / "150").glob("logs/events*"))


def test_a_run_killed_while_saving_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    options = [*TINY, "--max_train_steps", "6", "--checkpointing_steps", "2", "--resume_from_checkpoint", "latest"]
    unbroken, save = weights(train("cvf", tmp_path / "unbroken", *options)), Accelerator.save_state

    def die(self, folder):
        save(self, folder)
        if checkpoints(tmp_path / "broken"):
            (tmp_path / "broken/.partial/optimizer.bin").write_text("half")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Accelerator, "save_state", die)
        train("cvf", tmp_path / "broken", *options)
    assert [path.name for path in checkpoints(tmp_path / "broken")] == ["checkpoint-2"]
    with pytest.raises(SystemExit, match="its seed was 0"):
        train("cvf", tmp_path / "broken", *options, "--seed", "1")
    torch.testing.assert_close(weights(train("cvf", tmp_path / "broken", *options)), unbroken, rtol=0, atol=0)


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


@pytest.mark.parametrize("resume", [[], ["--resume_from_checkpoint", "latest"]])
def test_a_used_folder_is_left_alone(train, tmp_path, resume):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SystemExit, match="already in use"):
        train("cvf", tmp_path, *resume)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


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
    train(script, tmp_path / "run", "--pretrained", name, "--max_train_steps", "2", "--resolution", "64", "64")
    CVFPipeline.from_pretrained(name).save_pretrained(tmp_path / "start")
    start = weights(tmp_path / "start")
    assert 0 < max((value - start[key]).abs().max() for key, value in weights(tmp_path / "run").items()) < 0.01
    assert "non-commercial-research" in (tmp_path / "run/README.md").read_text()


def test_two_processes_end_with_equal_weights(shapes, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import torch
from cvf.training.loop import Trainer
from cvf.training.options import PredictorOptions, parse_options
from cvf.training.tasks import prediction_task
options = parse_options(PredictorOptions)
trainer = Trainer(options, options.resolve())
pipe, objective = prediction_task(trainer, options)
trainer.train(objective, lambda videos, path: dict())
assert trainer.accelerator.num_processes == 2
torch.save(objective.state_dict(), f"{tmp_path}/rank-{{trainer.accelerator.process_index}}.pt")
""")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = "-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1"
    launch += f" --main_process_port {port}"
    options = [
        "--data",
        shapes,
        "--output_dir",
        tmp_path / "run",
        "--cache_dir",
        tmp_path / "cache",
        "--max_train_steps",
        "3",
    ]
    python(
        *launch.split(),
        tmp_path / "script.py",
        *options,
        *TINY,
        *QUICK,
        ACCELERATE_USE_CPU="1",
        GLOO_SOCKET_IFNAME="lo",
    )
    first, second = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first["denoiser.head.weight"].abs().max() > 0
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["number of processes"] == 2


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
    out, other = (pipe(moving_shape(1)[0], [[(30, 30), (x, 30)]], 1, return_layers=True) for x in (50, 10))
    assert (out.mask == 1).all() == (without == "hallucination")
    assert (out.flow == 0).all() == (without == "flow")
    assert np.array_equal(out.frames, other.frames) == (without == "trajectories")
