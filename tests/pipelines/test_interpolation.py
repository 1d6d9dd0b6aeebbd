import cv2
import numpy as np
import pytest
from helpers import encode, pan, psnr, texture

from cvf.between import View, betweens


def filled(predictor, frames, factor=2):
    return predictor.interpolate(frames, factor, output_type="uint8").frames[0]


@pytest.mark.parametrize("factor", [2, 3])
def test_dropped_frames_are_made_again_and_the_others_kept(predictor, factor):
    true = pan(3 * factor + 1)
    made = filled(predictor, true[::factor], factor)
    np.testing.assert_array_equal(made[::factor], true[::factor])
    assert min(psnr(a, b) for a, b in zip(made, true, strict=True)) > 38


def test_motion_that_speeds_up_is_followed(predictor):
    wide = texture(96, 200)
    true = np.stack([wide[:, 6 + time * (5 - time) :][:, :128] for time in range(7)])
    inner = np.s_[8:-8, 16:-16]
    made, on_a_straight_line = filled(predictor, true[::2])[3], wide[:, 11:139]
    assert psnr(made[inner], true[3][inner]) > psnr(on_a_straight_line[inner], true[3][inner]) + 6


def test_a_cut_is_not_blended(predictor):
    frames = np.concatenate([pan(2), pan(2, seed=1)])
    np.testing.assert_array_equal(filled(predictor, frames)[3], frames[1])


@pytest.mark.parametrize("scale", [1, 3])
def test_a_caption_and_bars_stay_still(predictor, scale):
    wide = cv2.resize(texture(144, 280) // 2 + 20, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    true = np.stack([wide[:, 3 * scale * time :][:, : 256 * scale] for time in range(7)])
    caption = np.zeros(true.shape[1:3], np.uint8)
    cv2.putText(caption, "Platform nine", (30 * scale, 110 * scale), cv2.FONT_HERSHEY_DUPLEX, 0.8 * scale, 255, 2)
    true[:, caption > 127], true[:, : 16 * scale], true[:, -16 * scale :] = 255, 0, 0
    made, near = filled(predictor, true[::2])[3], np.s_[85 * scale : 120 * scale, 24 * scale : 200 * scale]
    assert np.mean(made[caption > 127] == 255) > 0.98
    assert not made[: 16 * scale].any()
    assert psnr(made[near], true[3][near]) > 30


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_large_board_stays_still_and_leaves_no_ghost(depth):
    wide = cv2.resize(texture(144, 280) // 2 + 20, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    true, board = np.stack([wide[:, 12 * time :][:, :1024] for time in range(7)]), np.s_[300:460, 200:600]
    true[:, *board] = 155 + 100 * ((np.indices((160, 400, 1)) // 16).sum(0) % 2)
    level = np.iinfo(depth).max // 255
    views = [View(frame.astype(depth) * level, time) for time, frame in enumerate(true[::2])]
    between = list(betweens(views))[1]
    made, near = (between.draw(0.5) // level).astype(np.uint8), np.s_[280:480, 170:630]
    assert between.picture.fixed[board].all()
    np.testing.assert_array_equal(made[board], true[3][board])
    assert psnr(made[near], true[3][near]) > 32


def test_large_frames_stay_sharp(predictor):
    frames = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (720, 961, 3), np.uint8), (0, 0), 0.8)
    frames = cv2.addWeighted(frames, 0.5, texture(720, 961), 0.5, 0)
    made = filled(predictor, np.stack([frames[:, 1:], frames[:, :-1]]))
    real, new = (np.abs(np.diff(frame.astype(int), axis=1)).mean() for frame in made[:2])
    assert new / real > 0.95


def test_deep_frames_keep_their_depth():
    ramp = np.broadcast_to(np.linspace(30000, 30500, 64).astype(np.uint16)[:, None], (48, 64, 3))
    made = next(betweens([View(ramp.copy(), 0), View(ramp + 100, 1)])).draw(0.5)
    np.testing.assert_allclose(made, ramp + 50, atol=3)


@pytest.mark.parametrize("size", [(5, 7), (8, 600), (300, 17)])
def test_any_size(predictor, size):
    frames = np.stack([np.full((*size, 3), level, np.uint8) for level in (100, 104)])
    np.testing.assert_array_equal(filled(predictor, frames)[1], frames[0] + 2)


def test_a_batch_of_files_keeps_its_speed(predictor, tmp_path):
    paths = [encode(tmp_path / f"{rate}.mp4", pan(3, seed=rate), rate=rate) for rate in (12, 25)]
    output = predictor.interpolate(paths, 2)
    assert (output.frames.shape, output.fps) == ((2, 5, 96, 128, 3), [24, 50])
    np.testing.assert_array_equal(output.frames[1], predictor.interpolate(paths[1], 2).frames[0])


@pytest.mark.parametrize(
    ("video", "factor", "cause"),
    [(pan(1), 2, "two frames"), (pan(2), 0, "factor"), (pan(2), 1.5, "factor"), (pan(2), 10**6, "GiB")],
)
def test_bad_input(predictor, video, factor, cause):
    with pytest.raises(ValueError, match=cause):
        predictor.interpolate(video, factor)
