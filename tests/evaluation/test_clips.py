import numpy as np
import pytest
from helpers import encode, moving_shape, pan

from cvf import evaluate
from cvf.data.cache import Source
from cvf.evaluation.clips import Clips
from cvf.media import Framing
from cvf.presets import EvaluationProtocol


def copy(context, horizon):
    return context[[-1] * horizon]


def names(videos, protocol=None):
    sources = [Source(str(index), "", lambda video=video: video) for index, video in enumerate(videos)]
    return Clips(sources, protocol or EvaluationProtocol()).map(lambda clip: clip.name)


@pytest.mark.parametrize("size", [None, (48, 48)])
@pytest.mark.parametrize("opening", ["black", "frozen"])
def test_a_black_or_frozen_opening_is_passed_over(tmp_path, opening, size):
    video = pan(21)
    still = video[[0] * 30] * (opening == "frozen")
    noise = np.random.default_rng(0).integers(0, 3, still.shape, np.uint8)
    encode(tmp_path / "a.mp4", np.concatenate([still + noise, video]))
    assert evaluate(copy, tmp_path, size=size).protocol["clip_names"] == ["a.mp4@30"]


def test_seeded_clips_avoid_cuts_and_frozen_stretches():
    first, second = pan(8, seed=1), 255 - pan(7, seed=2)[:, ::-1]
    video = np.concatenate([first, second[[0] * 20], second[1:]])
    protocol = EvaluationProtocol(context=4, horizon=3, clips=100, framing=Framing((48, 64)))
    assert sorted(names([video], protocol)) == ["0@0", "0@1", "0@27"]


@pytest.mark.parametrize("protocol", [EvaluationProtocol(), EvaluationProtocol(clips=2, framing=Framing((48, 48)))])
def test_a_video_of_exactly_one_clip_is_not_searched_for_cuts(protocol):
    video = np.concatenate([pan(11, seed=1), pan(11, seed=2)])
    assert names([video, video[:21]], protocol) == ["1@0"]


def test_repeated_frames_slow_motion_and_small_things_are_not_frozen():
    dot = np.full((21, 720, 1280, 3), 90, np.uint8)
    for index, frame in enumerate(dot):
        frame[300:306, 400 + 2 * index :][:, :6] = 220
    assert names([pan(8).repeat(3, 0), moving_shape(), dot]) == ["0@0", "1@0", "2@0"]


def test_videos_that_cannot_be_scored_are_named_and_the_rest_are_scored(tmp_path, caplog):
    videos = {"good": pan(21), "tiny": pan(21, 8, 8), "still": pan(1)[[0] * 30], "short": pan(20)}
    for name, video in videos.items():
        np.save(tmp_path / f"{name}.npy", video)
    assert evaluate(copy, tmp_path).protocol["clip_names"] == ["good.npy@0"]
    assert all(part in caplog.text for part in ("tiny.npy: it is 8x8", "still.npy: the picture stands", "--horizon"))
    assert evaluate(copy, tmp_path, keep_frozen=True).protocol["clips"] == 2
    with pytest.raises(ValueError, match="none of the 1 videos"):
        evaluate(copy, tmp_path / "tiny.npy")


def test_a_size_reads_only_the_frames_that_are_scored():
    frames = iter(pan(100))
    assert names([frames], EvaluationProtocol(framing=Framing((48, 48)))) == ["0@0"]
    assert len(list(frames)) == 79


def test_seeded_clips_come_from_the_videos_in_turn_and_match_their_names():
    videos = [pan(30, seed=seed) for seed in range(3)]
    sources = [Source(str(index), "", lambda video=video: video) for index, video in enumerate(videos)]
    clips = Clips(sources, EvaluationProtocol(clips=6, framing=Framing((96, 128)))).map(lambda clip: clip)
    assert sorted(clip.name[0] for clip in clips[:3]) == sorted(clip.name[0] for clip in clips[3:]) == list("012")
    for clip in clips:
        video, start = map(int, clip.name.split("@"))
        np.testing.assert_array_equal(clip.frames, videos[video][start : start + 21])
