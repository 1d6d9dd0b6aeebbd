import cv2
import numpy as np
import pytest
from footage_helpers import gliding, graphic, panning

from cvf.motion.masks import grown
from cvf.motion.overlays import Sketch, find_overlay, picture_box


def overlay(video, velocity):
    matrices = np.array([np.c_[np.eye(2), np.multiply(velocity, -age)] for age in range(1, len(video))])
    return find_overlay([*map(Sketch, video)], matrices, picture_box(video))


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("kind", ["caption", "logo", "score board"])
def test_an_overlay_is_found_and_little_else(kind, count):
    video, (picture, mask) = (panning(range(count), (3, 1)) * 0.7).astype(np.uint8), graphic(kind)
    video[:, mask] = picture[mask]
    found = overlay(video, (3, 1))
    assert found[mask].mean() > 0.97
    assert found[~grown(mask, 4)].mean() < 0.01


@pytest.mark.parametrize("scale", [1, 3])
def test_a_clocks_changing_digit_belongs_to_it(scale):
    size = (144 * scale, 192 * scale)
    video = (panning(range(5), (3 * scale, 0), size) * 0.7).astype(np.uint8)
    for time, frame in enumerate(video):
        text, place = np.zeros(size, np.uint8), (20 * scale, 40 * scale)
        cv2.putText(text, f"12:0{time} to 14", place, cv2.FONT_HERSHEY_DUPLEX, 0.6 * scale, 255, scale)
        frame[mask := text > 127] = 255
    found = overlay(video, (3 * scale, 0))
    assert found[mask].mean() > 0.98
    assert found[~grown(mask, 4 * scale)].mean() < 0.01


@pytest.mark.parametrize("pan", [(0, 0), (2, 0)])
def test_plain_footage_has_nothing_fixed(pan):
    assert overlay(gliding(range(4), pan=pan)[0], pan) is None


def test_a_bar_takes_its_half_dark_line_along():
    video = np.pad(panning(range(3)), ((0, 0), (0, 0), (20, 0), (0, 0)))
    video[:, :, 20] //= 2
    assert picture_box(video) == (slice(0, 144), slice(21, 212))


def test_a_dark_sky_is_no_bar():
    video = (panning(range(3)) * np.linspace(0, 1, 144)[:, None, None]).astype(np.uint8)
    assert picture_box(video) == (slice(0, 144), slice(0, 192))
