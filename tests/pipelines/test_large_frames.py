import numpy as np
import pytest
from helpers import texture

from cvf.media import read_clip
from cvf.pipelines.large_frames import LargeFrames

PHOTO = texture(48, 64)
PAN = {"trajectories": [], "camera": {"pan": (8, 0)}, "num_frames": 16}


@pytest.fixture
def lower_limit(monkeypatch):
    def to_eight_float_frames():
        for module in ("cvf.media.limits", "cvf.pipelines.large_frames"):
            monkeypatch.setattr(f"{module}.MAX_RESULT_BYTES", 8 * 4 * PHOTO.size)

    return to_eight_float_frames


def test_floats_past_the_limit_read_and_save_like_those_within_it(animator, lower_limit, tmp_path):
    plain = animator(PHOTO, **PAN)
    lower_limit()
    large = animator(PHOTO, **PAN)
    assert isinstance(large.frames[0], LargeFrames) and large.frames.pixels.dtype == np.uint8
    assert (large.frames.shape, large.frames.dtype) == (plain.frames.shape, plain.frames.dtype)
    for read in (np.asarray, lambda frames: frames[0, -3:], lambda frames: np.stack(list(frames[0]))):
        np.testing.assert_array_equal(read(large.frames), read(plain.frames), strict=True)
    saved = [read_clip(out.save(tmp_path / name)).frames for out, name in ((plain, "plain"), (large, "large"))]
    np.testing.assert_array_equal(*saved)


@pytest.mark.parametrize("options", [{"output_type": "pt"}, {"num_frames": 33}, {"return_layers": True}])
def test_what_does_not_fit_as_bytes_is_refused(animator, lower_limit, options):
    lower_limit()
    with pytest.raises(ValueError, match="past the limit"):
        animator(PHOTO, **PAN | options)
