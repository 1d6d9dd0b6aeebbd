import hashlib
import os

import cv2
import numpy as np
import pytest
import torch
from helpers import moving_shape
from huggingface_hub import try_to_load_from_cache
from scipy.linalg import sqrtm

from cvf import evaluate
from cvf.evaluation import frechet

CPU = torch.device("cpu")
I3D = os.environ.get("CVF_I3D") or try_to_load_from_cache(
    frechet.I3D_REPO, frechet.I3D_FILE, revision=frechet.I3D_REVISION
)


def test_the_frechet_distance_matches_closed_forms():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(50, 6)), rng.normal(size=(70, 6)) @ rng.normal(size=(6, 6))
    first, second = np.cov(a.T), np.cov(b.T)
    textbook = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert frechet.frechet_distance(a, b) == pytest.approx(textbook)
    few = rng.normal(size=(4, 400))  # singular covariances
    assert frechet.frechet_distance(few, few + 0.5) == pytest.approx(100)
    few -= few.mean(0)
    assert frechet.frechet_distance(few, 3 * few) == pytest.approx(4 * few.var(0, ddof=1).sum())


class StandIn(torch.nn.Module):
    def forward(self, x, rescale: bool = True, resize: bool = True, return_features: bool = False):
        assert return_features and not rescale and not resize and list(x.shape) == [1, 3, 10, 224, 224]
        return x.mean((3, 4)).flatten(1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fvd_plumbing_on_a_stand_in_network(predictor, shapes, tmp_path, monkeypatch):
    torch.jit.script(StandIn()).save(path := tmp_path / "i3d.pt")
    options = {"distances": ["fvd"], "i3d": str(path), "horizon": 5, "clips": 4, "samples": 2}
    with pytest.raises(ValueError, match="SHA-256"):
        evaluate(predictor, shapes, **options)
    monkeypatch.setattr(frechet, "I3D_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    red = np.zeros((10, 8, 8, 3), np.uint8) + np.uint8([255, 0, 0])
    np.testing.assert_allclose(frechet.i3d_features(str(path), CPU)(red), np.repeat([1, -1, -1], 10), atol=1e-5)
    result = evaluate(predictor, shapes, **options).distances["fvd"]
    assert (result["real_clips"], result["model_clips"]) == (4, 8)
    assert min(result["real_floor"], result["values"]["copy"]) > 0


@pytest.mark.skipif(not isinstance(I3D, str), reason="needs I3D in the Hub cache, or its path in CVF_I3D")
def test_fvd_of_black_against_white():
    embed = frechet.i3d_features(I3D, CPU)
    black, white = (np.stack([embed(np.full((30, 64, 64, 3), value, np.uint8))] * 8) for value in (0, 255))
    assert frechet.frechet_distance(black, white) == pytest.approx(151.26, abs=0.1)


def test_the_dino_distance_sees_blur_and_shuffled_frames():
    try:
        embed = frechet.dino_features(CPU)
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip("DINOv2 could not be downloaded")
    real, other = ([moving_shape(8, 96, seed) for seed in range(start, start + 6)] for start in (0, 6))
    blurred = [np.stack([cv2.GaussianBlur(frame, (0, 0), 2) for frame in video]) for video in other]
    shuffled = [video[[3, 7, 0, 5, 1, 6, 2, 4]] for video in other]
    truth, *rest = (np.stack([embed(video) for video in videos]) for videos in (real, other, blurred, shuffled))
    floor, *spoiled = (frechet.frechet_distance(truth, vectors) for vectors in rest)
    assert floor < min(spoiled)
