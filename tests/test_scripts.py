"""The scripts that make the published figures and the bundled checkpoints."""

import re
import runpy
import shutil
import sys

import numpy as np
import pytest
import torch
from footage_helpers import gliding, panning
from helpers import ROOT, encode
from PIL import Image
from safetensors.torch import load_file

from cvf import CVFPipeline
from cvf.storage.locations import BUNDLED


@pytest.fixture
def run(monkeypatch, capsys):
    def figures(script, *arguments):
        """The numbers in each row that it prints."""
        monkeypatch.syspath_prepend((ROOT / script).parent)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(ROOT / script), run_name="__main__")
        rows = capsys.readouterr().out.splitlines()[2:]
        return [[float(number) for number in re.findall(r"\d+\.?\d*", row)] for row in rows]

    return figures


@pytest.fixture(scope="module")
def pans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pans")
    for seed in range(2):
        encode(folder / f"{seed}.mp4", panning(range(21), size=(96, 128), seed=seed))
    return folder


def test_a_steady_pan_has_no_seam(run, pans):
    predicted, real = run("benchmarks/quality/seam.py", pans)
    assert predicted == pytest.approx(real, abs=8)


def test_drags_are_followed(run, pans):
    assert max(run("benchmarks/quality/following.py", pans)[0]) < 1


def test_a_pan_has_no_cuts(run, pans):
    assert [false for _, false in run("benchmarks/quality/cuts.py", pans)] == [0, 0, 0]


def test_real_frames_are_encoded_anew_with_little_loss(run, pans):
    assert all(row[-1] > 40 for row in run("benchmarks/quality/recoding.py", pans))


def test_only_the_largest_frames_lose_edges(run, pans):
    small, _, large = run("benchmarks/quality/sampling.py", pans)[-1]
    assert large <= small == pytest.approx(100, abs=5)


def test_a_disc_moves_cleanly(run, tmp_path):
    (photo,), (alpha,) = gliding([0])
    Image.fromarray(photo).save(tmp_path / "disc.jpg", quality=95)
    Image.fromarray(np.uint8(255 * (alpha > 0.5))).save(tmp_path / "disc.png")
    assert run("benchmarks/quality/dragging.py", tmp_path, "--model", "cvf-drag-small")[0][0] == 100


def test_a_run_is_bundled_in_float16_with_its_scores(run, pans, predictor, tmp_path):
    name, bundled = "cvf-predict-small", tmp_path / "cvf-predict-small"
    predictor.save_pretrained(tmp_path / "run")
    bundled.mkdir()
    card = shutil.copy(BUNDLED / name / "README.md", bundled / "README.md")
    before = card.read_text("utf-8")
    options = ["--run", tmp_path / "run", "--temperature", 2, "--data", pans, "--checkpoints", tmp_path]
    run("scripts/bundle.py", name, *options)

    stored = load_file(bundled / "denoiser/diffusion_pytorch_model.safetensors")
    assert {weight.dtype for weight in stored.values()} == {torch.float16}
    assert CVFPipeline.from_pretrained(bundled).denoiser.config.temperature == 2
    changed = set(card.read_text("utf-8").splitlines()) - set(before.splitlines())
    assert any(line.startswith("| Best guess") for line in changed)
    assert all(line.startswith("|") for line in changed)
