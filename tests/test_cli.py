import json
import sys

import numpy as np
import pytest
from helpers import as_bytes, decode, encode, follow, pan, python
from PIL import Image

from cvf.cli import main
from cvf.media import read_clip
from cvf.trajectories import parse_drag


def run(command):
    main(command.split())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "clip.mp4", pan(8), rate=12)
    Image.fromarray(pan(1)[0]).save("photo.png")
    (tmp_path / "in.json").write_text("[[[5, 5]]]")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")


def test_predict_writes_what_python_returns(predictor):
    run("predict clip.mp4 -o frames --frames 3")
    np.testing.assert_allclose(read_clip("frames").frames, as_bytes(predictor("clip.mp4", 3).frames[0]), atol=1)


def test_predict_can_hedge(predictor):
    run("predict clip.mp4 -o frames --frames 3 --hedge")
    hedged = predictor("clip.mp4", 3, hedge=True, output_type="uint8").frames[0]
    np.testing.assert_allclose(read_clip("frames").frames, hedged, atol=1)


def test_predict_with_context_slow_motion_and_a_drag():
    main(
        [
            "predict",
            "clip.mp4",
            "-o",
            "out.mp4",
            "--frames",
            "3",
            "--slow-motion",
            "2",
            "--include-context",
            "--drag",
            "50,50:50,60",
            "--steps",
            "5",
        ]
    )
    frames, rate = decode("out.mp4")
    assert (frames.shape, rate) == ((11, 96, 128, 3), 12)
    np.testing.assert_allclose(follow(frames[4:], (50, 50)), (50, 60), atol=1.5)


def test_a_smaller_result():
    run("predict clip.mp4 -o out.webp --frames 3 --size 64 --quality low")
    assert read_clip("out.webp").frames.shape == (3, 48, 64, 3)


def test_motion_transfer_can_be_saved_and_replayed(tmp_path):
    run("animate photo.png --motion-from clip.mp4 --frames 7 -o first --save-trajectories paths.json")
    run("animate photo.png --trajectories paths.json --frames 7 -o second")
    frames = read_clip("first").frames
    np.testing.assert_array_equal(frames, read_clip("second").frames)
    start = json.loads((tmp_path / "paths.json").read_text())["trajectories"][0][0]
    np.testing.assert_allclose(follow([pan(1)[0], *frames], start) - start, (14, 0), atol=1.5)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict missing.mp4 -o out.mp4", "does not exist"),
        ("predict empty.mp4 -o out.mp4", "is empty"),
        ("predict text.mp4 -o out.mp4", "not a video"),
        ("predict clip.mp4 -o ./clip.mp4", "replace the input"),
        ("predict clip.mp4 -o out.avi", ".webm"),
        ("predict clip.mp4 -o out.mp4 --frames 0", "--frames"),
        ("predict clip.mp4 -o out.mp4 --steps many", "--steps"),
        ("predict clip.mp4 -o out.mp4 --fps nan", "--fps"),
        ("predict clip.mp4 -o out.mp4 --device abacus", "--device"),
        ("predict clip.mp4 -o out.mp4 --model cvf-drag-small", "not a VideoPredictionPipeline"),
        ("animate photo.png -o out.mp4", "--drag"),
        ("animate photo.png -o out.mp4 --drag 500,5:1,1", "outside"),
        ("animate photo.png -o out.mp4 --drag 5,5:nan,1", "not finite"),
        ("animate photo.png -o clip.mp4 --motion-from clip.mp4", "replace the input"),
        ("animate photo.png -o out.mp4 --trajectories in.json --save-trajectories ./in.json", "replace the input"),
        ("animate photo.png -o out.mp4 --drag 5,5 --save-trajectories photo.png", ".json"),
        ("extend clip.mp4 -o clip.mp4", "replace the input"),
        ("extend clip.mp4 -o out.mp4 --seconds 1 --frames 2", "not allowed"),
        ("interpolate photo.png -o out.mp4", "two frames"),
        ("interpolate clip.mp4 text.mp4 -o out.mp4", "give a folder"),
        ("interpolate clip.mp4 text.mp4 -o .", "replace the input"),
        ("evaluate --data missing", "does not exist"),
        ("push missing user/name", "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(fails, tmp_path, command, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in fails(*command.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_extra_is_named(fails, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert 'pip install ".[demo]"' in fails("demo")


def test_help_does_not_import_the_heavy_libraries():
    imports = python("-X", "importtime", "-m", "cvf", "--help").stderr
    assert "argparse" in imports
    assert "torch" not in imports
    assert "numpy" not in imports


def test_extend_and_interpolate():
    run("extend clip.mp4 -o longer.mov --seconds 0.25")
    run("interpolate longer.mov -o smooth.mp4 --fps 36")
    frames, rate = decode("smooth.mp4")
    assert (len(frames), rate) == (33, 36)


@pytest.mark.parametrize("command", ["predict --frames 2", "extend --frames 2", "interpolate"])
def test_a_bad_video_is_named_and_the_rest_carry_on(tmp_path, capsys, command):
    encode(tmp_path / "wide.mp4", pan(3, 48, 160))
    with pytest.raises(SystemExit, match="2 of 4 inputs failed"):
        run(f"{command} . -o results -q")
    assert [line.split()[2] for line in capsys.readouterr().err.splitlines()] == ["empty.mp4:", "text.mp4:"]
    sizes = {path.name: decode(path)[0].shape[1:3] for path in (tmp_path / "results").iterdir()}
    assert sizes == {"clip.mp4": (96, 128), "wide.mp4": (48, 160)}


def test_a_folder_of_photos_is_animated_with_one_model(tmp_path, monkeypatch, animator):
    loads = []
    monkeypatch.setattr("cvf.pipelines.defaults.load_animator", lambda *arguments: loads.append(1) or animator)
    (tmp_path / "photos").mkdir()
    sizes = {"1.jpg": (48, 64), "1.png": (96, 64), "2.png": (64, 64)}
    for name, size in sizes.items():
        Image.fromarray(pan(1, *size)[0]).save(f"photos/{name}")
    run("animate photos -o out --format gif --frames 2 --drag 90,90:80,90 --drawn-on 100x100")
    made = {path.name: read_clip(path).frames.shape[1:3] for path in (tmp_path / "out").iterdir()}
    assert made == {"1.jpg.gif": (48, 64), "1.png.gif": (96, 64), "2.gif": (64, 64)}
    assert len(loads) == 1


@pytest.mark.parametrize("drags", [["40,40:60,40"], ["100,80", "40,40:60,40", "45,50:65,50"]])
def test_animate_takes_masks_a_camera_and_timing(animator, drags):
    mask = np.zeros((96, 128), bool)
    mask[30:60, 30:55] = True
    Image.fromarray(mask).save("mask.png")
    options = "--mask mask.png --pan -8,4 --zoom 1.1 --roll -3 --ease --loop --frames 4 --model cvf-drag-small"
    run(f"animate photo.png -o frames {options} " + " ".join(f"--drag {drag}" for drag in drags))
    paths = [parse_drag(drag) for drag in drags]
    expected = animator(
        "photo.png",
        paths,
        4,
        masks=[mask if len(path) > 1 else None for path in paths],
        camera={"pan": (-8, 4), "zoom": 1.1, "roll": -3},
        ease=True,
        loop=True,
        output_type="uint8",
    )
    np.testing.assert_array_equal(read_clip("frames").frames, expected.frames[0])


def test_without_a_network_the_commands_say_so_and_use_the_small_model(tmp_path):
    script = """from cvf.cli import main
main("animate photo.png --drag 40,40:60,40 -o a.mp4 --frames 2 -q".split())
main("predict clip.mp4 --drag 40,40:60,40 -o b.mp4 --frames 2 -q".split())"""
    lines = python("-c", script, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "hub")).stderr.splitlines()
    assert len(lines) == 2 and all("cvf-drag-small is used" in line for line in lines)
    assert len(decode("a.mp4")[0]) == len(decode("b.mp4")[0]) == 2
