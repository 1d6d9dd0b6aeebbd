import cv2
import numpy as np
import pytest
import torch
from helpers import texture

from cvf.render import render
from cvf.scene import DraggedObject, LayeredPhoto
from cvf.scene.shadows import find_shadow

SIZE = (192, 256)
GROUND = texture(*SIZE) // 16 + np.uint8([170, 150, 120])
MASK = cv2.circle(np.zeros(SIZE, np.uint8), (70, 90), 30, 1, -1) > 0


def photo_with_shadow(down):
    darkness = 0.6 * cv2.GaussianBlur(np.roll(MASK, down, 0).astype(np.float32), (0, 0), 1.5)
    return np.where(MASK[..., None], (30, 60, 220), GROUND * (1 - darkness[..., None])).astype(np.uint8)


def test_a_shadow_goes_with_its_object_and_leaves_plain_ground():
    photo, found = photo_with_shadow(5), DraggedObject(np.where(MASK, 12, -12).astype(np.float32), [0])
    scene = LayeredPhoto(photo, [found], np.array([[70 + 90j], [190 + 90j]]), None, torch.device("cpu"))
    frame = render([scene.background_layer(1, None), *scene.object_layers(1)], SIZE)[0].movedim(0, 2).numpy()
    assert photo[122, 70, 0] < 100
    assert frame[110:135, 50:90, 0].min() > 155
    assert frame[122, 190, 0] < 110
    assert (scene.outlines()[0] ^ MASK).sum() < 0.02 * MASK.sum()


@pytest.mark.parametrize("down", [0, -5])
def test_nothing_is_found_without_a_shadow_below(down):
    shadow = find_shadow(photo_with_shadow(down) if down else np.where(MASK[..., None], 0, GROUND), MASK)
    darkness = np.zeros(SIZE)
    if shadow:
        darkness[shadow.box.slices] = shadow.darkness
    assert (darkness * ~MASK)[:, 60:80].max() < 10


def test_a_dark_band_that_goes_on_behind_the_object_is_scenery():
    photo = GROUND.copy()
    photo[95:] //= 3
    assert find_shadow(np.where(MASK[..., None], 255, photo), MASK) is None
