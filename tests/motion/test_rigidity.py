import torch

from cvf.motion import cell_centres, sample
from cvf.motion.rigidity import NearlyRigid

WEIGHT = torch.ones(1, 48, 64)
CENTRES = cell_centres(WEIGHT, 4)
RIPPLE = (CENTRES / 6).sin()


def test_a_long_rigid_move_and_a_small_ripple_pass():
    for displacement in (0.05 * CENTRES - 40, 0.2 * RIPPLE):
        torch.testing.assert_close(NearlyRigid(WEIGHT)(displacement).displacement(), displacement, atol=0.02, rtol=0)


def test_a_large_ripple_folds_nothing_and_can_be_undone():
    deformation = NearlyRigid(WEIGHT)(30 * RIPPLE + 5)
    moved = deformation.displacement()
    assert moved.diff(dim=3).abs().max() / 4 < 1
    sources = deformation.sources(CENTRES)
    assert (sources + sample(moved, sources, 4) - CENTRES)[..., 4:-4, 4:-4].abs().mean() < 0.2


def test_a_layer_ignores_the_motion_around_it():
    weight = torch.zeros(1, 48, 64)
    weight[:, 10:20, 10:20] = 1
    moved = NearlyRigid(weight)((23 * weight - 9).expand(1, 2, -1, -1)).displacement()
    torch.testing.assert_close(moved[..., 8:22, 8:22], torch.full((1, 2, 14, 14), 14.0), atol=0.1, rtol=0)
