import gc
import runpy
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
from footage_helpers import panning, psnr_where, shift_between
from helpers import ROOT, decode, encode, pan, psnr, texture
from PIL import Image

from cvf.pipelines import observation


def test_each_answer_is_a_calls_frame(predictor):
    video, answer = panning([0, 1.2, 2, 3.3, 4, 5.1, 6]), predictor.live(ahead=3)
    answers = [answer(frame) for frame in video]
    assert (answers[0].shape, answers[0].dtype) == (video[0].shape, np.float32)
    for count in (1, 2, 7):
        assert psnr(answers[count - 1], predictor(video[:count], 3, output_type="uint8").frames[0, -1]) > 40


def test_each_flow_is_measured_once(predictor, monkeypatch):
    calls, measure = [], observation.optical_flow
    monkeypatch.setattr(observation, "optical_flow", lambda *pair, **how: calls.append(1) or measure(*pair, **how))
    answer = predictor.live()
    for frame in pan(8):
        answer(frame)
    assert len(calls) == 7


def test_a_cut_starts_afresh(predictor):
    answer, fresh = predictor.live(2), predictor.live(2)
    for frame in pan(4, seed=3):
        answer(frame)
    for frame in pan(3):
        np.testing.assert_array_equal(answer(frame), fresh(frame))


def test_a_reused_buffer_is_no_still_scene(predictor):
    answer, buffer = predictor.live(2, output_type="uint8"), np.empty_like(pan(1)[0])
    for frame in pan(5):
        buffer[:] = frame
        made = answer(buffer)
    np.testing.assert_allclose(shift_between(buffer, made), (4, 0), atol=0.2)


def test_memory_stays_flat(predictor):
    answer, video, held = predictor.live(), pan(24), []
    tracemalloc.start()
    for frame in video:
        answer(frame)
        if len(held) in (14, 23):
            gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[23] - held[14] < 3 * video[0].nbytes


def test_bad_input_is_refused_and_loses_nothing(predictor):
    video, answer = pan(3), predictor.live(output_type="pil")
    answer(Image.fromarray(video[0]))
    with pytest.raises(ValueError, match="is 64x96, but the earlier ones were 128x96"):
        answer(video[1, :, :64])
    with pytest.raises(ValueError, match="one frame at a time"):
        answer(video)
    assert shift_between(video[1], np.asarray(answer(video[1])))[0] > 1
    with pytest.raises(ValueError, match="ahead"):
        predictor.live(ahead=0)


def test_the_example(tmp_path, monkeypatch):
    source = encode(tmp_path / "in.mp4", pan(8)[..., [0, 0, 0]])
    monkeypatch.setattr(sys, "argv", ["", str(source), "-o", str(tmp_path / "out.mp4"), "--ahead", "2"])
    runpy.run_path(str(ROOT / "examples/predict_live.py"), run_name="__main__")
    frames = decode(tmp_path / "out.mp4")[0]
    assert len(frames) == 6
    assert psnr(frames[-1, :, 136:].copy(), frames[-1, :, 8:128]) > 28


def test_a_fast_object_in_the_backgrounds_colours_moves_whole(predictor):
    disc = cv2.circle(np.zeros((192, 256), np.uint8), (70, 90), 26, 1, -1)[..., None] > 0
    skin, background, answer = texture(192, 256, seed=1), texture(192, 256), predictor.live(output_type="uint8")
    video = [np.where(np.roll(disc, 7 * time, 1), np.roll(skin, 7 * time, 1), background) for time in range(6)]
    made = [answer(frame) for frame in video[:5]][-1]
    assert psnr_where(made, video[5], np.roll(disc[..., 0], 35, 1)) > 27
