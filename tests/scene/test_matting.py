import cv2
import numpy as np
import pytest

from cvf.scene.matting import cut_out
from cvf.scene.outlines import DraggedObject, sketch_size

ORANGE, BLUE = np.array([230, 120, 30]), np.array([30, 70, 200])


def orange_on_blue(side):
    """A disc with a thin stalk, and its true alpha."""
    fine = cv2.circle(np.zeros((2000, 2000), np.float32), (1000, 1100), 500, 1, -1)
    fine[300:700, 985:1015] = 1
    alpha = cv2.GaussianBlur(cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA), (0, 0), 0.8)
    return (BLUE + alpha[..., None] * (ORANGE - BLUE)).round().astype(np.uint8), alpha


@pytest.mark.parametrize("side", [256, 1500])
def test_a_rough_outline_snaps_to_the_edge_and_keeps_no_background(side):
    photo, true = orange_on_blue(side)
    # As vague as a segmenter's, and a little too large.
    rough = cv2.resize(cv2.resize(true, (128, 128), interpolation=cv2.INTER_AREA), sketch_size(true.shape))
    cutout = cut_out(photo, DraggedObject(5 * (rough - 0.3), [0]))
    alpha, true = cutout.alpha / 255, true[cutout.box.slices]
    edge = (true > 0.1) & (true < 0.9)
    assert np.abs(alpha - true)[edge].mean() < 0.12
    assert alpha[true > 0.98].min() > 0.9 and alpha[true < 0.01].max() < 0.25
    colours = cutout.pixels[alpha > 0.3, :3] / alpha[alpha > 0.3, None]
    assert np.percentile(np.abs(colours - ORANGE), 99.5) < 30
