import numpy as np
import pytest
import torch
from helpers import pan

from cvf.motion import camera_flow, cell_centres, chain, fill, optical_flow, sparse_flow_map, splat, upsample


def test_flow_points_from_the_first_frame_to_the_second():
    np.testing.assert_allclose(np.median(optical_flow(*pan(2, speed=3)), (1, 2)), [3, 0], atol=0.05)


def test_chained_flows_follow_the_moving_point():
    positions = cell_centres(torch.empty(16, 16), 4)
    totals = chain((-0.1 * (positions - 32)).expand(3, -1, -1, -1)[None], 4)
    torch.testing.assert_close(totals[:, -1], (0.9**3 - 1) * (positions - 32))


def test_the_camera_is_found_despite_a_moving_object():
    camera = 0.02 * cell_centres(torch.empty(24, 32), 4) + 1
    flow = camera.clone()
    flow[..., 4:14, 6:18] = -5
    torch.testing.assert_close(camera_flow(flow), camera, atol=0.02, rtol=0)


def test_a_near_object_covers_the_background_and_leaves_a_hole():
    thing = torch.zeros(1, 1, 16, 32)
    thing[..., 4:12, 4:12] = 1
    moved = splat(thing, torch.cat([28 * thing, 0 * thing], 1), 8 * thing, 2)
    assert moved.values[..., 5:11, 18:25].min() > 0.99
    assert moved.coverage[..., 4:12, 4:12].max() == 0
    assert moved.coverage[..., 14:, :].min() == 1


def test_holes_are_filled_from_the_preferred_side():
    values, coverage = torch.ones(1, 1, 16, 16), torch.ones(1, 1, 16, 16)
    values[..., 6:], coverage[..., 6:10] = 0, 0
    filled = fill(values, coverage, values + 1e-4)
    assert filled[..., :10].min() > 0.99
    assert filled[..., 10:].max() == 0


def test_both_ways_to_upsample_agree():
    field = torch.randn(2, 3, 5, 7)
    torch.testing.assert_close(upsample(field.clone().requires_grad_(), (20, 23)), upsample(field, (20, 23)))


def test_the_sparse_map_is_the_papers():
    starts, moves = torch.tensor([[[2.5, 1.5], [7.5, 0.5], [4.5, 4.5]]]), torch.tensor([[[3.0, 2], [5, 0], [1, 1]]])
    sparse = sparse_flow_map(starts, moves, torch.tensor([[True, True, False]]), (6, 8))[0]
    assert sparse[:3, 3, 5].tolist() == [-3, -2, 1]
    assert sparse[3:, 1, 2].tolist() == [3, 2, 1]
    assert (sparse[2].sum(), sparse[5].sum()) == pytest.approx((1, 2))  # one track leaves the frame
