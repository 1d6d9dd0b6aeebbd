from datetime import timedelta

import psutil
import pytest
import torch
from accelerate import Accelerator
from helpers import ROOT
from training_helpers import QUICK, TINY, launch_two, weights

from cvf.training import processes
from cvf.training.record import Record


@pytest.fixture
def accelerator_options(monkeypatch, tmp_path):
    """What `make_accelerator` asks Accelerate for, on a machine with bfloat16 and no config file."""
    monkeypatch.setattr(processes, "Accelerator", dict)
    monkeypatch.setattr(processes, "has_bfloat16", lambda: True)
    monkeypatch.setattr(processes, "default_config_file", tmp_path / "none.yaml")
    return lambda precision="auto": processes.make_accelerator(tmp_path, precision)


@pytest.mark.parametrize(
    ("launcher", "passed_on", "option", "expected"),
    [
        ("", "no", "auto", "bf16"),
        ("--mixed_precision fp16", "fp16", "auto", "fp16"),
        ("--mixed_precision no", "no", "auto", "no"),
        ("--config_file mine.yaml", "no", "auto", "no"),
        ("--mixed_precision fp16", "fp16", "no", "no"),
    ],
)
def test_the_launchers_precision_holds(accelerator_options, monkeypatch, launcher, passed_on, option, expected):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", passed_on)
    monkeypatch.setattr(psutil.Process, "cmdline", lambda _: f"accelerate launch {launcher} train.py".split())
    assert accelerator_options(option)["mixed_precision"] == expected


@pytest.mark.parametrize("too_old", [True, False])
def test_apples_gpu_is_used_only_with_a_torch_that_can_train_there(accelerator_options, monkeypatch, too_old):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(processes, "is_torch_version", lambda *_: too_old)
    assert accelerator_options()["cpu"] == too_old


def test_processes_wait_for_one_that_decodes_for_hours(accelerator_options):
    (handler,) = accelerator_options()["kwargs_handlers"]
    assert handler.to_kwargs()["timeout"] > timedelta(hours=12)


def test_scaled_gradients_train_as_plain_ones_do(train, tmp_path, monkeypatch):
    """fp16's scaler, which Accelerate makes only on a GPU, around float32 arithmetic. It joins a run halfway."""
    options = [*TINY, "--mixed_precision", "no", "--validation_share", "0", "--max_train_steps", "3"]
    plain = weights(train("cvf", tmp_path / "plain", *options, "--checkpointing_steps", "1"))
    start, scalers = Accelerator.__init__, []

    def start_with_scaler(self, **given):
        start(self, **given)
        self.scaler = torch.amp.GradScaler("cpu")
        self.unscale_gradients = lambda: [self.scaler.unscale_(each.optimizer) for each in self._optimizers]
        scalers.append(self.scaler)

    monkeypatch.setattr(Accelerator, "__init__", start_with_scaler)
    train("cvf", tmp_path / "scaled", *options, "--resume_from_checkpoint", tmp_path / "plain/checkpoint-1")
    assert scalers[0].state_dict()["_growth_tracker"] == 2
    torch.testing.assert_close(weights(tmp_path / "scaled"), plain, rtol=0, atol=1e-6)


def test_two_processes_end_with_equal_weights_and_share_the_validation(shapes, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import runpy
import torch
from cvf.evaluation import metrics
from cvf.training import publishing

scored, crps = [], metrics.crps
metrics.crps = lambda *given: scored.append(1) or crps(*given)

def publish(run, pipe, footage, scores):
    kept = dict(weights=pipe.denoiser.state_dict(), scores=scores, scored=len(scored))
    torch.save(kept, run.folder / f"rank-{{run.accelerator.process_index}}.pt")

publishing.publish = publish
runpy.run_path({str(ROOT / "examples/train_cvf.py")!r}, run_name="__main__")
""")
    options = ["--data", shapes, "--output_dir", tmp_path / "run", "--cache_dir", tmp_path / "cache"]
    launch_two(tmp_path / "script.py", *options, *TINY, *QUICK, "--max_train_steps", "3", "--validation_share", "0.2")
    first, second = (torch.load(tmp_path / f"run/rank-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first["scored"] == 3  # one of the two clips, by the model and two baselines
    assert Record.read(tmp_path / "run").inputs["number of processes"] == 2
