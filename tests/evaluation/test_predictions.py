import json

import numpy as np
import pytest
from helpers import moving_shape

from cvf import evaluate
from cvf.cli import main
from cvf.media import write_video

VIDEOS = np.stack([moving_shape(12, 32, seed) for seed in range(3)])
FUTURES = VIDEOS[:, 6:]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    for name, video in zip(("a", "b", "c"), VIDEOS):
        np.save(tmp_path / f"data/{name}.npy", video)
    return tmp_path / "data"


def run(tmp_path, *arguments):
    main(["evaluate", "-o", str(tmp_path / "report"), *map(str, arguments)])
    return json.loads((tmp_path / "report/results.json").read_text())


def test_saved_predictions_alone_are_the_model(data, tmp_path):
    np.save(tmp_path / "saved.npy", FUTURES)
    result = run(tmp_path, "--predictions", tmp_path / "saved.npy", "--data", data, "--clips", "2")
    assert (result["protocol"]["context"], result["protocol"]["horizon"]) == (6, 6)
    assert result["scores"]["model"]["mse"]["by_clip"] == [0, 0]


def test_a_folder_is_paired_by_name_and_shown_beside_a_model(data, tmp_path):
    np.save(data / "a0.npy", VIDEOS[0, :3])  # skipped, which must not shift the pairs
    for name, future in zip(("0", "a", "a0", "b", "c"), FUTURES[[1, 0, 2, 1, 2]]):
        write_video(future, tmp_path / "$theirs^$" / name)
    scores = run(tmp_path, "--model", "cvf-predict-small", "--predictions", tmp_path / "$theirs^$", "--data", data)[
        "scores"
    ]
    assert list(scores) == ["model", "$theirs^$", "copy", "damped flow"]
    assert scores["$theirs^$"]["mse"]["mean"] == 0 < scores["model"]["mse"]["mean"]


@pytest.mark.parametrize(
    "saved", [FUTURES, list(FUTURES / 255), FUTURES.swapaxes(0, 1)], ids=["array", "list", "time first"]
)
def test_predictions_in_memory(saved):
    assert evaluate(None, VIDEOS, predictions=saved).scores["model"]["mse"]["mean"] == 0


def test_an_unclamped_networks_frames_are_clamped():
    videos = np.where(VIDEOS > 128, 255, 0).astype(np.uint8)
    assert evaluate(videos[:, 6:] / 255 * 1.02 - 0.01, videos).scores["model"]["mse"]["mean"] == 0


@pytest.mark.parametrize(
    ("saved", "options", "cause"),
    [
        (FUTURES[:2], {}, "2 predictions for 3 videos"),
        (FUTURES[:, :2], {}, "pass --context"),
        (FUTURES, {"context": 6, "horizon": 5}, "has 6 frames, and the horizon is 5"),
        (FUTURES[:, :, ::2, ::2], {}, "--size 16 16"),
        (FUTURES / 127.5 - 1, {}, "must lie in 0-1"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(saved, options, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(None, VIDEOS, predictions=saved, **options)


def test_a_missing_prediction_is_named(data, tmp_path):
    for name, future in zip(("a", "b", "d"), FUTURES):
        write_video(future, tmp_path / "theirs" / name)
    with pytest.raises(ValueError, match=r"no prediction named like c\.npy"):
        evaluate(None, data, predictions=tmp_path / "theirs")
