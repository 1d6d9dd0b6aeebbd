import logging
import os
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
import torch
from helpers import encode, moving_shape, pan
from PIL import Image

from cvf.data.cache import Source, build_cache
from cvf.data.scenes import generate_scene
from cvf.data.sources import find_sources, hold_out
from cvf.data.windows import WindowSampler
from cvf.media import Framing
from cvf.motion import optical_flow

FRAMING = Framing((96, 128))


@pytest.fixture
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    return lambda sources, flows=False, least=5: build_cache(
        sources, FRAMING, flows=flows, min_frames=least, folder=folder
    )


def test_a_mixed_tree_is_read_and_bad_files_are_named(tmp_path, cache, caplog):
    (tmp_path / "deep/frames").mkdir(parents=True)
    encode(tmp_path / "deep/é b.MOV", pan(7, 48, 80), rate=60)
    encode(tmp_path / "short.mp4", pan(2))
    for index, frame in enumerate(pan(12)):
        Image.fromarray(frame).save(tmp_path / f"deep/frames/{index}.png")
    np.save(tmp_path / "batch.npy", np.stack([pan(6), pan(6, seed=1)]))
    np.savez(tmp_path / "named.npz", image=pan(8).astype(np.int64), action=np.zeros((8, 4)))
    for name in ("broken.mp4", "broken.npy", ".hidden.mp4", "notes.txt"):
        (tmp_path / name).write_text("junk")
    with caplog.at_level(logging.WARNING):
        videos = {video.name: video.frames() for video in cache(find_sources(tmp_path))}
    lengths = {"batch.npy[0]": 6, "batch.npy[1]": 6, "named.npz": 8, "deep/é b.MOV": 7, "deep/frames": 12}
    assert {name: len(frames) for name, frames in videos.items()} == lengths
    np.testing.assert_array_equal(videos["deep/frames"], pan(12))
    (message,) = caplog.messages
    assert all(name in message for name in ("broken.mp4", "broken.npy", "short.mp4", "3 of 8"))


@pytest.mark.parametrize("form", ["saved", "parquet"])
def test_datasets_are_read(tmp_path, cache, form):
    content = encode(tmp_path / "a.mp4", pan(6)).read_bytes()
    rows = datasets.Dataset.from_dict({"clip": [{"bytes": content, "path": "a.mp4"}]}).cast_column(
        "clip", datasets.Video(decode=False)
    )
    rows.save_to_disk(tmp_path / "set") if form == "saved" else rows.to_parquet(tmp_path / "set/train.parquet")
    (video,) = cache(find_sources(tmp_path / "set"))
    np.testing.assert_array_equal(video.frames(), cache(find_sources(tmp_path / "a.mp4"))[0].frames())


def test_the_cache_notices_a_changed_file(tmp_path, cache):
    for seed in (0, 1):
        np.save(tmp_path / "a.npy", pan(seed=seed))
        os.utime(tmp_path / "a.npy", (seed, seed))
        np.testing.assert_array_equal(cache(find_sources(tmp_path))[0].frames(), pan(seed=seed))


def test_the_cache_survives_an_interruption_and_is_built_once(cache):
    calls = []

    def frames():
        calls.append(1)
        yield from pan(5)[:3]
        if len(calls) == 1:
            raise KeyboardInterrupt
        yield from pan(5)[3:]

    sources = [Source("a", "1", frames)]
    with pytest.raises(KeyboardInterrupt):
        cache(sources)
    with ThreadPoolExecutor(4) as pool:
        for (video,) in pool.map(cache, [sources] * 4):
            np.testing.assert_array_equal(video.frames(), pan(5))
    assert len(calls) == 2


def test_windows_never_straddle_a_cut(cache):
    (video,) = cache([Source("a", "1", lambda: np.concatenate([pan(9), pan(12, seed=1)]))])
    assert video.shots == [(0, 9), (9, 21)]
    sampler, rng = WindowSampler([video], 5, augment=True), np.random.default_rng(0)
    windows = [sampler.draw(rng) for _ in range(300)]
    assert all((window.start < 9) == (window.start + 4 * window.step < 9) for window in windows)
    assert {window.step for window in windows} == {-2, -1, 1, 2}


def test_augmented_flows_match_the_augmented_frames(cache):
    sampler, rng = (
        WindowSampler(cache([Source("a", "1", lambda: pan(12))], flows=True), 3, True),
        np.random.default_rng(1),
    )
    for _ in range(20):
        window = sampler.draw(rng)
        for first, last in ((0, 1), (2, 1)):
            measured = optical_flow(*window.frames([first, last]))
            np.testing.assert_allclose(
                np.median(window.flows(first, last)[0], (1, 2)), np.median(measured, (1, 2)), atol=0.15
            )


def test_clips_of_one_recording_stay_on_one_side(tmp_path, cache):
    for name in ("a_c01", "a_c02", "b_c01", "b_c02", "c"):
        encode(tmp_path / f"{name}.mp4", pan())
    train, held = hold_out(cache(find_sources(tmp_path)), 0.3)
    assert {video.name[0] for video in train}.isdisjoint(video.name[0] for video in held)
    assert (len({video.recording for video in held}), len(train + held)) == (1, 5)


def test_generated_scenes_have_exact_flow(cache):
    videos = cache([Source(str(seed), str(seed), lambda seed=seed: moving_shape(5, 128, seed)) for seed in range(3)])
    sampler, rng, errors = WindowSampler(videos, 1, augment=False), np.random.default_rng(0), []
    for scene in (generate_scene(sampler, None, rng) for _ in range(30)):
        for x, y in scene.points:
            end_x, end_y = np.rint((x, y) + scene.displacement[y, x]).astype(int)
            if (end_x, end_y) != (x, y) and 0 <= end_x < 128 and 0 <= end_y < 96:
                errors.append(np.abs(scene.after[end_y, end_x] / 1.0 - scene.before[y, x]).mean())
    assert len(errors) > 30
    assert torch.tensor(errors).median() < 3
