import gc
from fractions import Fraction

import av
import numpy as np
import pytest
from editing_helpers import SAMPLES, heard, loudness, stored_frames, times, tone, with_sound
from helpers import decode, encode, pan, psnr, tag

from cvf import interpolate_video
from cvf.between import Between, View
from cvf.media import read_clip, write_video


@pytest.fixture
def interpolate(tmp_path):
    return lambda source, name="out.mp4", **options: interpolate_video(
        source, tmp_path / name, progress=False, **options
    )


def lossless(path, frames, **options):
    return encode(path, frames, "ffv1", "bgr0", **options)


def test_twice_the_rate_at_the_same_length(interpolate, tmp_path):
    true = pan(9)
    source = encode(tmp_path / "a.mkv", true[::2], rate=Fraction(30000, 1001), crf="5")
    frames, rate = decode(interpolate(source, quality="best"))
    assert (len(frames), rate) == (10, Fraction(60000, 1001))
    assert min(map(psnr, frames[::2], decode(source)[0])) > 40
    assert min(map(psnr, frames[..., 1].copy(), true[..., 1])) > 32


def test_a_folder_of_frames_gives_what_python_does(interpolate, predictor, tmp_path):
    result = interpolate(write_video(pan(4), tmp_path / "in"), "out", factor=3)
    np.testing.assert_array_equal(
        read_clip(result).frames, predictor.interpolate(pan(4), 3, output_type="uint8").frames[0]
    )


@pytest.mark.parametrize("fault", ["dropped", "repeated"])
def test_a_steady_rate_repairs_the_video(interpolate, tmp_path, fault):
    true, kept = pan(14), [0, 1, 2, 4, 5, 8, 9, 10, 11, 12, 13]
    if fault == "dropped":
        source = lossless(tmp_path / "a.mkv", true[kept], times=[40 * index for index in kept])
    else:
        source = lossless(tmp_path / "a.mkv", true[[0, 1, 2, 2, 4, 5, 5, 5, *kept[5:]]])
    frames = read_clip(interpolate(source, "out", fps=25)).frames
    np.testing.assert_array_equal(frames[kept], true[kept])
    assert min(psnr(made, real) for made, real in zip(frames, true, strict=True)) > 36


def test_a_standstill_and_a_pause_stay(interpolate, tmp_path):
    shown = pan(8)[[0, 1, 2, *[3] * 12, 4, 5, 6, 7]]
    frames = read_clip(interpolate(lossless(tmp_path / "a.mkv", shown), "still", fps=25)).frames
    np.testing.assert_array_equal(frames, shown)
    source = lossless(tmp_path / "b.mkv", pan(8), times=[0, 40, 80, 120, 600, 640, 680, 720])
    np.testing.assert_array_equal(read_clip(interpolate(source, "pause", fps=25)).frames, shown)


def test_a_variable_rate_is_divided(interpolate, tmp_path):
    source = encode(tmp_path / "a.mkv", pan(5), times=[0, 100, 140, 180, 220])
    np.testing.assert_allclose(times(interpolate(source)) * 1000, [0, 50, *range(100, 260, 20)], atol=1)


def test_interlaced_video_shows_its_own_fields(interpolate, tmp_path):
    true = pan(8)
    woven = true[::2].copy()
    woven[:, 1::2] = true[1::2, 1::2]
    options = {"x264-params": "tff=1", "crf": "5", "prepare": tag(field_order=2)}
    frames = stored_frames(interpolate(encode(tmp_path / "a.mp4", woven, pix_fmt="yuv422p", **options)))
    assert not any(frame.interlaced_frame for frame in frames)
    greens = [frame.to_ndarray(format="rgb24")[..., 1].copy() for frame in frames]
    assert min(psnr(made, real) for made, real in zip(greens, true[..., 1], strict=True)) > 28


def test_sound_is_copied(interpolate, tmp_path):
    source = with_sound(tmp_path / "a.mp4", [tone(1), tone(1.5, 880)])
    result = interpolate(source, "out.mov")
    for track in 0, 1:
        np.testing.assert_array_equal(heard(result, track), heard(source, track))
    with av.open(result) as file:
        assert [track.language for track in file.streams.audio] == ["eng", "fra"]


@pytest.mark.parametrize(("name", "slow_motion"), [("out.webm", 1), ("out.mkv", 1), ("out.mp4", 3)])
def test_sound_stays_in_step(interpolate, tmp_path, name, slow_motion):
    source = with_sound(tmp_path / "a.mov", [np.r_[tone(0.3), np.zeros(SAMPLES // 5)]], codec="pcm_s16le", delay=0.5)
    result = interpolate(source, name, slow_motion=slow_motion)
    sound = heard(result)
    loud = np.flatnonzero(np.abs(sound) > 0.25) / SAMPLES / slow_motion
    np.testing.assert_allclose([loud[0], loud[-1]], [0.5, 0.8], atol=0.04 if slow_motion > 1 else 0.005)
    assert loudness(sound, 0.6 * slow_motion, 0.7 * slow_motion) == pytest.approx(1, abs=0.1)
    assert len(times(result)) == 10 * max(slow_motion, 2)


def test_memory_does_not_grow_with_the_length(interpolate, tmp_path, monkeypatch):
    held = []

    def draw(between, fraction):
        if between.step.first.time in (1, 3):
            held.append(
                sum(
                    isinstance(each, View)
                    for each in gc.get_objects()
                    if type(each).__module__ == "cvf.editing.retiming"
                )
            )
        return between.step.first.pixels

    monkeypatch.setattr(Between, "draw", draw)
    interpolate(encode(tmp_path / "a.mp4", pan(100, 48, 64)), fps=50)
    assert held[0] == held[1] < 16


@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [
        (1, {}, "two frames"),
        (3, {"factor": 2, "fps": 50}, "not both"),
        (3, {"factor": 100}, "1000"),
        (3, {"slow_motion": 0}, "slow_motion"),
    ],
)
def test_bad_input_leaves_nothing(interpolate, tmp_path, count, options, cause):
    with pytest.raises(ValueError, match=cause):
        interpolate(encode(tmp_path / "a.mp4", pan(count)), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@pytest.mark.parametrize(("options", "rate"), [({"factor": 2}, 40), ({"fps": 10}, 10)])
def test_a_variable_rate_keeps_its_length_as_a_gif(interpolate, tmp_path, options, rate):
    source = encode(tmp_path / "a.mkv", pan(10, 48, 64), times=[0, 50, 100, 150, *range(200, 1400, 200)])
    made = read_clip(interpolate(source, "out.gif", **options))
    assert (len(made.frames), made.fps) == pytest.approx((1.4 * rate, rate), abs=0.2)


def test_chapters_stay_in_step(interpolate, tmp_path):
    def name_chapter(stream):
        chapter = {"id": 1, "start": 40, "end": 120, "time_base": Fraction(1, 1000), "metadata": {"title": "Café"}}
        stream.container.set_chapters([chapter])

    source = encode(tmp_path / "a.mkv", pan(3, 48, 64), prepare=name_chapter)
    with av.open(str(interpolate(source, "out.mkv", slow_motion=2))) as container:
        (chapter,) = container.chapters()
    assert [chapter[key] * chapter["time_base"] * 1000 for key in ("start", "end")] == [80, 240]
    assert chapter["metadata"]["title"] == "Café"
