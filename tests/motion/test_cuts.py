from itertools import pairwise

import cv2
import numpy as np
import pytest
from helpers import pan, texture

from cvf.motion import is_cut

LOOKS = {
    "plain": lambda frame: frame,
    "dark": lambda frame: frame // 6,
    "between bars": lambda frame: np.pad(frame, ((0, 0), (120, 120), (0, 0))),
}


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_a_cut_is_not_a_fast_pan_or_a_fade(look):
    first, second = map(look, pan(2, speed=8))
    assert all(is_cut(first, look(texture(96, 128, seed))) for seed in range(1, 6))
    assert not is_cut(first, second)
    assert not is_cut(first, first // 2)


def test_sparse_things_that_go_their_own_ways_make_no_cut():
    rng = np.random.default_rng(0)
    for _ in range(30):
        starts, angles = rng.uniform(12, 36, (3, 2)), rng.uniform(0, 2 * np.pi, 3)
        frames = np.zeros((4, 64, 64, 3), np.uint8)
        for time, frame in enumerate(frames):
            for digit, start, angle in zip("380", starts, angles):
                x, y = (start + 3.6 * time * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist()
                cv2.putText(frame, digit, (x, y + 14), cv2.FONT_HERSHEY_DUPLEX, 0.9, (255, 255, 255), 2)
        assert not any(is_cut(a, b) for a, b in pairwise(frames))


def test_noise_in_the_dark_makes_no_cut():
    assert not is_cut(*np.random.default_rng(0).integers(12, size=(2, 96, 128, 3), dtype=np.uint8))
