import os

import cv2
import numpy as np
import pytest
from helpers import pan, psnr
from skimage.metrics import structural_similarity

from cvf.evaluation import baselines, metrics
from cvf.evaluation.lpips import LPIPS
from cvf.evaluation.ssim import ssim

GAUSSIAN = {"data_range": 255, "gaussian_weights": True, "use_sample_covariance": False}


def test_damped_flow_slows_by_a_fifth_each_frame():
    video = pan(6, speed=5)
    assert psnr(baselines.damped_flow(video[:5], 1)[0, :, 14:-10], video[4, :, 10:-14]) > 40


def test_crps_and_intervals_match_closed_forms():
    samples = np.random.default_rng(0).normal(128, 20, (4, 1, 200, 200, 3)).round().astype(np.uint8)
    at_the_mean = 20 * (2 / (2 * np.pi) ** 0.5 - np.pi**-0.5)
    assert metrics.crps(list(samples), np.full_like(samples[0], 128))[0] == pytest.approx(at_the_mean, rel=0.01)
    assert metrics.interval(np.array([1.0, 2, 3])) == pytest.approx(4.303 / 3**0.5, rel=1e-3)


@pytest.mark.parametrize("size", [(16, 17), (107, 523), (200, 700)])
@pytest.mark.parametrize(
    ("variant", "options"),
    [("wang", GAUSSIAN), ("srvp", GAUSSIAN | {"channel_axis": 2}), ("openstl", {"data_range": 510, "channel_axis": 2})],
)
def test_ssim_is_scikit_images(size, variant, options):
    true, *others = pan(3, *size)[:, None]
    candidates = [*others, np.zeros_like(true)]
    frames = [video[0] for video in (true, *candidates)]
    if variant == "wang":
        frames = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    expected = [structural_similarity(frame, frames[0], **options) for frame in frames[1:]]
    np.testing.assert_allclose(ssim(candidates, true, variant)[:, 0], expected, atol=1e-5)


def test_psnr_is_opencvs_up_to_its_cap():
    video = pan(3)
    np.testing.assert_allclose(metrics.psnr(video[:2], video[[1, 1]]), [psnr(video[0], video[1]), 50])


def test_lpips_has_its_reference_values():
    try:
        lpips = LPIPS()
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip("VGG-16 could not be downloaded")
    y, x, channel = np.indices((32, 48, 3))
    true = np.stack([x * 5 + channel * 40, (x // 4 + y // 4) % 2 * 200 + channel * 20]).astype(np.uint8)
    expected = [[0, 0], [0.37015, 0.21023]]  # from an independent implementation
    np.testing.assert_allclose(lpips([true, np.roll(true, 3, 2) // 2], true), expected, atol=1e-4)


def test_damped_flow_of_a_large_frame_moves_as_far():
    video = np.stack([cv2.resize(frame, (1920, 1440), interpolation=cv2.INTER_CUBIC) for frame in pan(3, speed=1)])
    assert psnr(baselines.damped_flow(video, 1)[0, :, 112:-100], video[2, :, 100:-112]) > 40
