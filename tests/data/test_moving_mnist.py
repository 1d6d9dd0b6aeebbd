import gzip

import numpy as np
import pytest

from cvf.data import moving_mnist
from cvf.data.cache import build_cache
from cvf.data.layouts import read_layout
from cvf.data.sources import hold_out
from cvf.media import Framing


@pytest.fixture(autouse=True)
def few_sequences(monkeypatch):
    monkeypatch.setattr(moving_mnist, "_TRAINING_SEQUENCES", 40)
    monkeypatch.setattr(moving_mnist, "_TEST_SEQUENCES", 5)


def flat_digits(levels):
    """Each is a full square whose brightness names it."""
    return np.stack([np.full((28, 28), level, np.uint8) for level in levels])


TRAIN, TEST = flat_digits(range(1, 41)), flat_digits(range(101, 111))


def idx(digits):
    return np.array([0x803, *digits.shape], ">u4").tobytes() + digits.tobytes()


def sequences(root, split, layout="moving-mnist"):
    return np.stack([np.stack(list(source.frames())) for source in read_layout(str(root), layout, split)])


def test_every_form_of_mnist_gives_the_same_sequences_from_the_right_digits(tmp_path):
    raw, zipped, keras, plain = folders = [tmp_path / name for name in ("raw", "zipped", "keras", "plain")]
    for folder in folders:
        folder.mkdir()
    for prefix, split, digits in (("train", "train", TRAIN), ("t10k", "test", TEST)):
        (raw / f"{prefix}-images.idx3-ubyte").write_bytes(idx(digits))
        (zipped / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(digits)))
        np.savez(plain / f"{split}.npz", digits=digits, labels=np.arange(len(digits)))
    np.savez(keras / "mnist.npz", x_train=TRAIN, x_test=TEST, y_train=np.arange(40), y_test=np.arange(10))
    train, test = sequences(raw, "train"), sequences(raw, "test")
    assert train.shape == (40, 20, 64, 64, 3)
    assert train.max() <= 40 < test[test > 0].min()
    for root in (zipped, keras, keras / "mnist.npz", plain):
        np.testing.assert_array_equal(sequences(root, "train"), train)
        np.testing.assert_array_equal(sequences(root, "test"), test)


def test_training_digits_are_never_taken_for_test_digits(tmp_path):
    np.savez(tmp_path / "train.npz", TRAIN)
    for root in (tmp_path, tmp_path / "train.npz"):
        with pytest.raises(ValueError, match="found no test videos"):
            sequences(root, "test")


def test_the_official_test_file_is_read_time_first(tmp_path):
    official = np.random.default_rng(0).integers(256, size=(20, 3, 64, 64), dtype=np.uint8)
    np.save(tmp_path / "mnist_test_seq.npy", official)
    np.savez(tmp_path / "test.npz", TEST)
    np.testing.assert_array_equal(sequences(tmp_path, "test")[..., 0], official.swapaxes(0, 1))
    with pytest.raises(ValueError, match="found no train videos"):
        sequences(tmp_path / "mnist_test_seq.npy", "train")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train-images-idx3-ubyte", idx(TRAIN)[:-5]),
        ("train-images-idx3-ubyte.gz", gzip.compress(idx(TRAIN))[:-20]),
        ("train-images-idx3-ubyte.gz", b"<html>"),
        ("mnist.npz", b"<html>"),
    ],
    ids=["short", "short gzip", "no gzip", "no npz"],
)
def test_a_broken_download_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot read MNIST's digits from .*{name}"):
        sequences(tmp_path, "train")


@pytest.mark.parametrize("random_bounces", [False, True])
def test_digits_keep_their_speed_and_only_random_bounces_change_their_slope(random_bounces):
    path = moving_mnist._path(np.random.default_rng(1), 200, random_bounces)
    steps = np.abs(np.diff(path, axis=0))[((path > 0) & (path < 1)).all(1)[1:]]
    assert (path.min(), path.max()) == (0, 1)
    np.testing.assert_allclose(np.hypot(*steps.T), 0.1)
    assert np.allclose(steps, steps[0]) != random_bounces


def test_sequences_skip_the_cache_and_validation_has_its_own_digits(tmp_path):
    np.savez(tmp_path / "train.npz", TRAIN)
    sources = read_layout(str(tmp_path), "moving-mnist", "train")
    videos = build_cache(sources, Framing((64, 64)), flows=True, min_frames=20, folder=tmp_path / "cache")
    assert not (tmp_path / "cache").exists()
    assert videos[0].flows().shape == (19, 2, 2, 16, 16)
    trained, held = (set(np.unique([video.frames() for video in side])) for side in hold_out(videos, 0.2))
    assert trained & held == {0}
