import numpy as np
import pytest
from helpers import as_bytes, decode, follow, moving_shape, psnr, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cvf import save_trajectories
from cvf.assets import EXAMPLE_PHOTOS
from cvf.media import read_clip

PHOTO = texture(96, 128)
DRAG = [[(40, 40), (56, 46)]]


def test_a_drag_arrives_and_a_pin_holds(animator):
    photo = read_clip(EXAMPLE_PHOTOS["cat"]).frames[0]
    frames = [photo, *as_bytes(animator(photo, [[(262, 238), (292, 218)], [(170, 115)]], 12).frames[0])]
    np.testing.assert_allclose(follow(frames[:7], (262, 238)), (277, 228), atol=1.5)
    np.testing.assert_allclose(follow(frames, (262, 238)), (292, 218), atol=2)
    np.testing.assert_allclose(follow(frames, (170, 115)), (170, 115), atol=0.5)


def test_an_object_moves_whole_and_leaves_its_place(animator):
    photo = moving_shape(2, 200)[1]  # a bright disc of radius 40 in the middle
    last = as_bytes(animator(photo, [[(110, 90), (160, 90)]], 1).frames[0, 0])
    assert psnr(last[78:122, 128:172], photo[78:122, 78:122]) > 26
    assert last[85:115, 68:100].mean() < 120 < photo[85:115, 68:100].mean()
    assert psnr(last[:40], photo[:40]) > 35


def test_pins_alone_change_nothing(animator):
    np.testing.assert_array_equal(as_bytes(animator(PHOTO, [[(20, 20)], [(90, 50)]], 2).frames[0, -1]), PHOTO)


@given(st.integers(1, 150), st.integers(1, 150), st.integers(1, 8), st.data())
def test_any_size_and_any_paths(animator, height, width, count, data):
    start = st.tuples(st.sampled_from([0, width // 2, width - 1]), st.sampled_from([0, height // 2, height - 1]))
    rest = st.lists(
        st.tuples(*[st.floats(-300, 300) | st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=3
    )
    paths = data.draw(st.lists(st.builds(lambda first, more: [first, *more], start, rest), min_size=1, max_size=4))
    frames = animator(texture(height, width), paths, count).frames
    assert frames.shape == (1, count, height, width, 3)
    assert 0 <= frames.min() <= frames.max() <= 1


def test_a_thousand_agreeing_paths_move_the_whole_picture(animator):
    starts = np.random.default_rng(0).uniform(0, 95, (1000, 1, 2))
    last = animator(PHOTO, starts + [[0, 0], [6, 0]], 1).frames[0, 0]
    assert psnr(last[:, 10:90], PHOTO[:, 4:84]) > 30


def test_the_layers_add_up_to_the_frame(animator):
    out = animator(PHOTO, DRAG, 2, return_layers=True)
    blended = out.mask * out.warped + (1 - out.mask) * out.hallucination
    assert np.abs(blended - out.frames).mean() < 2e-3
    np.testing.assert_allclose(out.flow[0, -1, 46, 56], (-16, -6), atol=1)


def test_batches_streams_and_files_give_the_same_frames(animator, tmp_path):
    other, paths = texture(96, 128, seed=1), [[(10, 10), (5, 30)], [(100, 80)]]
    alone = [animator(PHOTO, DRAG, 7).frames[0], animator(other, paths, 7).frames[0]]
    together = animator([Image.fromarray(PHOTO), Image.fromarray(other)], [DRAG, paths], 7).frames
    assert np.abs(together - alone).mean() < 1e-4
    save_trajectories(DRAG, tmp_path / "a.json")
    np.testing.assert_array_equal(list(animator.stream(PHOTO, tmp_path / "a.json", 7)), alone[0])
    with pytest.raises(ValueError, match="batch of 2"):
        animator(np.stack([PHOTO, other]), DRAG)


def test_paths_are_drawn_on_request(animator, tmp_path):
    frames = decode(animator(PHOTO // 4, [*DRAG, [(9, 9)]], 2).save(tmp_path / "a.mp4", draw_paths=True))[0]
    assert frames[-1, 46, 56, 0] > 180


def test_a_large_frame_drawn_in_bands_has_no_seams(animator):
    out = animator(texture(1101, 1000), [[(500, 500), (560, 540)]], 1, return_layers=True)
    blended = out.mask * out.warped + (1 - out.mask) * out.hallucination
    assert np.abs(blended - out.frames).mean((0, 1, 3, 4)).max() < 5e-3
