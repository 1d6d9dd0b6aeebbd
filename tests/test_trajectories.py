import json

import numpy as np
import pytest
from helpers import moving_shape, pan

from cvf import extract_trajectories, load_trajectories, save_trajectories
from cvf.trajectories import check_trajectories, parse_drag, positions

PATHS = [[(10.0, 20.0), (30.5, 25.0)], [(5.0, 5.0)]]
VERSION_1 = '{"version": 1, "size": [64, 48], "trajectories": [[[10, 20], [30.5, 25]], [[5, 5]]]}'


def test_files_round_trip_and_follow_the_images_size(tmp_path):
    save_trajectories(PATHS, tmp_path / "a.json", size=(64, 48))
    assert json.loads((tmp_path / "a.json").read_text()) == json.loads(VERSION_1)
    assert load_trajectories(tmp_path / "a.json") == PATHS
    assert load_trajectories(tmp_path / "a.json", size=(192, 48))[1] == [(16, 5)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [VERSION_1, VERSION_1.replace(" ", "\r\n\t"), "[[[1e1, 20.0], [30.5, 25]], [[5, 5]]]"])
def test_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    assert load_trajectories(tmp_path / "a.json") == PATHS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1.replace(": 1", ": 2"), "version 2"),
        (VERSION_1[:-9], "line 1"),
        (VERSION_1.replace("size", "Size"), "Size"),
        (VERSION_1.replace("[64, 48]", "[0, 48]"), "size must"),
        ("[[[1, NaN]]]", "not finite"),
        ("[[1, 2], [3, 4]]", "trajectory 0"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_trajectories(tmp_path / "a.json")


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
        check_trajectories([PATHS[0], bad], (64, 48))


def test_points_are_evenly_spaced_in_time():
    paths = positions(check_trajectories([[(0, 0), (4, 0), (4, 40)], [(7, 7)]]), 4)
    assert paths[:, 0].tolist() == [[0, 0], [2, 0], [4, 0], [4, 20], [4, 40]]
    assert (paths[:, 1] == 7).all()


def test_extracted_tracks_follow_the_motion():
    tracks = np.array(extract_trajectories(pan(9, speed=2), 7))
    assert tracks.shape == (7, 9, 2)
    np.testing.assert_allclose(tracks[:, -1] - tracks[:, 0], [[16, 0]] * 7, atol=0.7)


def test_only_what_moves_is_extracted():
    video = moving_shape(9, size=128)
    assert all(video[0, round(y), round(x)].mean() > 60 for (x, y), *_ in extract_trajectories(video))
    assert extract_trajectories(video[[0, 0, 0]]) == []
