import os
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import assert_shows, decode, python, quadrants

from cvf.media import check_target, read_clip, write_video


@pytest.mark.parametrize("size", [(48, 64), (59, 59)])
@pytest.mark.parametrize("name", ["a.mp4", "a.WEBM", "a.gif", "frames"])
def test_size_and_colours_survive(tmp_path, name, size):
    pictures = [quadrants(*size), quadrants(*size)[::-1], quadrants(*size)[:, ::-1]]
    frames = read_clip(write_video(map(np.ascontiguousarray, pictures), tmp_path / name)).frames
    for frame, picture in zip(frames, pictures, strict=True):
        assert_shows(frame, picture)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.mp4", "a.webm"])
def test_a_fractional_rate_survives(tmp_path, name):
    rate = Fraction(30000, 1001)
    assert decode(write_video([quadrants()] * 8, tmp_path / name, rate))[1] == rate


@pytest.mark.parametrize(("size", "codec"), [((48, 64), "h264"), ((59, 59), "vp9")])
def test_mp4_is_in_a_form_that_browsers_play(tmp_path, size, codec):
    path = write_video([quadrants(*size)], tmp_path / "a.mp4")
    with av.open(str(path)) as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt, context.colorspace) == (codec, "yuv420p", 1)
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
