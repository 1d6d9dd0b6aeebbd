import numpy as np
import pytest
from helpers import numbered, numbers
from PIL import Image

from cvf.media import read_batch, read_clip


def save(folder, names):
    for name, frame in zip(names, numbered(len(names))):
        Image.fromarray(frame).save(folder / f"{name}.png")
    return [folder / f"{name}.png" for name in names]


@pytest.mark.parametrize(
    "names",
    [
        "t_0.0 t_0.25 t_0.5 t_0.75 t_1.0",
        "t0 t0.05 t0.1 t0.125 t1 t10",
        "t_0,25 t_0,5 t_1",
        "t=-1.5 t=-0.25 t=0 t=2",
        "t_0.0 t_5e-05 t_0.0001 t_0.00015",
        "1305031102.9 1305031102.975304 1305031103.008 1305031103.04 1305031103.175304",
        "shot1.8 shot1.9 shot1.10 shot1.11 shot2.1",
        "frame-8 frame-9 frame-10",
        "frame.0009 frame.0010 frame.0100",
        "2024-1-9_9.59.9 2024-1-9_9.59.10 2024-1-9_10.0.0 2024-1-10_0.0.0",
        "at_12.59.59AM at_9.00.00AM at_11.59.59AM at_12.00.00PM at_1.00.00PM",
        "9_walk 10_walk 11_run 12_a3f",
        "a b c",
    ],
)
def test_frames_are_in_the_order_of_their_numbers(tmp_path, names):
    paths = save(tmp_path, names.split())
    assert numbers(read_clip(tmp_path).frames) == list(range(len(paths)))


@pytest.mark.parametrize("stray", ["preview2", "0001 copy", "0001 (1)", "Copy of 0001"])
def test_a_numbered_stray_is_left_out(tmp_path, stray):
    save(tmp_path, ["0001", "0002", "0003", stray])
    assert numbers(read_clip(tmp_path).frames) == [0, 1, 2]


@pytest.mark.parametrize("names", ["left1 left2 right1 right2", "1 2 1_mask 2_mask", "t1_cam1 t1_cam2 t2_cam1 t2_cam2"])
def test_two_runs_in_one_folder_are_not_mixed(tmp_path, names):
    save(tmp_path, names.split())
    with pytest.raises(ValueError, match="several runs"):
        read_clip(tmp_path)


def test_a_list_of_frame_paths_is_one_video(tmp_path):
    paths = save(tmp_path, range(12))
    assert numbers(read_clip(paths, 5).frames) == [7, 8, 9, 10, 11]
    assert numbers(read_clip([*map(str, paths[::-1])], 2).frames) == [1, 0]
    assert len(read_batch(paths, 1, stills=True)) == len(read_batch([[path] for path in paths], 5)) == 12
    with pytest.raises(ValueError, match=r"10\.png before 2\.png"):
        read_clip(sorted(paths), 5)


def test_a_list_of_arrays_on_disk_is_one_video(tmp_path):
    for index, frame in enumerate(numbered(3)):
        np.save(tmp_path / f"{index}.npy", frame)
    assert numbers(read_clip(sorted(tmp_path.iterdir())).frames) == [0, 1, 2]


@pytest.mark.parametrize("suffix", [".gif", ".tif"])
def test_animations_are_not_frames(tmp_path, suffix):
    first, *rest = map(Image.fromarray, numbered(3))
    paths = [tmp_path / f"{index}{suffix}" for index in range(2)]
    for path in paths:
        first.save(path, save_all=True, append_images=rest)
    with Image.open(paths[0]) as one, Image.open(paths[1]) as other:
        for batch in (paths, [one, other]):
            assert [numbers(clip.frames) for clip in read_batch(batch, 5)] == [[0, 1, 2]] * 2
    with pytest.raises(ValueError, match="video of its own"):
        read_clip(tmp_path)
