import numpy as np
import pytest
import torch
from helpers import moving_shape, pan
from PIL import Image

from cvf.media import read_batch, read_clip

VIDEO = pan(5, 20, 24)
TENSOR = torch.from_numpy(VIDEO).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    "form",
    [
        VIDEO.astype(np.int64),
        VIDEO.astype(np.uint16),
        VIDEO / 255,
        (VIDEO / 255).astype(np.float16),
        VIDEO[None],
        VIDEO[::-1].copy()[::-1],
        TENSOR,
        (TENSOR / 255).requires_grad_(),
        list(VIDEO),
        [Image.fromarray(frame) for frame in VIDEO],
        [[Image.fromarray(frame) for frame in VIDEO]],
    ],
)
def test_every_form_gives_the_same_frames(form):
    np.testing.assert_array_equal(read_clip(form).frames, VIDEO)


@pytest.mark.parametrize("form", [VIDEO[..., 0], VIDEO[..., :1], TENSOR[:, 0], TENSOR[:, :1]])
def test_grey_with_or_without_a_channel_axis(form):
    np.testing.assert_array_equal(read_clip(form).frames, VIDEO[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (VIDEO.astype(np.float32), "divide 0-255"),
        (VIDEO / 127.5 - 1, r"\[-1, 1\]"),
        (np.where(VIDEO > 100, np.nan, 0.5), "NaN"),
        (VIDEO.astype(np.uint16) * 257, "0-255"),
        (VIDEO > 100, "integers or floats"),
        (TENSOR.numpy(), "axis order"),
        (torch.from_numpy(VIDEO), "axis order"),
        (TENSOR.transpose(0, 1), "channels"),
        (TENSOR[0].numpy(), "axis order"),
        (VIDEO[..., :2], "channels"),
        (VIDEO[:0], "shape"),
        ([], "empty"),
        ([VIDEO, VIDEO[:, :10]], "one size"),
        (np.broadcast_to(np.uint8(0), (1, 9000, 9000, 3)), "limit"),
    ],
)
def test_unclear_arrays_are_refused_with_the_cause(form, cause):
    with pytest.raises(ValueError, match=cause):
        read_batch(form, 5)


def test_a_leading_axis_is_time_for_video_and_a_batch_for_stills():
    assert [len(clip.frames) for clip in read_batch(VIDEO, 3)] == [3]
    assert [len(clip.frames) for clip in read_batch(VIDEO, 1, stills=True)] == [1] * 5


BATCH = np.stack([moving_shape(10, 32, seed) for seed in range(6)])
GREY = BATCH[..., 0]


def read(form):
    return np.stack([clip.frames for clip in read_batch(form, None)])


@pytest.mark.parametrize(
    "form",
    [
        GREY,
        torch.from_numpy(GREY),
        GREY.swapaxes(0, 1),  # Moving MNIST
        GREY.swapaxes(0, 1)[..., None],
        GREY.swapaxes(0, 1)[:, :, None],
        GREY[:, :, None] / 255,  # OpenSTL
    ],
)
def test_batches_in_the_fields_layouts(form):
    np.testing.assert_array_equal(read(form), BATCH[..., [0, 0, 0]])


def test_openstls_colour_layout():
    np.testing.assert_array_equal(read(np.moveaxis(BATCH, -1, 2) / 255), BATCH)


@pytest.mark.parametrize(
    "batch",
    [
        np.stack([pan(6)] * 5),  # copies
        np.stack([pan(20)[start : start + 12 : 2] for start in range(6)]),  # overlapping windows
        np.stack([pan(6)[[index] * 5] for index in range(6)]),  # still videos of neighbouring frames
    ],
)
def test_batches_of_related_videos_keep_their_order(batch):
    np.testing.assert_array_equal(read(batch), batch)


@pytest.mark.parametrize(
    "form",
    [
        torch.zeros(5, 2, 32, 32),
        torch.zeros(2, 5, 2, 32, 32),
        torch.from_numpy(GREY.swapaxes(0, 1)),
        np.zeros((5, 2, 32, 32)),
        np.zeros((5, 32, 32, 7)),
        np.zeros((32, 32, 2)),
        np.full((5, 32, 32), 287.5),
        np.full((5, 32, 32), -30),
    ],
)
def test_fields_of_physical_values_are_refused_as_such(form):
    with pytest.raises(ValueError, match=r"physical values.*not supported"):
        read_batch(form, 5)


def test_three_frames_of_three_channels_are_ambiguous():
    with pytest.raises(ValueError, match="ambiguous"):
        read_batch(np.zeros((2, 3, 3, 32, 32)), 5)
