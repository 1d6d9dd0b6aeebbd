import numpy as np
from helpers import moving_shape, pan
from PIL import Image

from cvf import extract_trajectories


def test_extracted_tracks_follow_the_motion():
    tracks = np.array(extract_trajectories(pan(9, speed=2), 7))
    assert tracks.shape == (7, 9, 2)
    np.testing.assert_allclose(tracks[:, -1] - tracks[:, 0], [[16, 0]] * 7, atol=0.7)


def test_only_what_moves_is_extracted():
    video = moving_shape(9, size=128)
    assert all(video[0, round(y), round(x)].mean() > 60 for (x, y), *_ in extract_trajectories(video))
    assert extract_trajectories(video[[0, 0, 0]]) == []


def test_tracks_fit_a_rotated_photo_as_it_is_displayed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pan(1, 60, 200)[0]).save(tmp_path / "a.jpg", exif=exif)
    expected = extract_trajectories(pan(5), size=(60, 200))
    assert (np.array(expected)[:, 0] < (60, 200)).all()
    with Image.open(tmp_path / "a.jpg") as opened:
        for image in (tmp_path / "a.jpg", opened, pan(1, 200, 60)[0]):
            assert extract_trajectories(pan(5), image=image) == expected
