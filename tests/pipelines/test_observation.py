"""Hard footage, through the whole pipeline."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from footage_helpers import SIZE, edges, gliding, graphic, panning, psnr_where, shift_between
from helpers import pan, psnr, texture

from cvf.motion.masks import grown


def predicted(predictor, context, count, **options):
    return predictor(context, count, output_type="uint8", **options).frames[0]


@pytest.mark.parametrize("darkness", [1, 6])
def test_frames_before_a_cut_are_ignored(predictor, darkness):
    cut = np.concatenate([pan(3, seed=5), pan(2)]) // darkness
    np.testing.assert_array_equal(predicted(predictor, cut, 3), predicted(predictor, cut[-2:], 3))


@pytest.mark.parametrize(
    ("times", "pace"),
    [
        ([0, 1, 2, 2, 3], 0.75),
        ([0, 1, 2, 3, 3], 0.75),
        ([0, 0, 2, 2, 4], 1),
        (np.arange(14) // 2, 0.5),
        (np.arange(15) * 4 // 5, 0.8),  # the last five frames hold no repeat
        (np.arange(17) * 4 // 5, 0.8),
    ],
)
def test_repeated_frames_go_on_smoothly_at_the_mean_pace(predictor, times, pace):
    context = panning(times)
    steps = [shift_between(*pair) for pair in pairwise([context[-1], *predicted(predictor, context, 8)])]
    np.testing.assert_allclose(steps, [(2 * pace, 0)] * 8, atol=0.15)


def test_what_stopped_stays_stopped(predictor):
    context = panning([0, 1, 2, 3, 4, 4, 4, 4, 4])
    assert psnr(predicted(predictor, context, 8)[-1], context[-1]) > 50


def test_a_fade_is_no_motion(predictor):
    fade = np.stack([(texture(96, 128) * level).astype(np.uint8) for level in (1, 0.9, 0.8, 0.7, 0.6)])
    assert psnr(predicted(predictor, fade, 16)[-1], fade[-1]) > 28


@pytest.mark.parametrize(
    ("kind", "size"), [("caption", SIZE), ("logo", SIZE), ("score board", SIZE), ("score board", (576, 768))]
)
def test_an_overlay_stays_while_the_picture_pans_under_it(predictor, kind, size):
    video = panning([0, 1, 2, 3, 4, 12], (-2, 1.3)) * 0.7
    video = np.stack([cv2.resize(frame, size[::-1], interpolation=cv2.INTER_CUBIC) for frame in video]).astype(np.uint8)
    picture, mask = graphic(kind, size)
    video[:, mask] = picture[mask]
    made, elsewhere = predicted(predictor, video[:5], 8)[-1], ~mask
    elsewhere[: size[0] // 10] = elsewhere[:, -size[1] // 10 :] = False  # what came in
    assert psnr_where(made, video[5], mask) > 35
    assert psnr_where(made, video[5], elsewhere) > 27


@pytest.mark.parametrize(
    ("top", "bottom", "subtitle"), [(16, 16, False), (30, 30, True), (0, 36, True), (8, 28, False)]
)
def test_black_bars_stay_as_they_are(predictor, top, bottom, subtitle):
    video = np.pad(panning(range(5), (0, -2), (96, 192)), ((0, 0), (top, bottom), (0, 0), (0, 0)))
    for frame in video if subtitle else ():
        cv2.putText(frame, "Who is there?", (40, len(frame) - 9), cv2.FONT_HERSHEY_DUPLEX, 0.5, (255, 255, 255), 1)
    made, picture = predicted(predictor, video, 12)[-1], slice(top, top + 96)
    np.testing.assert_array_equal(np.delete(made, picture, 0), np.delete(video[-1], picture, 0))
    assert made[picture].mean(-1).min() > 25
    assert psnr(made[picture][:64], video[-1, picture][24:88]) > 28


def test_a_followed_subject_can_be_steered_away_under_a_caption_that_stays(predictor):
    video, alphas = gliding(range(5), velocity=(0, 0), pan=(2, 0))
    (picture, caption), subject = graphic("caption"), alphas[-1] > 0.5
    video[:, caption] = picture[caption]
    made = predicted(predictor, video, 6, trajectories=[[(80, 76), (150, 56)]], masks=[subject])[-1]
    assert made[grown(subject, -3)].mean() < 100
    assert psnr(made[46:66, 140:160].copy(), video[-1, 66:86, 70:90]) > 30
    assert psnr_where(made, video[-1], caption) > 35


def test_hedged_paint_takes_no_black_from_the_bars(predictor):
    video = np.pad(panning([0, 1.4, 2, 3.3, 4], (0, -2), (96, 192)), ((0, 0), (24, 24), (0, 0), (0, 0)))
    made = predicted(predictor, video, 12, hedge=True)[-1]
    assert made[:24].max() == made[-24:].max() == 0
    assert made[24:-24].mean((1, 2)).min() > 120


@pytest.mark.parametrize("size", [(240, 320), (192, 256)])
def test_a_repeating_pattern_pans_on(predictor, size):
    columns = np.arange(size[1])
    video = np.stack([np.where((columns - 3 * time) % 12 < 2, 230, 40) for time in range(15)]).astype(np.uint8)
    video = np.broadcast_to(video[:, None, :, None], (15, *size, 3)).copy()
    assert psnr(predicted(predictor, video[:5], 10)[-1, :, 40:].copy(), video[-1, :, 40:]) > 24


@pytest.mark.parametrize("ground", [np.zeros((240, 320, 3), np.uint8), texture(240, 320) // 3])
def test_a_small_square_goes_all_the_way(predictor, ground):
    video = np.stack([ground] * 17)
    for time, frame in enumerate(video):
        frame[100:112, 80 + 3 * time : 92 + 3 * time] = 255
    made, true = (np.argwhere(frame[..., 0] > 160) for frame in (predicted(predictor, video[:5], 12)[-1], video[-1]))
    np.testing.assert_allclose(made.mean(0), true.mean(0), atol=2)
    assert len(made) == pytest.approx(len(true), rel=0.2)


def test_what_comes_in_at_the_edge_has_texture(predictor):
    video = panning(range(5), (3, 0))
    assert edges(predicted(predictor, video, 12)[-1, :, :32]) == pytest.approx(edges(video[-1]), rel=0.2)


@pytest.mark.parametrize("options", [{}, {"hedge": True}, {"trajectories": [[(60, 60), (80, 70)]]}])
def test_grey_stays_grey(predictor, options):
    made = predicted(predictor, panning([0, 1, 3, 4, 5])[..., [0, 0, 0]], 8, **options)
    assert np.ptp(made, axis=-1).max() == 0
