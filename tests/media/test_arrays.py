import numpy as np
import pytest
import torch
from helpers import pan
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
