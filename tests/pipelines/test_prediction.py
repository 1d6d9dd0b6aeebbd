from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
import torch
from helpers import as_bytes, decode, encode, follow, moving_shape, pan, psnr, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cvf import CVFPipeline, CVFScheduler
from cvf.assets import EXAMPLE_CLIP
from cvf.media import read_clip

CLIP = pan(5)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def test_motion_carries_on(predictor):
    video = pan(13)
    made = predictor(video[:5], 8).frames[0]
    assert psnr(made, video[5:]) > psnr(video[[4] * 8], video[5:]) + 5
    np.testing.assert_allclose(follow([video[4], *as_bytes(made)], (50, 48)), (66, 48), atol=3)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 7), st.integers(1, 4), st.sampled_from([1, 3]))
def test_any_size_context_and_horizon(predictor, height, width, context, horizon, steps):
    frames = predictor(pan(context, height, width), horizon, num_inference_steps=steps, generator=seeded(0)).frames
    assert (frames.shape, frames.dtype) == ((1, horizon, height, width, 3), np.float32)
    assert 0 <= frames.min() <= frames.max() <= 1


def test_a_4k_frame_keeps_its_detail(predictor):
    still = np.random.default_rng(0).integers(255, size=(2160, 3840, 3), dtype=np.uint8)
    assert psnr(predictor(still, 1).frames[0, 0], still) > 50


def test_only_the_end_of_the_input_counts(predictor):
    video = pan(16)
    np.testing.assert_array_equal(predictor(video, 2).frames, predictor(video[-5:], 2).frames)


def test_seeds_and_batches(predictor):
    other, options = moving_shape(3, 128)[:, :96], {"num_frames": 4, "num_inference_steps": 5}
    alone = [predictor(clip, generator=seeded(seed), **options).frames[0] for seed, clip in enumerate([CLIP, other])]
    np.testing.assert_array_equal(predictor(CLIP, generator=seeded(0), **options).frames[0], alone[0])
    together = predictor([CLIP, other], generator=[seeded(0), seeded(1)], **options).frames
    np.testing.assert_allclose(together, alone, atol=5e-3)


@pytest.mark.parametrize("context", [CLIP, CLIP[-1]])
def test_several_futures_differ_and_move(predictor, context):
    futures = predictor(context, 8, num_videos_per_prompt=3, generator=seeded(0)).frames[:, -1]
    assert min(np.abs(futures[a] - futures[b]).mean() for a, b in ((0, 1), (0, 2), (1, 2))) > 1e-3


def test_slow_motion_passes_through_the_same_frames(predictor):
    normal, slow = predictor(CLIP, 2).frames[0], predictor(CLIP, 2, slow_motion=4).frames[0]
    np.testing.assert_allclose(slow[3::4], normal, atol=1e-5)
    half, whole = (follow([CLIP[-1], as_bytes(slow[index])], (60, 48))[0] - 60 for index in (1, 3))
    assert half == pytest.approx(whole / 2, abs=0.15)


def test_stream_and_output_types_agree(predictor):
    frames = predictor(CLIP, 3).frames[0]
    np.testing.assert_allclose(list(islice(predictor.stream(CLIP), 3)), frames, atol=1e-4)
    np.testing.assert_array_equal(predictor(CLIP, 3, output_type="pt").frames[0].mul_(1).movedim(1, -1), frames)
    images = predictor(CLIP, 3, output_type="pil", return_dict=False)[0][0]
    assert isinstance(images[0], Image.Image)
    np.testing.assert_allclose(np.array(images) / 255, frames, atol=0.6 / 255)


def test_callbacks_fire_once_a_frame_and_can_edit_or_stop(predictor):
    seen = []

    def freeze(pipe, index, timestep, tensors):
        seen.append(index)
        pipe._interrupt = index == 2
        return {"latents": torch.zeros_like(tensors["latents"]), "frames": 1 - tensors["frames"]}

    frames = predictor(CLIP, 8, callback_on_step_end=freeze).frames
    assert seen == [0, 1, 2]
    assert frames.shape[1] == 3
    np.testing.assert_allclose(1 - frames[0, 0], predictor(CLIP, 1).frames[0, 0], atol=1e-6)
    assert follow([CLIP[-1], as_bytes(1 - frames[0, 2])], (60, 48))[0] < 63


def test_save_keeps_the_rate_and_spares_the_input(predictor, tmp_path):
    path = encode(tmp_path / "in.mp4", CLIP[..., [0, 0, 0]], rate=Fraction(30000, 1001))
    out = predictor(path, 6)
    frames, rate = decode(out.save(tmp_path / "out.mp4"))
    assert rate == Fraction(30000, 1001)
    assert psnr(out.frames[0], frames) > 30
    with pytest.raises(ValueError, match="replace the input"):
        out.save(path)


def test_uncertainty_grows_and_lies_where_things_move(predictor):
    doubt = predictor(moving_shape(21, 128)[6:11], 8, return_uncertainty=True).uncertainty[0]
    assert doubt[-1].mean() > 2 * doubt[0].mean()
    assert doubt[-1, 22:34, 22:34].mean() > 2 * doubt[-1, :6, :6].mean()


def test_a_steered_point_arrives_while_the_rest_carries_on(predictor):
    video = pan(5, 192, 256, speed=1)
    made = as_bytes(predictor(video, 16, trajectories=[[(70, 60), (70, 90)]]).frames[0])
    np.testing.assert_allclose(follow([video[-1], *made], (70, 60)), (70, 90), atol=2)
    free = as_bytes(predictor(video, 16).frames[0])
    np.testing.assert_allclose(follow([video[-1], *made], (210, 160)), follow([video[-1], *free], (210, 160)), atol=2)


@pytest.mark.parametrize(
    "still", [texture(96, 128), np.full((96, 128, 3), 90, np.uint8), np.zeros((8, 8, 3), np.uint8)]
)
def test_a_still_scene_stays_still(predictor, still):
    assert psnr(predictor(np.stack([still] * 5)).frames[0, -1], still) > 50


@pytest.mark.parametrize("steps", [1, 5])
def test_a_long_rollout_remains_a_picture(predictor, steps):
    clip = read_clip(EXAMPLE_CLIP, 5).frames[:, ::4, ::4]
    last = next(islice(predictor.stream(clip, num_inference_steps=steps, generator=seeded(0)), 499, None))
    assert np.corrcoef(last.ravel(), clip[-1].ravel())[0, 1] > 0.6
    assert 0.6 < np.abs(np.diff(last, axis=1)).mean() / np.abs(np.diff(clip[-1] / 255, axis=1)).mean() < 1.2


def test_threads_do_not_disturb_each_other(predictor):
    def call(seed):
        return predictor(pan(5, seed=seed), 6, num_inference_steps=2 + seed, generator=seeded(seed)).frames

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(call, range(4))), [call(seed) for seed in range(4)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_frames": 0}, "num_frames"),
        ({"num_frames": None}, "num_frames"),
        ({"num_frames": 2.5}, "num_frames"),
        ({"num_inference_steps": 0}, "num_inference_steps"),
        ({"slow_motion": -1}, "slow_motion"),
        ({"output_type": "latent"}, "output_type"),
        ({"generator": [seeded(0)] * 2}, "generators"),
        ({"num_frames": 1_000_000}, r"stream\(\)"),
        ({"trajectories": []}, "empty"),
    ],
)
def test_nonsense_is_refused(predictor, options, cause):
    with pytest.raises(ValueError, match=cause):
        predictor(CLIP, **options)


def test_a_stream_checks_its_arguments_at_once(predictor):
    with pytest.raises(ValueError, match="need num_frames"):
        predictor.stream(CLIP, trajectories=[[(1, 1)]])


def test_the_scheduler_can_be_swapped(predictor):
    pipe = CVFPipeline.from_pretrained("cvf-predict-small")
    pipe.scheduler = CVFScheduler.from_config(pipe.scheduler.config, algorithm="paper")
    theirs, ours = (each(CLIP, 2, num_inference_steps=5, generator=seeded(0)).frames for each in (pipe, predictor))
    assert np.abs(theirs - ours).mean() > 1e-3


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_close(predictor, dtype):
    pipe = CVFPipeline.from_pretrained("cvf-predict-small", dtype=dtype)
    assert pipe.dtype == dtype
    assert psnr(pipe(CLIP, 3).frames[0], as_bytes(predictor(CLIP, 3).frames[0])) > 35


def test_a_subject_that_straightens_up_is_not_cut_at_the_waist(predictor):
    """The example's rabbit raises its chest while its feet stay. No grass may show through its belly."""
    belly = predictor(EXAMPLE_CLIP, 8, keep_speed=True, output_type="uint8").frames[0, 3:, 170:250, 200:280].astype(int)
    assert (belly[..., 1] - belly[..., 2]).max() < 12


def test_actions_and_mistyped_options_are_refused(predictor):
    for call in (predictor, predictor.stream):
        with pytest.raises(TypeError, match="actions is not supported"):
            call(CLIP, actions=np.zeros((16, 4)))
        with pytest.raises(TypeError, match="no option 'slowmotion'"):
            call(CLIP, slowmotion=2)
