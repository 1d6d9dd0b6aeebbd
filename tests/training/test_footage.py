import logging

import numpy as np
import pytest
from helpers import moving_shape

ONE_STEP = ["--resolution", "32", "32", "--max_train_steps", "1", "--validation_share", "0"]
PREDICTOR = ["--config", '{"denoiser": {"widths": [8, 8]}}']
SCRIPTS = {
    "cvf": PREDICTOR,
    "autoencoder": ["--layout", "folder", "--config", '{"autoencoder": {"widths": [2, 2, 2, 2]}}'],
    "trajectory": [
        "--preset",
        "hao-push",
        "--layout",
        "folder",
        "--config",
        '{"network": {"widths": [2, 2, 2, 2, 2]}}',
    ],
}


def videos(folder, lengths):
    folder.mkdir()
    for index, length in enumerate(lengths):
        np.save(folder / f"clip-{index}.npy", moving_shape(length, seed=index))
    return folder


@pytest.mark.parametrize(("script", "length"), [("cvf", 20), ("cvf", 6), ("autoencoder", 20), ("trajectory", 5)])
def test_short_clips_train_without_an_option(train, tmp_path, caplog, script, length):
    data = videos(tmp_path / "videos", [length] * 2)
    run = train(script, tmp_path / "run", *ONE_STEP, *SCRIPTS[script], "--data", data)
    assert (run / "checkpoint-1").exists()
    assert "Skipped" not in caplog.text


def test_the_few_shortest_are_skipped_in_one_message_that_names_the_option(train, tmp_path, caplog):
    data = videos(tmp_path / "videos", [12, 12, 12, 7, 3])
    train("cvf", tmp_path / "run", *ONE_STEP, *PREDICTOR, "--data", data)
    (warning,) = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert "Skipped 2 of 5" in warning
    assert "--rollout_frames" in warning


def test_clips_shorter_than_the_context_need_its_option(train, tmp_path):
    options = [*ONE_STEP, *PREDICTOR, "--data", videos(tmp_path / "videos", [4, 4])]
    with pytest.raises(SystemExit, match="Lower --context_frames"):
        train("cvf", tmp_path / "run", *options)
    assert (train("cvf", tmp_path / "run", *options, "--context_frames", "3") / "checkpoint-1").exists()
