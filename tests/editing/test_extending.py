from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from editing_helpers import SAMPLES, heard, loudness, stored_frames, times, tone, with_sound
from helpers import decode, encode, follow, numbered, numbers, pan, psnr, quadrants, tag, texture
from PIL import Image

from cvf import CVFPipeline, extend_video
from cvf.media import read_clip


@pytest.fixture
def extend(predictor, tmp_path):
    return lambda source, name="out.mp4", **options: extend_video(
        predictor, source, tmp_path / name, progress=False, **options
    )


def test_the_original_is_followed_by_half_a_second(extend, tmp_path):
    source = encode(tmp_path / "a.mp4", pan(12), rate=Fraction(30000, 1001), bf="3")
    frames, rate = decode(extend(source))
    assert (len(frames), rate) == (27, Fraction(30000, 1001))
    assert min(map(psnr, frames, decode(source)[0])) > 38


@pytest.mark.parametrize("size", [(192, 256), (720, 960)])
def test_there_is_no_seam(extend, tmp_path, size):
    height, width = size
    speed = width / 170
    wide = cv2.addWeighted(
        texture(height, 2 * width), 0.5, cv2.resize(texture(height // 4, width // 2), None, fx=4, fy=4), 0.5, 0
    )
    moves = [np.float32([[1, 0, -speed * time], [0, 1, 0]]) for time in range(8)]
    source = encode(
        tmp_path / "a.mp4",
        [cv2.warpAffine(wide, move, (width, height), flags=cv2.INTER_CUBIC) for move in moves],
        crf="12",
        preset="ultrafast",
    )
    inner = np.s_[height // 8 : -height // 8, width // 8 : -width // 8, 1]
    frames = [frame[inner].copy() for frame in decode(extend(source, num_frames=3))[0][7:]]
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(1)
    speeds = [-np.median(dis.calc(a, b, None)[..., 0]) for a, b in pairwise(frames)]
    edges = [np.abs(np.diff(frame.astype(int))).mean() for frame in frames]
    np.testing.assert_allclose(speeds, speed, rtol=0.2)
    np.testing.assert_allclose(edges[1:], edges[0], rtol=0.05)


@pytest.mark.parametrize(
    ("pixel_format", "convert", "tags"),
    [
        ("yuv420p", {}, {}),
        ("yuv420p", {"dst_colorspace": 1}, {"colorspace": 1, "color_primaries": 1, "color_trc": 1}),
        ("yuv420p", {"dst_color_range": "JPEG"}, {"colorspace": 6, "color_range": 2}),
        ("yuv420p10le", {}, {"colorspace": 9, "color_primaries": 9, "color_trc": 18}),
    ],
)
def test_colour_is_kept_on_both_sides_of_the_seam(extend, tmp_path, pixel_format, convert, tags):
    source = encode(tmp_path / "a.mp4", [quadrants()] * 3, pix_fmt=pixel_format, convert=convert, prepare=tag(**tags))
    real, made = stored_frames(source)[-1], stored_frames(extend(source, num_frames=2))
    for frame in made[0], made[-1]:
        assert frame.format.components[0].bits == real.format.components[0].bits
        assert all(getattr(frame, name) == value for name, value in tags.items())
        error = frame.to_ndarray(format="rgb24").astype(int) - real.to_ndarray(format="rgb24")
        assert np.abs(np.median(error[:20, :28], (0, 1))).max() <= 2


def test_hdr_keeps_its_mastering_and_is_never_flattened(extend, tmp_path):
    parameters = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=900,300"
    options = {"x265-params": f"log-level=error:{parameters}", "preset": "ultrafast"}
    tags = tag(colorspace=9, color_primaries=9, color_trc=16)
    source = encode(tmp_path / "a.mp4", pan(3), "libx265", "yuv420p10le", prepare=tags, **options)
    real, made = stored_frames(source)[0], stored_frames(extend(source, num_frames=1))[0]
    for name in "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL":
        assert bytes(made.side_data.get(name)) == bytes(real.side_data.get(name))
    with pytest.raises(ValueError, match="HDR"):
        extend(source, "out.gif")


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm"])
@pytest.mark.parametrize(("degrees", "mirror"), [(90, False), (270, True), (180, False)])
def test_rotation_and_pixel_shape_survive(extend, tmp_path, name, degrees, mirror):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=mirror)
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    source = encode(tmp_path / "a.mp4", [quadrants()] * 2, prepare=prepare)
    real, made = read_clip(source).frames[0], read_clip(extend(source, name, num_frames=1)).frames
    assert made.shape[1] / made.shape[2] == pytest.approx(real.shape[0] / real.shape[1], 0.02)
    assert min(psnr(cv2.resize(frame, real.shape[1::-1]), real) for frame in made) > 26


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("out.mov", "prores", "yuv422p10le"), ("out.mkv", "h264", "yuv422p")]
)
def test_fine_chroma_is_kept_where_it_plays(extend, tmp_path, name, codec, pixels):
    with av.open(extend(encode(tmp_path / "a.mp4", pan(3), pix_fmt="yuv422p"), name, num_frames=1)) as file:
        assert (file.streams.video[0].codec_context.name, file.streams.video[0].pix_fmt) == (codec, pixels)


def test_odd_sides_gain_a_row_and_a_column(extend, tmp_path):
    source = encode(tmp_path / "a.webm", pan(3, 49, 65), "libvpx-vp9", deadline="realtime")
    real, made = (stored_frames(path)[0].to_ndarray(format="gray") for path in (source, extend(source, num_frames=1)))
    assert psnr(made, np.pad(real, (0, 1), "edge")) > 36


def test_a_variable_rate_keeps_its_times(extend, tmp_path):
    stamps = [0, 100, 900, 940, 980, 1020, 1060, 1100]
    made = times(extend(encode(tmp_path / "a.mkv", pan(8), times=stamps), num_frames=2))
    np.testing.assert_allclose(made * 1000, [*stamps, 1140, 1180], atol=1)


def test_dropped_frames_are_not_taken_for_speed(extend, tmp_path):
    kept = [0, 1, 2, 3, 4, 5, 6, 8, 10]
    whole = encode(tmp_path / "a.mkv", pan(11), crf="5")
    gappy = encode(tmp_path / "b.mkv", pan(11)[kept], times=[40 * index for index in kept], crf="5")
    ends = [follow(decode(extend(source, num_frames=3))[0][-4:], (60, 50)) for source in (whole, gappy)]
    np.testing.assert_allclose(*ends, atol=0.7)


def test_interlaced_video_stays_so(extend, tmp_path):
    woven = pan(16, speed=1)[::2].copy()
    woven[:, 1::2] = pan(16, speed=1)[1::2, 1::2]
    prepare = tag(field_order=2)
    source = encode(tmp_path / "a.mp4", woven, pix_fmt="yuv422p", prepare=prepare, crf="8", **{"x264-params": "tff=1"})
    real, made = stored_frames(source), stored_frames(extend(source, "out.mkv", num_frames=2, quality="best"))
    assert len(made) == 10
    assert all(frame.interlaced_frame for frame in real + made)
    assert psnr(made[4].to_ndarray(format="gray"), real[4].to_ndarray(format="gray")) > 42


@pytest.mark.parametrize(
    ("source", "codec", "name"),
    [
        ("a.mp4", "aac", "out.mp4"),
        ("a.mov", "pcm_s16le", "out.mp4"),
        ("a.mkv", "aac", "out.webm"),
        ("a.ts", "aac", "out.mkv"),
    ],
)
def test_every_track_is_kept_and_fades_over_the_new_part(extend, tmp_path, source, codec, name):
    result = extend(with_sound(tmp_path / source, [tone(1), tone(1, 880) / 2], codec=codec), name)
    for track, level in enumerate([1, 0.5]):
        sound = heard(result, track) / level
        assert len(sound) / SAMPLES == pytest.approx(1.5, abs=0.08)
        levels = [loudness(sound, start, start + 0.05) for start in (0.2, 0.9, 1.0, 1.225, 1.45)]
        np.testing.assert_allclose(levels, [1, 1, 1, 0.5, 0], atol=0.15)


@pytest.mark.parametrize("layout", ["mono", "5.1", "7.1"])
def test_pcm_is_kept_exactly(extend, tmp_path, layout):
    source = with_sound(tmp_path / "a.mov", [tone(0.75)], codec="pcm_s24le", delay=0.25, layout=layout)
    np.testing.assert_array_equal(heard(extend(source, "out.mov"))[:SAMPLES], heard(source))


def test_longer_sound_goes_on_and_shorter_sound_is_not_brought_back(extend, tmp_path):
    sounds = [np.r_[tone(1), tone(2, 1000)], tone(0.5)]
    result = extend(with_sound(tmp_path / "a.mov", sounds, codec="pcm_s16le"), "out.mov")
    new = heard(result)[SAMPLES:]
    assert len(new) == SAMPLES // 2
    assert np.fft.rfftfreq(len(new), 1 / SAMPLES)[np.abs(np.fft.rfft(new)).argmax()] == 1000
    assert len(heard(result, 1)) == SAMPLES // 2


def test_an_animation_keeps_its_pauses(extend, tmp_path):
    first, *rest = map(Image.fromarray, pan(5))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[500, 100, 100, 100, 100])
    frames, rate = decode(extend(tmp_path / "a.gif", num_frames=2))
    assert (len(frames), rate) == (11, 10)


def test_an_interrupt_leaves_the_earlier_file_and_nothing_else(extend, predictor, tmp_path, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    source = with_sound(tmp_path / "a.mp4", [tone(1)])
    (tmp_path / "out.mp4").write_text("earlier")
    monkeypatch.setattr(type(predictor), "stream", interrupt)
    for name in "out.mp4", "out.gif", "frames":
        with pytest.raises(KeyboardInterrupt):
            extend(source, name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "earlier"


@pytest.mark.parametrize("delays", [[40] * 6 + [200] * 6, [140] * 6 + [100] * 6])
def test_an_animation_that_changes_pace_keeps_its_length_and_every_frame(extend, tmp_path, delays):
    first, *others = map(Image.fromarray, numbered(60)[::5])
    first.save(tmp_path / "a.png", save_all=True, append_images=others, duration=delays)
    frames, rate = decode(extend(tmp_path / "a.png", num_frames=1))
    assert len(frames) / rate == pytest.approx((sum(delays) + delays[-1]) / 1000, abs=0.05)
    assert {round(number / 5) for number in numbers(frames)} >= set(range(12))


def test_an_animator_is_refused(tmp_path):
    with pytest.raises(TypeError, match="needs a VideoPredictionPipeline"):
        extend_video(CVFPipeline.from_pretrained("cvf-drag-small"), "a.mp4", tmp_path / "b.mp4")
