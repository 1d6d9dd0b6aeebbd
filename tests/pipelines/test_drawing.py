"""How predictions look, and floors for the bundled weights."""

from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from footage_helpers import edges, gliding, panning, psnr_where, shift_between
from helpers import follow, psnr

from cvf import CVFPipeline
from cvf.assets import EXAMPLE_CLIP
from cvf.media import iter_frames, resize, to_tensor
from cvf.pipelines.rollout import rollout


@pytest.fixture(scope="module")
def untrained(predictor):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        parts = {name: predictor.components[name] for name in ("autoencoder", "denoiser")}
        pipe = CVFPipeline.from_pipe(predictor, **{name: part.from_config(part.config) for name, part in parts.items()})
    pipe.set_progress_bar_config(disable=True)
    return pipe


@pytest.mark.parametrize("pan", [(0, 0), (-1.4, 0.9)])
def test_a_steady_object_arrives_whole_and_leaves_texture(predictor, pan):
    video, alphas = gliding([0, 1, 2, 3, 4, 16], pan=pan)
    made, true = predictor(video[:5], 12, output_type="uint8").frames[0, -1], video[5]
    assert psnr_where(made, true, alphas[5] > 0.99) > 30
    hidden = cv2.warpAffine(alphas[4], np.float32([[1, 0, 12 * pan[0]], [0, 1, 12 * pan[1]]]), true.shape[1::-1])
    near = cv2.dilate(alphas[5], np.ones((9, 9))) > 0.01
    seen = ~near & (cv2.dilate(hidden, np.ones((9, 9))) < 0.01)
    seen[:14] = seen[:, -20:] = False
    assert psnr_where(made, true, seen) > 33
    uncovered = ~near & (hidden > 0.99)
    assert made[uncovered].mean() == pytest.approx(true[uncovered].mean(), abs=12)
    assert made[uncovered].std(0).mean() > 0.5 * true[uncovered].std(0).mean()


def test_what_a_fast_object_uncovers_comes_from_earlier_frames(predictor):
    video, alphas = gliding([0, 1, 2, 3, 4, 12], velocity=(7, 0))
    made = predictor(video[:5], 8, output_type="uint8").frames[0, -1]
    seen_before = (alphas[4] > 0.99) & (cv2.dilate(alphas[0] + alphas[5], np.ones((11, 11))) < 0.01)
    assert psnr_where(made, video[5], seen_before) > 35


def test_unsteady_motion_fades(predictor):
    context = panning([0, 2, 2.3, 1.6, 2.6])
    made = predictor(context, 16, output_type="uint8").frames[0]
    assert abs(shift_between(made[-2], made[-1])[0]) < 0.5


def test_the_first_frames_keep_the_speed_and_the_sharpness(predictor):
    context = panning([0, 1.1, 2, 3.15, 4.1], (1.7, 0.6))
    frames = [context[-1], *predictor(context, 5, output_type="uint8").frames[0]]
    for before, frame in pairwise(frames):
        assert shift_between(before, frame)[0] == pytest.approx(1.7, rel=0.2)
        assert edges(frame) == pytest.approx(edges(context[-1]), rel=0.1)


def test_keep_speed_eases_unsteady_motion_in(predictor):
    context = panning([0, 1, 0.2, 1.2, 2.2])

    def speeds(**options):
        frames = [context[-1], *predictor(context, 12, output_type="uint8", **options).frames[0]]
        return np.array([shift_between(*pair)[0] for pair in pairwise(frames)])

    kept, plain = speeds(keep_speed=True), speeds()
    assert plain[2] < 1.6
    np.testing.assert_allclose(kept[:4], 2, rtol=0.15)
    assert np.abs(np.diff(kept)).max() < 0.6
    np.testing.assert_allclose(kept[8:], plain[8:], atol=0.1)


def test_hedging_is_softer_and_nearer(predictor):
    assert clip_psnr(predictor, hedge=True) > clip_psnr(predictor, hedge=False) + 0.3
    context = gliding([0, 1.4, 2, 3.3, 4])[0]
    sharp, hedged = (predictor(context, hedge=hedge, output_type="uint8").frames[0, -1] for hedge in (False, True))
    assert edges(hedged) < edges(sharp) == pytest.approx(edges(context[-1]), rel=0.1)


def test_a_sample_moves_an_object_as_an_object(predictor):
    video, _ = gliding([0, 1.3, 2, 3.2, 4])
    made = predictor(video, 12, num_videos_per_prompt=3, generator=torch.Generator().manual_seed(0)).frames[:, -1]
    for frame in [*made.mean(-1), video[-1].mean(-1) / 255]:
        outline = max(cv2.findContours((frame > 0.55).view(np.uint8), cv2.RETR_EXTERNAL, 1)[0], key=len)
        assert cv2.contourArea(outline) == pytest.approx(np.pi * 24**2, rel=0.3)
        assert cv2.contourArea(outline) > 0.9 * cv2.contourArea(cv2.convexHull(outline))


def test_more_steps_draw_from_the_same_law(predictor):
    frames, denoiser = to_tensor(panning([0, 1.3, 2, 3.2, 4], size=(96, 128)))[None], predictor.denoiser

    def randn(shape):
        return torch.randn(shape, generator=torch.Generator().manual_seed(0))

    with torch.no_grad():
        memory = denoiser.begin(predictor.autoencoder.encode(frames, frames[:, -1])[0])
        exact = denoiser.noise(memory, randn) * memory.variance.sqrt()
        for steps in (2, 5, 100):
            latent, _ = next(rollout(denoiser, predictor.scheduler, memory, steps, randn))
            assert (latent - memory.forecast.mean - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("hedge", [False, True])
def test_steering_with_a_camera_move_and_paths_on_the_background(predictor, hedge):
    context, starts = panning([0, 1.3, 2, 3.2, 4], (1, 0)), [(x, y) for x in (30, 96, 160) for y in (30, 110)]
    paths = [[(x, y), (x, y + 8)] for x, y in starts]
    pulled = predictor(context, 8, trajectories=paths, hedge=hedge, output_type="uint8").frames[0]
    np.testing.assert_allclose(follow([context[-1], *pulled], (96, 110)), (96, 118), atol=1.5)
    moved = predictor(context, 8, camera={"pan": (0, 10)}, hedge=hedge, output_type="uint8").frames[0]
    free = predictor(context, 8, hedge=hedge, output_type="uint8").frames[0]
    np.testing.assert_allclose(shift_between(free[-1], moved[-1]), (0, -10), atol=0.5)


def clip_psnr(pipe, hedge):
    clip = np.stack([resize(frame, (144, 256)) for frame in iter_frames(EXAMPLE_CLIP)])
    windows = [clip[start : start + 13] for start in (0, 12, 24)]
    return np.mean([psnr(pipe(each[:5], 8, hedge=hedge).frames[0], each[5:]) for each in windows])


def quickening_pan_distance(pipe):
    """Too unsteady for the rule of constant velocity, so it takes the weights to keep it going."""
    context = panning([0, 0.5, 1.3, 2.2, 3.25])
    frames = [context[-1], *pipe(context, 12, output_type="uint8").frames[0]]
    return sum(shift_between(*pair)[0] for pair in pairwise(frames))


def uncertainty_contrast(pipe):
    video, alphas = gliding([0, 1.4, 2, 3.3, 4])
    uncertainty = resize(pipe(video, 8, return_uncertainty=True).uncertainty[0, -1], video.shape[1:3])
    return uncertainty[alphas[-1] > 0.99].mean() / uncertainty[:, 150:].mean()


@pytest.mark.parametrize(
    ("measure", "floor"),
    [(partial(clip_psnr, hedge=True), 23.7), (quickening_pan_distance, 16), (uncertainty_contrast, 20)],
)
def test_floors_that_untrained_weights_fail(predictor, untrained, measure, floor):
    assert measure(predictor) > floor > measure(untrained)
