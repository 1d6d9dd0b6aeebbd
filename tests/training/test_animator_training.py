import numpy as np
import pytest
import torch
from helpers import moving_shape, texture
from PIL import Image

from cvf import CVFPipeline
from cvf.data import outlines
from cvf.media import to_tensor
from cvf.models.interfaces import Tracks

TINY = ["--resolution", "64", "64", "--config", '{"network": {"widths": [16, 16, 16], "painter_width": 4}}']


def disc_flow_error(network):
    """The mean error in pixels when one point of a disc on a still background is moved by 8."""
    errors = []
    for seed in range(100, 106):
        photo = moving_shape(2, 64, seed)[1]
        tracks = Tracks(torch.tensor([[[36.0, 30]]]), torch.tensor([[[[8.0, 0]]]]), torch.ones(1, 1) > 0)
        with torch.no_grad():
            flow = network.displacement(network.prepare(to_tensor(photo[None]), tracks), tracks.moves)
        errors.append(np.abs(flow[0, 0, 0].numpy() - 8 * (photo[::2, ::2].mean(2) > 125)).mean())
    return np.mean(errors)


def test_the_animator_learns_what_moves_with_a_point(train, tmp_path):
    options = [*TINY, "--learning_rate", "6e-3", "--validation_share", "0"]
    before, after = (
        disc_flow_error(
            CVFPipeline.from_pretrained(
                train("trajectory", tmp_path / str(n), *options, "--max_train_steps", n)
            ).network
        )
        for n in (1, 80)
    )
    assert after < 0.7 * before


def test_the_outliner_learns_its_labels_and_leaves_the_rest_alone(train, tmp_path, monkeypatch):
    left_half = np.tile(np.arange(320) < 160, (320, 1))
    label = lambda self, photo, rng: outlines.OutlinedPhoto(photo, left_half[None], np.ones(1, bool))  # noqa: E731
    monkeypatch.setattr(outlines._Teacher, "__call__", label)
    (tmp_path / "photos").mkdir()
    for seed in range(3):
        photo = np.where(left_half[..., None], texture(320, 320, seed) // 2 + 120, texture(320, 320, seed) // 3)
        Image.fromarray(photo).save(tmp_path / f"photos/{seed}.png")
    first = train("trajectory", tmp_path / "first", *TINY, "--max_train_steps", "1")
    options = ["--preset", "drag-outlines", "--data", tmp_path / "photos", "--resolution", "64", "64"]
    with pytest.raises(SystemExit, match="--pretrained"):
        train("trajectory", tmp_path / "refused", *options)
    options += ["--pretrained", first, "--learning_rate", "6e-3", "--max_train_steps", "40"]
    old, new = (
        CVFPipeline.from_pretrained(run).network for run in (first, train("trajectory", tmp_path / "second", *options))
    )

    with torch.no_grad():
        before, after = ((network.outline(photo, np.array([60.0, 90])) > 0) != left_half for network in (old, new))
    assert after.mean() < 0.5 * before.mean()
    torch.testing.assert_close(new.grouping.state_dict(), old.grouping.state_dict(), rtol=0, atol=0)
