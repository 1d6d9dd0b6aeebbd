from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import assert_shows, encode, numbered, numbers, pan, quadrants, tag

from cvf.media import iter_frames, read_clip


def remux(path, *sources):
    """The first track of each source, in one file."""
    with av.open(str(path), "w") as output:
        inputs = [av.open(str(source)) for source in sources]
        tracks = [output.add_stream_from_template(container.streams[0]) for container in inputs]
        for container, track in zip(inputs, tracks):
            with container:
                for packet in (packet for packet in container.demux() if packet.size):
                    packet.stream = track
                    output.mux(packet)
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("params", ["open-gop=1:keyint=24:scenecut=0:b-adapt=0", "intra-refresh=1:keyint=12"])
def test_key_frames_that_lean_on_earlier_frames(tmp_path, name, params):
    path = encode(tmp_path / name, pan(125, 48, 64), **{"x264-params": params})
    whole = list(iter_frames(path))
    assert len(whole) == 125
    np.testing.assert_array_equal(read_clip(path, 5).frames, whole[-5:])


def test_empty_packets_do_not_end_the_video(tmp_path):
    """Theora stores a repeated frame that way."""
    encode(tmp_path / "a.ivf", numbered(8), "libvpx")
    content = (tmp_path / "a.ivf").read_bytes()
    second = 32 + 12 + int.from_bytes(content[32:36], "little")
    (tmp_path / "a.ivf").write_bytes(content[:second] + bytes(12) + content[second:])
    assert len(list(iter_frames(tmp_path / "a.ivf"))) == 8


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_joined_transport_streams(tmp_path, codec):
    first = encode(tmp_path / "1.ts", pan(101, 48, 64), codec, g="12").read_bytes()
    second = encode(tmp_path / "2.ts", numbered(20), codec).read_bytes()
    (tmp_path / "a.ts").write_bytes(first + first + second)
    clip = read_clip(tmp_path / "a.ts", 5)
    np.testing.assert_array_equal(clip.frames, read_clip(tmp_path / "2.ts", 5).frames)
    assert (clip.fps, len(list(iter_frames(tmp_path / "a.ts")))) == (25, 222)


def test_a_transport_stream_with_a_hole_is_refused(tmp_path):
    content = encode(tmp_path / "a.ts", pan(60)).read_bytes()
    middle = len(content) // 188 * 3 // 4 * 188
    (tmp_path / "a.ts").write_bytes(content[:middle] + content[middle + 188 * 7 :])
    with pytest.raises(ValueError, match="damaged"):
        list(iter_frames(tmp_path / "a.ts"))


def test_a_subtitle_that_outlasts_the_picture(tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:00,100 --> 00:00:09,000\nHello\n")
    video = encode(tmp_path / "video.mkv", numbered(50), g="12", crf="4")
    path = remux(tmp_path / "a.mkv", video, tmp_path / "a.srt")
    np.testing.assert_array_equal(read_clip(path, 3).frames, read_clip(video, 3).frames)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_cover_track_is_not_the_content(tmp_path, name):
    cover = encode(tmp_path / "cover.mkv", [quadrants(96, 128)], "mjpeg", "yuvj420p")
    video = encode(tmp_path / "video.mp4", numbered(9), bf="0")
    np.testing.assert_array_equal(read_clip(remux(tmp_path / name, cover, video)).frames, read_clip(video).frames)


def test_motion_jpeg_is_not_one_photo(tmp_path):
    path = encode(tmp_path / "a.mjpeg", numbered(5), "mjpeg", "yuvj420p")
    np.testing.assert_allclose(numbers(read_clip(path).frames), range(5), atol=1)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.mov", "prores_ks", "yuva444p10le"), ("a.mov", "qtrle", "argb"), ("a.webm", "libvpx-vp9", "yuva420p")],
)
def test_a_videos_transparency_shows_white(tmp_path, name, codec, pix_fmt):
    rgba, expected = np.dstack([quadrants(), np.full((48, 64), 255, np.uint8)]), quadrants()
    rgba[:24, 32:, 3], expected[:24, 32:] = 0, 255
    assert_shows(read_clip(encode(tmp_path / name, [rgba] * 3, codec, pix_fmt), 2).frames[-1], expected)


@pytest.mark.parametrize(
    ("size", "matrix"),
    [((640, 360), "ITU601"), ((360, 640), "ITU601"), ((1280, 720), "ITU709"), ((720, 960), "ITU709")],
)
def test_untagged_colour_goes_by_the_size_in_either_orientation(tmp_path, size, matrix):
    path = encode(tmp_path / "a.y4m", [quadrants(*size)], "wrapped_avframe", convert={"dst_colorspace": matrix})
    assert_shows(read_clip(path).frames[0], quadrants(*size), tolerance=3)


@pytest.mark.parametrize(
    ("primaries", "from_bt709"),
    [
        (9, [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]),  # ITU-R BT.2087
        (12, [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
    ],
)
def test_wide_primaries_are_converted(tmp_path, primaries, from_bt709):
    wide = (((quadrants() / 255) ** 2.4 @ np.transpose(from_bt709)) ** (1 / 2.4) * 255).round().astype(np.uint8)
    path = encode(tmp_path / "a.mp4", [wide], "libx264rgb", "rgb24", crf="0", prepare=tag(color_primaries=primaries))
    assert_shows(read_clip(path).frames[0], quadrants())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_recording_that_ends_idle_has_the_rate_at_which_it_moved(tmp_path, name):
    times = [*(round(index * 1000 / 30) for index in range(30)), *range(2000, 20_000, 2000)]
    assert read_clip(encode(tmp_path / name, numbered(len(times)), rate=30, times=times), 5).fps == 30


def test_a_time_lapse_stays_slow(tmp_path):
    assert read_clip(encode(tmp_path / "a.mp4", numbered(12), rate=Fraction(1, 2)), 5).fps == Fraction(1, 2)


def test_exr_holds_linear_light(tmp_path):
    light = (((quadrants() / 255 + 0.055) / 1.055) ** 2.4).astype(np.float32)
    light[24:, 32:] = 7.5
    encoder = av.CodecContext.create("exr", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 64, 48, "gbrpf32le", Fraction(1)
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(light, "gbrpf32le"))
    (tmp_path / "a.exr").write_bytes(bytes(packet))
    expected = quadrants()
    expected[24:, 32:] = 255
    clip = read_clip(tmp_path / "a.exr")
    assert_shows(clip.frames[0], expected, tolerance=1)
    assert clip.fps is None


@pytest.mark.parametrize("rate", [10, 15, Fraction(30000, 1001)])
def test_raw_h264_has_its_own_rate(tmp_path, rate):
    assert read_clip(encode(tmp_path / "a.h264", pan(8, 48, 64), rate=rate), 5).fps == rate
