import errno
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import pan

from cvf.data.cache import Source, build_cache
from cvf.data.sources import find_sources
from cvf.media import Framing


@pytest.fixture
def cache(tmp_path):
    def build(sources, **options):
        options = {"flows": True, "min_frames": 5, "folder": tmp_path / "cache"} | options
        return build_cache(sources, Framing((96, 128)), **options)

    return build


def stored(tmp_path):
    return [path for path in (tmp_path / "cache").iterdir() if path.suffix != ".lock"]


def test_the_digest_follows_the_content_alone(tmp_path, cache):
    changed = pan()
    changed[3, 5, 7] += 1
    np.save(tmp_path / "a.npy", pan())
    np.savez(tmp_path / "b.npz", pan())
    np.save(tmp_path / "c.npy", changed)
    first, moved, other = cache(find_sources(tmp_path))
    assert first.digest == moved.digest != other.digest
    assert cache(find_sources(tmp_path / "a.npy"))[0].digest == first.digest


def test_short_videos_are_summed_up_with_the_option_to_change(cache, caplog):
    short = [Source(f"short{index}", str(index), lambda: pan(3)) for index in range(30)]
    assert len(cache([*short, Source("long", "long", pan)], option="--context")) == 1
    (message,) = caplog.messages
    assert all(part in message for part in ("30 of 31", "at most 3 of the 5", "short0", "20 more", "--context"))
    with pytest.raises(ValueError, match=r"(?s)none of the 30.*--context"):
        cache(short, option="--context")


@pytest.mark.parametrize("suffix", [".frames", ".flows", ".json"])
@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 10)])
def test_a_harmed_entry_is_rebuilt(cache, suffix, harm):
    (video,) = cache([Source("a", "1", pan)])
    flows = np.array(video.flows())
    harm(video.path.with_suffix(suffix))
    (video,) = cache([Source("a", "1", pan)])
    np.testing.assert_array_equal(video.frames(), pan())
    np.testing.assert_array_equal(video.flows(), flows)


def test_a_cache_deleted_in_use_says_what_to_do(tmp_path, cache):
    (video,) = cache([Source("a", "1", pan)])
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(FileNotFoundError, match="resume again"):
        video.frames()


def test_a_full_disk_names_the_folder_and_leaves_nothing(tmp_path, cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match=r"video cache in .*cache \(No space.*--cache_dir"):
        cache([Source("a", "1", pan)])
    assert not stored(tmp_path)


def test_ctrl_c_stops_in_the_middle_of_a_video(tmp_path, cache):
    count, frame = itertools.count(), pan(1)[0]

    def frames():
        for _ in range(500):
            if next(count) == 20:
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.01)
            yield frame

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        cache([Source(str(index), str(index), frames) for index in range(20)], flows=False)
    signal.signal(signal.SIGINT, previous)
    assert next(count) < 400
    assert not stored(tmp_path)
