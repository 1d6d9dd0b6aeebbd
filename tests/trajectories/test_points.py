import numpy as np
import pytest
import torch

from cvf.trajectories import check_trajectories, for_batch, parse_drag, positions

PATHS = [[(10.0, 20.0), (30.5, 25.0)], [(5.0, 5.0)]]


@pytest.mark.parametrize("text", ["10,20:30.5,25", " 10.0, 20 : 30.5 ,25\r", "(10, 20):(30.5, 25)"])
def test_drags_as_people_type_them(text):
    assert parse_drag(text) == PATHS[0]


@pytest.mark.parametrize("text", ["", "10", "10,5,20,5", "a,b", "1,2:"])
def test_unclear_drags_are_refused(text):
    with pytest.raises(ValueError, match="x,y:x,y"):
        parse_drag(text)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([], "empty"),
        ([("1", "2")], "numbers"),
        ([(1, 2), (3,)], "numbers"),
        ([(1, None)], "numbers"),
        ([(1, 2), (np.inf, 2)], "not finite"),
        ([(64, 2)], "outside the 64x48"),
        ([(-1, 2)], "outside"),
    ],
)
def test_a_bad_trajectory_is_named(bad, cause):
    with pytest.raises(ValueError, match=f"trajectory 1 .*{cause}"):
        check_trajectories([PATHS[0], bad], size=(48, 64))


def test_points_are_evenly_spaced_in_time():
    paths = positions(check_trajectories([[(0, 0), (4, 0), (4, 40)], [(7, 7)]]), 4)
    assert paths[:, 0].tolist() == [[0, 0], [2, 0], [4, 0], [4, 20], [4, 40]]
    assert (paths[:, 1] == 7).all()


def tracked(frames, tracks):
    """`(1, frames, tracks, 2)`, as a tracker returns it."""
    starts = np.random.default_rng(0).uniform(5, 90, (tracks, 2))
    return (starts + np.arange(frames)[:, None, None] * np.array([2, 0.5]))[None]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, lambda tracks: [tracks]])
@pytest.mark.parametrize(("frames", "tracks"), [(12, 1), (12, 2), (5, 5), (2, 30)])
def test_a_trackers_array_is_frames_first(convert, frames, tracks):
    (paths,) = for_batch(convert(tracked(frames, tracks)), 1, size=(96, 128))
    np.testing.assert_array_equal(paths, tracked(frames, tracks)[0].swapaxes(0, 1))


def test_a_trackers_batch():
    batch = np.concatenate([tracked(8, 3), tracked(8, 3) + 1])
    np.testing.assert_array_equal(for_batch(batch, 2, size=(96, 128)), batch.swapaxes(1, 2))


@pytest.mark.parametrize("tracks", [1, 4])
def test_arrays_that_look_transposed_are_refused_and_the_fix_works(tracks):
    frames_first = tracked(12, tracks)[0]
    paths = frames_first.swapaxes(0, 1)
    with pytest.raises(ValueError, match=r"pass tracks.swapaxes\(0, 1\)"):
        check_trajectories(frames_first)
    with pytest.raises(ValueError, match=r"pass tracks\[0\]"):
        check_trajectories(paths[None])
    np.testing.assert_array_equal(check_trajectories(paths), paths)
    np.testing.assert_array_equal(check_trajectories(frames_first.tolist()), frames_first)


def test_points_with_named_coordinates():
    path = [{"x": 1, "y": 2}, {"y": 4, "x": 3}]
    for given in ([path], [[path]]):
        assert np.array(for_batch(given, 1, size=(8, 8))).tolist() == [[[[1, 2], [3, 4]]]]
