"""Many tracks, as motion transfer gives them."""

import numpy as np
from footage_helpers import edges
from helpers import follow, texture

from cvf.pipelines.dragging import _against_background
from cvf.scene import DraggedObject

PHOTO = texture(160, 200)
STARTS = np.array([(x, y) for x in (70, 110, 150) for y in (40, 80, 120)], float)
MOVES = np.array([(-25 - 0.25 * y, 0) for _, y in STARTS])  # nearer ground passes faster, so no camera explains it


def test_a_long_move_is_followed_and_brings_in_texture(animator):
    paths = np.stack([STARTS, STARTS + MOVES], 1).tolist()
    out = animator(PHOTO, paths, 12, output_type="uint8")
    frames = out.frames[0]
    assert edges(frames[-1][:, -30:]) > 0.6 * edges(PHOTO)
    np.testing.assert_allclose(follow([PHOTO, *frames], STARTS[4]), STARTS[4] + MOVES[4], atol=2)
    changes = np.abs(np.diff(frames.astype(int), axis=0)).mean((1, 2, 3))
    assert changes.max() < 1.3 * changes.min()  # no jump where paint gives way to texture


def test_a_track_that_moves_with_the_background_holds_no_object():
    starts = np.array([10 + 10j, 150 + 10j, 10 + 120j, 80 + 60j, 90 + 70j, 140 + 100j])
    paths = np.stack([starts, starts + np.array([30, 30, 30, 30, -5, 31])])
    logits = np.ones((4, 4), np.float32)
    kept = _against_background([DraggedObject(logits, [3, 4]), DraggedObject(logits, [5])], paths)
    assert [found.members for found in kept] == [[4]]
