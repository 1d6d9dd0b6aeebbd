import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers import assert_shows, decode, pan, psnr, python, quadrants
from PIL import Image, ImageSequence

from cvf.media import check_target, read_clip, write_video


@pytest.mark.parametrize("size", [(48, 64), (59, 59)])
@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.WEBM", "a.gif", "a.webp", "frames"])
def test_size_and_colours_survive(tmp_path, name, size):
    pictures = [quadrants(*size), quadrants(*size)[::-1], quadrants(*size)[:, ::-1]]
    frames = read_clip(write_video(map(np.ascontiguousarray, pictures), tmp_path / name)).frames
    padding = size[0] % 2 if name in ("a.mp4", "a.mov", "a.mkv") else 0
    for frame, picture in zip(frames, pictures, strict=True):
        assert_shows(frame, np.pad(picture, ((0, padding), (0, padding), (0, 0)), "edge"))
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.webm"])
def test_a_fractional_rate_survives(tmp_path, name):
    rate = Fraction(30000, 1001)
    assert decode(write_video([quadrants()] * 8, tmp_path / name, rate))[1] == rate


@pytest.mark.parametrize("size", [(48, 64), (427, 640), (480, 853)])
def test_mp4_is_in_a_form_that_editors_and_phones_open(tmp_path, size):
    path = write_video([quadrants(*size)], tmp_path / "a.mp4")
    with av.open(str(path)) as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt, context.colorspace) == ("h264", "yuv420p", 1)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_an_interrupt_leaves_the_earlier_file(tmp_path):
    def frames():
        yield from [quadrants()] * 30
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_video(frames(), tmp_path / "a.mp4")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a.mp4").write_text("earlier")
    script = """import resource, sys, numpy as np
from cvf.media import write_video
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
write_video(np.random.default_rng(0).integers(255, size=(20, 128, 128, 3), dtype="uint8"), sys.argv[1])"""
    assert "File too large" in python("-c", script, tmp_path / "a.mp4", check=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_targets_that_would_lose_something_are_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("input")
    (tmp_path / "link.mp4").symlink_to("a.mp4")
    for target, cause in ((tmp_path / "link.mp4", "replace the input"), (tmp_path, "in use"), ("a.txt", r"\.mp4")):
        with pytest.raises(ValueError, match=cause):
            check_target(target, [tmp_path / "a.mp4"])


def test_an_empty_working_directory_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".DS_Store").touch()
    before = tmp_path.stat().st_ino
    write_video([quadrants()] * 2, ".")
    assert tmp_path.stat().st_ino == before
    assert sorted(os.listdir()) == [".DS_Store", "00000.png", "00001.png"]


def test_a_folder_that_is_used_meanwhile_keeps_its_files(tmp_path):
    def frames():
        yield quadrants()
        (tmp_path / "00000.png").write_text("another program's")

    with pytest.raises(FileExistsError):
        write_video(frames(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["another program's"]


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
@pytest.mark.parametrize("fps", [24, 30, 60, 120, 240])
def test_an_animation_loops_and_keeps_its_speed_in_a_browser(tmp_path, name, fps):
    with Image.open(write_video(pan(fps // 2, 16, 16), tmp_path / name, fps)) as image:
        assert image.info["loop"] == 0
        delays = [frame.convert("RGB").info["duration"] for frame in ImageSequence.Iterator(image)]
    assert min(delays) > 10
    assert sum(delays) == pytest.approx(500, abs=12)


def test_a_webp_follows_a_slow_fade(tmp_path):
    fade = [pan(1)[0] // 2 + level for level in range(0, 80, 2)]
    shown = read_clip(write_video(fade, tmp_path / "a.webp")).frames
    np.testing.assert_allclose(shown.mean((1, 2, 3)), np.mean(fade, (1, 2, 3)), atol=1)


def test_a_gif_has_no_bands_in_a_clear_sky(tmp_path):
    sky = np.linspace((70, 120, 200), (170, 200, 240), 240).round().astype(np.uint8)[:, None].repeat(160, 1)
    sky[200:] = pan(1, 40, 160)[0]  # the ground takes most of the palette
    shown = read_clip(write_video([sky], tmp_path / "a.gif")).frames[0]
    error = cv2.blur(shown.astype(np.float32) - sky, (64, 3))[30:180]
    assert np.abs(error).max() < 3


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".gif", ".webp"])
def test_lower_quality_gives_a_smaller_file(tmp_path, suffix):
    low, high = (write_video(pan(), tmp_path / f"{name}{suffix}", quality=name) for name in ("low", "high"))
    assert low.stat().st_size < 0.9 * high.stat().st_size
    assert psnr(read_clip(low).frames, pan()) < psnr(read_clip(high).frames, pan())


@pytest.mark.parametrize(("size", "expected"), [(32, (24, 32)), (33, (24, 32)), ((100, 12), (12, 16)), (500, (48, 64))])
def test_size_only_shrinks_and_keeps_the_shape(tmp_path, size, expected):
    (frame,) = read_clip(write_video([quadrants()], tmp_path / "a.mp4", size=size)).frames
    assert_shows(frame, quadrants(*expected), tolerance=12)


@pytest.mark.parametrize("options", [{"quality": 90}, {"size": 0}, {"size": "640x360"}, {"size": (1, 2, 3)}])
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        write_video([quadrants()], tmp_path / "a.mp4", **options)
