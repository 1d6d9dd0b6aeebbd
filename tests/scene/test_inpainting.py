import cv2
import numpy as np
import pytest
from helpers import psnr, texture
from hypothesis import given
from hypothesis import strategies as st

from cvf.scene.inpainting import inpaint


def filled(photo, radius):
    """`photo` with a red disc in its middle, which is then filled; and that disc."""
    height, width = photo.shape[:2]
    gap = cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height // 2), radius, 255, -1)
    result = photo.copy()
    result[gap > 0] = (255, 0, 0)
    inpaint(result, gap)
    np.testing.assert_array_equal(result[gap == 0], photo[gap == 0])
    return result, gap > 0


def test_stripes_continue_through_the_gap():
    stripes = (
        np.repeat(np.where(np.arange(160) // 8 % 2, 200, 60).astype(np.uint8), 3).reshape(1, 160, 3).repeat(120, 0)
    )
    assert psnr(filled(stripes, 20)[0], stripes) > 30


def test_a_horizon_stays_level():
    scene = texture(120, 160) // 8 + np.where(np.arange(120) < 60, 190, 40).astype(np.uint8)[:, None, None]
    result = filled(scene, 30)[0]
    assert result[:55].min() > 170 and result[65:].max() < 100


@pytest.mark.parametrize("size", [(150, 200), (1500, 2000)])
def test_the_fill_has_the_grain_of_its_surroundings_at_any_size(size):
    grain = np.random.default_rng(0).normal(120, 15, (*size, 3)).clip(0, 255).astype(np.uint8)
    result, gap = filled(grain, size[0] // 4)
    detail = np.abs(cv2.Laplacian(result, cv2.CV_16S))
    assert detail[gap].mean() / detail[~gap].mean() == pytest.approx(1, abs=0.2)


def test_a_neighbour_is_not_copied_in():
    lawn = texture(120, 160) // 4 + np.uint8([20, 100, 20])
    lawn[40:80, 115:140] = (40, 40, 250)
    result, gap = filled(lawn, 25)
    assert result[gap][:, 2].max() < 110


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 60))
def test_any_gap_in_a_flat_picture_is_filled_flat(height, width, radius):
    result, gap = filled(np.full((height, width, 3), 90, np.uint8), radius)
    assert gap.all() or np.abs(result.astype(int) - 90).max() <= 2
