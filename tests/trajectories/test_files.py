import json

import numpy as np
import pytest
from helpers import pan

from cvf import load_trajectories, save_trajectories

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


PATH = [(10.0, 20.0), (12.5, 21.0), (15.0, 22.0)]
OTHER = [(50.0, 40.0), (50.0, 39.0), (50.0, 38.0)]
TRACKS = np.array([PATH, OTHER], np.float32)


def load(tmp_path, name, text, encoding="utf-8", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_trajectories(tmp_path / name, **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"x": 10, "y": 20}, {"y": 21, "x": 12.5}, {"x": 15, "y": 22}]'),
        (
            "a.json",
            '[{"x": 10, "y": 20, "frame": 0}, {"x": 12.5, "y": 21, "frame": 1}, {"x": 15, "y": 22, "frame": 2}]',
        ),
        ("a.txt", "[[[10, 20], [12.5, 21], [15, 22]]]"),
        ("a.txt", "10,20\n12.5,21\n15,22"),
        ("a.txt", "# départ\n(10, 20)\r\r\n(12.5, 21)\r\r\n(15, 22)\r\r\n\r\n"),
        ("a.txt", "1.0e+01 2.0e+01\n1.25e+01 2.1e+01\n1.5e+01  2.2e+01\n"),
        ("a.txt", "# y x\n20 10\n21 12.5\n22 15\n"),
        ("a.csv", "x,y,remark\n10,20,start\n\n12.5,21,\n15,22,\n"),
        ("a.tsv", "y\tx\n20\t10\n21\t12.5\n22\t15\n"),
        ("a.CSV", "Tracé;\r\n;\r\nX (px);Y (px)\r\n10;20\r\n12,5;21\r\n15;22\r\n;\r\n"),
        ("a.csv", ',"x","y",visible\n0,"10","20",True\n1,12.5,21,True\n2,15,22,False\n'),
    ],
)
def test_one_path_from_other_tools(tmp_path, name, text, encoding):
    assert load(tmp_path, name, text, encoding) == [PATH]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps([[{"x": x, "y": y} for x, y in path] for path in (PATH, OTHER)])),
        ("a.csv", "Track ID,x,y\na,10,20\na,12.5,21\na,15,22\n\nb,50,40\nb,50,39\nb,50,38\n"),
        ("a.csv", "frame,id,x,y\n2,7,15,22\n2,3,50,38\n0,7,10,20\n0,3,50,40\n1,3,50,39\n"),
    ],
)
def test_several_paths_from_other_tools(tmp_path, name, text):
    assert load(tmp_path, name, text) == [PATH, OTHER]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,10,20\n1,12,21\n", "line 1 .*header"),
        ("10,5,20,5\n", "line 1 .*header"),
        ("10,20\n12,21\n\n50,40\n50,39\n", "before line 4"),
        ("x,y\n10,20\n12,\n", "line 3 has '' for y"),
        ('x,y\n"1,200",20\n', "line 2 has '1,200'"),
        ("limb,x,y\n1,10,20\n1,12,21\n2,50,40\n", "'limb'"),
        ("frame,x,y\n0,10,20\n0,50,40\n", "two points for one frame"),
        ("id,x,y\n0,10,20\n1,12,21\n", "id of its own"),
        ("10,20\n\n50,40\n50,39\n", "before line 3"),
        ("10,20\n12,(21)\n", "line 2"),
        ("10\t20\n1,200\t21\n", "line 2"),
        ("10,20\n#DIV/0!,21\n", "line 2"),
        ("track,x,y\na,10,20\nTotal,10,20\n", "line 3 is a total"),
        ("x,y,x,y\n10,20,50,40\n", "several x columns"),
        ("0.1,0.5\n0.3,0.5\n", "shares of the image"),
        ("PK\3\4\0\0\0\0", "not JSON, CSV"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, "a.csv", text)


@pytest.mark.parametrize("array", [TRACKS, TRACKS[None], TRACKS.swapaxes(0, 1), TRACKS.swapaxes(0, 1)[None]])
def test_a_trackers_arrays(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", visibility=np.ones(array.shape[:-1], bool), tracks=array)
    assert load_trajectories(tmp_path / "a.npy") == load_trajectories(tmp_path / "a.npz") == [PATH, OTHER]


@pytest.mark.parametrize(
    ("array", "cause"), [(TRACKS[:, ::2], "which axis"), (np.ones((1, 3, 4), bool), "not a tracker")]
)
def test_unclear_arrays_name_the_cause(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=cause):
        load_trajectories(tmp_path / "a.npy")


def test_a_file_from_another_canvas_is_scaled(tmp_path, caplog):
    assert load(tmp_path, "a.txt", "127.5,63.5", size=(512, 128), drawn_on=(256, 256)) == [[(255.5, 31.5)]]
    assert not caplog.messages
    assert load(tmp_path, "a.txt", "127.5,63.5", size=(512, 128)) == [[(127.5, 63.5)]]
    assert "--drawn-on" in caplog.text


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    save_trajectories(PATHS, "~/a.json", image=pan(1, 48, 64)[0])
    assert json.loads((tmp_path / "home/a.json").read_text()) == json.loads(VERSION_1)
