"""The runs in `stored/runs` were stopped halfway by release 0.1.0, under the commands in `commands.json`."""

import json
import shutil

import pytest
import torch
from helpers import ROOT
from safetensors.torch import load_file
from training_helpers import run_script

from cvf.training.record import Record

STORED = ROOT / "tests/stored/runs"
COMMANDS = json.loads((STORED / "commands.json").read_text())


@pytest.fixture
def resume(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "runs"))
    options = ["--resume_from_checkpoint", "latest", "--dataloader_num_workers", "0"]
    return lambda name, *more: run_script(*COMMANDS[name], "--output_dir", name, *options, *more)


def optimizer_states(checkpoint):
    files = [torch.load(path, weights_only=True) for path in sorted(checkpoint.glob("optimizer*.bin"))]
    return [state for file in files for _, state in sorted(file["state"].items())]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_version_1_run_resumes_to_its_end(resume, tmp_path, name):
    resume(name)
    folder, stored = tmp_path / "runs" / name, STORED / name / "checkpoint-2"
    assert all(path.read_bytes() == (folder / "checkpoint-2" / path.name).read_bytes() for path in stored.iterdir())
    # Two more steps move each weight a little from where it was, and carry on its optimiser's state.
    before, after = (load_file(path / "model.safetensors") for path in (stored, folder / "checkpoint-4"))
    for old, new in {"listen": "input", "think": "recurrent", "whole": "pooled", "revise": "gates"}.items():
        before = {key.replace(f"denoiser.{old}.", f"denoiser.{new}."): weight for key, weight in before.items()}
    moved = [
        (after[key] - weight).abs().max() for key, weight in before.items() if "running" not in key and weight.ndim
    ]
    assert 0 < max(moved) < 0.01
    for old, new in zip(optimizer_states(stored), optimizer_states(folder / "checkpoint-4"), strict=True):
        assert {key: value.shape for key, value in old.items()} == {key: value.shape for key, value in new.items()}
        assert new.get("step", 4) == 4
    # What is published is the average, which has followed them.
    for path in folder.glob("**/diffusion_pytorch_model.safetensors"):
        part = "autoencoder" if path.parent == folder else path.parent.name
        if any(key.startswith(part) for key in after):
            for key, weight in load_file(path).items():
                torch.testing.assert_close(weight, after[f"{part}.{key}"], rtol=0, atol=0.01)
    resume(name, "--max_train_steps", "5")  # now from a checkpoint of today's format
    assert Record.read(folder / "checkpoint-5").step == 5


def test_a_version_1_run_still_refuses_other_options(resume):
    with pytest.raises(SystemExit, match="its rollout_frames was 4, and is now 3"):
        resume("predictor", "--rollout_frames", "3")


def test_version_1_fine_tuning_names_the_bundled_model_of_its_time(tmp_path):
    content = json.loads((STORED / "predictor/run.json").read_text())
    content["settings"] |= {"pretrained": "cvf-predict-small", "config": "{}"}
    (tmp_path / "run.json").write_text(json.dumps(content))
    record = Record.read(tmp_path)
    assert record.parts["denoiser"] == ("ConvDenoiser", {"context_length": 4, "widths": [64, 64, 96], "horizon": 24})
    assert record.parts["scheduler"][1]["noise_scale"] == 0.442
    assert (record.recipe["learning_rate"], record.recipe["lr_warmup_steps"]) == (5e-4, 1)


@pytest.mark.parametrize(
    ("content", "cause"), [('{"format_version": 99}', "version 99 .* upgrade cvf"), ("{", "damaged")]
)
def test_a_record_that_cannot_be_read_is_refused(resume, tmp_path, content, cause):
    (tmp_path / "runs/predictor/checkpoint-2/run.json").write_text(content)
    with pytest.raises(SystemExit, match=cause):
        resume("predictor")
