import pytest
import torch

from cvf.presets import PRESETS
from cvf.training.optimisers import learning_rate
from cvf.training.parts import new_part


def millions(preset, part, **config):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in new_part(PRESETS[preset], part, **config).parameters()) / 1e6


@pytest.mark.parametrize(("preset", "latent"), [("paper-bair-1", 64), ("paper-ucf101", 1024)])
def test_the_transformer_has_the_papers_size(preset, latent):
    assert 38 < millions(preset, "denoiser", latent_size=latent) < 42


def test_haos_network_has_the_size_of_their_released_one():
    assert millions("hao-kitti", "network") == pytest.approx(32.4, abs=0.1)


def test_the_papers_rate_warms_up_and_decays():
    rates = [learning_rate(PRESETS["paper-kth"].recipe, step) for step in (4_999, 10_000, 255_000, 499_999)]
    assert rates == pytest.approx([2.5e-5, 5e-5, 2.5e-5, 0], abs=1e-10)
