import pytest
import torch

from cvf.models.sliding_layers import find_layers, slide


def patch(seed, left, top):
    picture = torch.zeros(1, 32, 40)
    picture[:, top : top + 9, left : left + 9] = torch.rand(9, 9, generator=torch.Generator().manual_seed(seed))
    return picture


def test_sliding_moves_by_x_and_y_and_splits_fractions():
    picture = patch(0, 10, 10)
    torch.testing.assert_close(slide(picture, torch.tensor([3.0, -2.0])), picture.roll((-2, 3), (1, 2)))
    torch.testing.assert_close(slide(picture, torch.tensor([0.25, 0])), torch.lerp(picture, picture.roll(1, 2), 0.25))


def test_two_things_that_end_on_each_other_are_told_apart():
    ago = torch.arange(7.0, -1, -1)[:, None]
    paths = [ago * torch.tensor([-1.5, 0.5]), (ago - 3).abs().sub(3) * torch.tensor([2.0, -2.0])]  # one turns round
    clip = torch.maximum(slide(patch(1, 15, 11), paths[0]), slide(patch(2, 17, 12), paths[1]))
    found = find_layers(clip[None], 2, max_step=3).paths[0]
    for path in paths:
        assert (found - path).abs().amax((1, 2)).min() < 0.5


@pytest.mark.parametrize("level", [0.0, 0.7])
def test_an_empty_clip_stands_still(level):
    layers = find_layers(torch.full((1, 4, 2, 16, 16), level), 3, max_step=3)
    assert layers.paths.abs().max() < 0.01
    assert layers.templates.abs().max() < 1e-5
