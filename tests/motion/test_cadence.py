import numpy as np
import pytest
from helpers import decode, encode, pan

from cvf.motion import CADENCE_FRAMES, find_cadence, repeated_frames

VIDEO = pan(20)


@pytest.mark.parametrize("pace", [1, 24 / 30, 25 / 30, 30 / 60, 20 / 60])
@pytest.mark.parametrize("phase", range(5))
def test_the_pace_of_converted_footage(pace, phase):
    shown = ((np.arange(CADENCE_FRAMES) + phase) * pace + 1e-6).astype(int)
    cadence = find_cadence(VIDEO[shown])
    assert cadence.pace == pytest.approx(pace)
    assert shown[cadence.distinct].tolist() == sorted(set(shown))


@pytest.mark.parametrize(
    ("shown", "distinct", "pace"),
    [
        ([0, 1, 2, 2, 3], [0, 1, 3, 4], 0.75),
        ([0, 0, 2, 2, 4], [1, 3, 4], 0.5),
        ([0, 1, 2, 3, 3], [0, 1, 2, 4], 0.75),
        ([0, 1, 2, 2, 2], [0, 1, 2, 3, 4], 1),  # it stopped
        ([0, 0, 0, 0, 0, 1, 2, 3], [4, 5, 6, 7], 1),  # it began
        ([0, 0, 0], [0, 1, 2], 1),
        ([0], [0], 1),
    ],
)
def test_short_contexts_stops_and_starts(shown, distinct, pace):
    assert find_cadence(VIDEO[shown]) == (distinct, pace)


def test_a_repeat_survives_a_lossy_codec(tmp_path):
    frames = decode(encode(tmp_path / "a.mp4", VIDEO[[0, 1, 2, 2, 3, 4, 4, 5]], crf="26"))[0]
    assert np.flatnonzero(repeated_frames(frames)).tolist() == [3, 6]
