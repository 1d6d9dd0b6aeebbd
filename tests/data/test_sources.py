import logging

import numpy as np
import pytest
from helpers import encode, moving_shape, numbered
from PIL import Image

from cvf.data.sources import find_sources
from cvf.media.array_files import StoredArray


def frames_in(folder, pattern="{}.png", count=4):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(numbered(count)):
        Image.fromarray(frame).save(folder / pattern.format(index))


def lengths(root):
    return {source.name: len(list(source.frames())) for source in find_sources(root)}


def recordings(root):
    return {source.recording or source.name for source in find_sources(root)}


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".png"])
def test_numbered_stacks_are_videos_of_their_own(tmp_path, suffix):
    for count in (3, 5):
        first, *rest = map(Image.fromarray, numbered(count))
        first.save(tmp_path / f"run{count}{suffix}", save_all=True, append_images=rest)
    assert lengths(tmp_path) == {f"run3{suffix}": 3, f"run5{suffix}": 5}


def test_any_video_is_found_and_other_files_are_counted(tmp_path, caplog):
    encode(tmp_path / "a.vob", numbered(3), "mpeg2video")
    encode(tmp_path / "b.h264", numbered(3))
    encode(tmp_path / "c.dv", [np.zeros((576, 720, 3), np.uint8)] * 3, "dvvideo")
    encode(tmp_path / "d.mp4", numbered(3)).rename(tmp_path / "d.lrv")
    (tmp_path / "e.braw").write_bytes(b"a camera's own format")
    with caplog.at_level(logging.INFO):
        assert lengths(tmp_path) == dict.fromkeys(["a.vob", "b.h264", "c.dv", "d.lrv"], 3)
    assert "1 .braw" in caplog.text


def test_frames_beside_a_preview_are_found_but_thumbnails_are_not(tmp_path):
    frames_in(tmp_path / "take")
    encode(tmp_path / "take/preview.mp4", numbered(2))
    encode(tmp_path / "take.mp4", numbered(2))
    assert lengths(tmp_path) == {"take": 4, "take/preview.mp4": 2, "take.mp4": 2}
    assert len(recordings(tmp_path)) == 1
    frames_in(tmp_path / "clips", "{}.jpg", 2)
    for index in range(2):
        encode(tmp_path / f"clips/{index}.mp4", numbered(3))
    assert lengths(tmp_path / "clips") == {"0.mp4": 3, "1.mp4": 3}


def test_runs_in_one_folder_are_videos_of_their_own(tmp_path):
    frames_in(tmp_path, "cat_{}.png", 3)
    frames_in(tmp_path, "dog_{}.png", 5)
    assert lengths(tmp_path) == {"cat_0.png...": 3, "dog_0.png...": 5}


@pytest.mark.parametrize("pattern", ["{}_c0{}", "{}_C0{}/rgb", "{}-c0{}.npy"])
def test_clips_of_one_recording_in_any_form(tmp_path, pattern):
    for path in (tmp_path / pattern.format(name, clip) for name in "ab" for clip in (1, 2)):
        np.save(path, numbered(5)) if path.suffix else frames_in(path)
    assert (len(find_sources(tmp_path)), len(recordings(tmp_path))) == (4, 2)


def test_links_are_followed_and_count_once(tmp_path):
    frames_in(tmp_path / "elsewhere")
    (tmp_path / "data").mkdir()
    encode(tmp_path / "data/a.mp4", numbered(2))
    for name, target in {"b.mp4": "a.mp4", "frames": "../elsewhere", "loop": "."}.items():
        (tmp_path / "data" / name).symlink_to(target)
    assert lengths(tmp_path / "data") == {"a.mp4": 2, "frames": 4}


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_moving_mnists_layout_has_time_first(tmp_path, save):
    videos = np.stack([moving_shape(20, 32, seed)[..., 0] for seed in range(6)])
    save(tmp_path / "digits", videos.swapaxes(0, 1))
    np.testing.assert_array_equal(
        [np.stack(list(source.frames()))[..., 0] for source in find_sources(tmp_path)], videos
    )


@pytest.mark.parametrize("as_batch", [False, True])
def test_each_array_of_an_archive_is_read_once(tmp_path, monkeypatch, as_batch):
    videos, loaded, load = np.stack([moving_shape(5, 16, seed) for seed in range(20)]), [], StoredArray.load
    np.savez_compressed(tmp_path / "a.npz", *[videos] if as_batch else videos, notes=np.array({"pickled": 1}))
    monkeypatch.setattr(StoredArray, "load", lambda array: loaded.append(array.name) or load(array))
    np.testing.assert_array_equal([list(source.frames()) for source in find_sources(tmp_path)], videos)
    assert len(loaded) == len(set(loaded))
