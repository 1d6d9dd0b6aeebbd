"""Objects, poses and the camera, against pictures whose right answer is known."""

import cv2
import numpy as np
import pytest
from helpers import follow, pan, psnr, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cvf import CVFPipeline
from cvf.assets import EXAMPLE_PHOTOS
from cvf.media import read_clip

SIZE = (160, 200)
BACKGROUND = texture(*SIZE) // 3 + np.uint8([10, 40, 10])
SKIN = texture(*SIZE, seed=1) // 3 + np.uint8([170, 60, 90])


def disc(x, y, radius):
    return cv2.circle(np.zeros(SIZE, np.uint8), (x, y), radius, 1, -1) > 0


def photo_of(mask):
    return np.where(mask[..., None], SKIN, BACKGROUND)


def is_skin(frame):
    return frame[..., 0] > 140


def moved(picture, motion):
    return cv2.warpAffine(picture, motion, SIZE[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def inner(mask):
    return cv2.erode(mask.astype(np.uint8), np.ones((7, 7))) > 0


@pytest.fixture
def drag(animator):
    return lambda photo, paths, count=2, **options: animator(
        photo, paths, count, output_type="uint8", **options
    ).frames[0]


BALL = disc(70, 80, 30)
PHOTO = photo_of(BALL)


@pytest.mark.parametrize("masks", [None, [BALL]])
def test_one_point_shifts_the_whole_object_and_its_gap_stays_steady(drag, masks):
    half, whole = drag(PHOTO, [[(60, 70), (140, 90)]], masks=masks)
    there = np.roll(BALL, (20, 80), (0, 1))
    np.testing.assert_allclose(whole[inner(there)], np.roll(PHOTO, (20, 80), (0, 1))[inner(there)], atol=1)
    assert (is_skin(whole) ^ there).sum() < 0.04 * BALL.sum()
    np.testing.assert_array_equal(half[:, :70], whole[:, :70])
    np.testing.assert_array_equal(whole[:35], PHOTO[:35])
    assert whole[inner(BALL)].std(0).mean() > 0.7 * BACKGROUND.std((0, 1)).mean()


@pytest.mark.parametrize("starts", [[(55, 80), (85, 80)], [(70, 80), (88, 80)], [(55, 80), (85, 80), (70, 62)]])
def test_points_that_agree_turn_and_scale_it(drag, starts):
    motion = cv2.getRotationMatrix2D((70, 80), 70, 1.3)
    paths = np.stack([starts, cv2.transform(np.float64([starts]), motion)[0]], 1)
    where = inner(moved(BALL.astype(np.uint8), motion))
    assert psnr(drag(PHOTO, paths, masks=[BALL] * len(starts))[-1][where], moved(PHOTO, motion)[where]) > 40


def test_three_points_bend_it_without_breaking_it(drag):
    bar = np.zeros(SIZE, bool)
    bar[68:92, 30:170] = True
    photo = photo_of(bar)
    frames = [photo, *drag(photo, [[(40, 80)], [(100, 80), (100, 50)], [(160, 80)]], 10, masks=bar)]
    np.testing.assert_allclose(follow(frames, (100, 80)), (100, 50), atol=1.5)
    np.testing.assert_allclose(follow(frames, (40, 80)), (40, 80), atol=1.5)
    assert cv2.connectedComponents(is_skin(frames[-1]).view(np.uint8))[0] == 2
    assert is_skin(frames[-1]).sum() == pytest.approx(bar.sum(), rel=0.2)


def test_a_dragged_head_bends_its_neck_while_the_pinned_body_stays(drag):
    animal = disc(100, 110, 36) | disc(100, 30, 13)
    animal[30:110, 94:107] = True
    photo = photo_of(animal)
    last = drag(photo, [[(100, 30), (135, 38)], [(100, 110)]], masks=[animal, animal])[-1]
    assert is_skin(last)[38, 135] and not is_skin(last)[30, 100]
    assert cv2.connectedComponents(is_skin(last).view(np.uint8))[0] == 2
    assert psnr(last[95:130, 82:118], photo[95:130, 82:118]) > 30


def test_an_object_that_the_frame_cuts_off_stays_joined_to_it(drag):
    bust = disc(100, 140, 45)
    skin = is_skin(drag(photo_of(bust), [[(100, 110), (120, 85)]], masks=[bust])[-1])
    assert skin[75:, 120].all() and skin[-1].sum() > 0.8 * bust[-1].sum()


def test_a_face_that_fills_the_frame_bends_without_a_gap(animator):
    cat = read_clip(EXAMPLE_PHOTOS["cat"]).frames[0]
    out = animator(cat, [[(262, 238), (292, 218)]], 1, return_layers=True)
    assert out.mask.min() > 0.99
    assert max(np.abs(np.diff(out.flow[0, 0], axis=axis)).max() for axis in (0, 1)) < 2.5


@pytest.mark.parametrize("order", [1, -1])
def test_the_lower_object_passes_in_front_whichever_is_named_first(drag, order):
    far, near = disc(50, 60, 20), disc(150, 80, 20)
    photo = np.where(near[..., None], np.uint8([0, 0, 255]), photo_of(far))
    frames = drag(photo, [[(50, 60), (150, 100)], [(150, 80), (50, 80)]][::order], masks=[far, near][::order])
    assert (frames[0, 70:90, 90:110] == (0, 0, 255)).all()


def test_each_trajectory_reports_its_object(animator):
    out = animator(PHOTO, [[(60, 70), (80, 70)], [(180, 20)], [(80, 90), (100, 90)]], 1, return_layers=True)
    first, pin, second = out.objects[0]
    assert (first ^ BALL).sum() < 0.05 * BALL.sum() and not pin.any()
    np.testing.assert_array_equal(first, second)
    assert out.mask[0, 0, 80, 48, 0] == 0 and out.mask[0, 0, 80, 90, 0] == pytest.approx(1, abs=0.01)


def test_masks_are_read_as_people_have_them(drag, tmp_path):
    grey = Image.fromarray(BALL.astype(np.uint8) * 255)
    grey.save(tmp_path / "mask.jpg", quality=95)
    Image.fromarray(np.dstack([0 * PHOTO, np.array(grey)])).save(tmp_path / "cut-out.png")
    np.save(tmp_path / "mask.npy", BALL)
    paths = [[(60, 70), (100, 70)]]
    expected = drag(PHOTO, paths, 1, masks=[BALL])
    for mask in (grey, grey.convert("1"), BALL.astype(int), BALL * 9.0 - 4, *tmp_path.iterdir()):
        np.testing.assert_array_equal(drag(PHOTO, paths, 1, masks=[mask]), expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"masks": [None, BALL[:100]]}, "mask 1 is 200x100, but the picture is 200x160"),
        ({"masks": [BALL, BALL & False]}, "mask 1 is empty"),
        ({"masks": [BALL, BALL]}, r"mask 1 does not contain \(180, 20\)"),
        ({"masks": [BALL]}, "2 trajectories need as many masks"),
        ({"camera": {"tilt": 3}}, "pan"),
        ({"camera": {"zoom": 0}}, "zoom must be"),
        ({"camera": {"pan": 4}}, r"pan must be \(x, y\)"),
        ({"camera": {"pan": (500, 0)}}, "past its edge"),
        ({"loop": True, "count": 1}, "at least 2 frames"),
    ],
)
def test_bad_directions_are_named(drag, options, cause):
    with pytest.raises(ValueError, match=cause):
        drag(PHOTO, [[(60, 70), (100, 70)], [(180, 20)]], **options)


def test_the_camera_zooms_and_rolls_about_the_centre(drag):
    expected = moved(PHOTO, cv2.getRotationMatrix2D((99.5, 79.5), 5, 1.3))
    assert psnr(drag(PHOTO, [], camera={"zoom": 1.3, "roll": 5})[-1], expected) > 45


def test_paths_that_agree_on_a_zoom_give_exactly_that(drag):
    starts = np.array([(x, y) for x in (30, 75, 125, 170) for y in (30, 80, 130)], float)
    paths = np.stack([starts, (starts - (99.5, 79.5)) * 1.2 + (99.5, 79.5)], 1)
    assert psnr(drag(PHOTO, paths)[-1], drag(PHOTO, [], camera={"zoom": 1.2})[-1]) > 50


def test_a_pan_brings_in_steady_texture_and_carries_the_paths_along(animator):
    out = animator(PHOTO, [[(70, 80), (70, 60)]], 2, masks=[BALL], camera={"pan": (40, 0)}, output_type="uint8")
    half, whole = out.frames[0]
    np.testing.assert_array_equal(whole[:, 80:160], PHOTO[:, 120:])
    np.testing.assert_array_equal(whole[:, 160:180], half[:, 180:])
    assert (
        np.abs(np.diff(whole[:, 160:].astype(int), axis=1)).mean()
        > 0.7 * np.abs(np.diff(BACKGROUND / 1, axis=1)).mean()
    )
    np.testing.assert_allclose(out.paths[0][-1, 0], (30, 60))
    np.testing.assert_array_equal(whole[60, 30], PHOTO[80, 70])


@pytest.mark.parametrize("count", [8, 9])
def test_an_eased_loop_starts_gently_arrives_and_returns(animator, count):
    out = animator(PHOTO, [[(70, 80), (110, 80)]], count, masks=[BALL], ease=True, loop=True, output_type="uint8")
    x = out.paths[0][:, 0, 0]
    assert (x[0], x.max(), x[-1]) == (70, 110, 70)
    assert x[1] - x[0] < 0.5 * (x[2] - x[1])
    np.testing.assert_array_equal(out.frames[0, 0], out.frames[0, -2])
    assert psnr(out.frames[0, -1], PHOTO) > 30


def test_steering_takes_masks_and_a_camera(predictor):
    video = np.where(BALL[..., None], SKIN, pan(5, *SIZE, speed=1) // 3)
    options = {"trajectories": [[(70, 80), (130, 60)]], "masks": [BALL], "camera": {"pan": (0, -10)}}
    last = predictor(video, 4, output_type="uint8", **options).frames[0, -1]
    assert (is_skin(last) ^ disc(130, 70, 30)).sum() < 0.04 * BALL.sum()


def test_a_second_drag_reuses_the_photos_encoding(tiny_sam, monkeypatch):
    pipe = CVFPipeline.from_pretrained("cvf-drag-base", segmenter=tiny_sam)
    encode, calls = pipe.segmenter.sam.get_image_embeddings, []
    monkeypatch.setattr(pipe.segmenter.sam, "get_image_embeddings", lambda image: calls.append(1) or encode(image))
    for photo, start in ((PHOTO, (60, 70)), (PHOTO.copy(), (150, 30)), (BACKGROUND, (60, 70))):
        pipe(photo, [[start, (90, 90)]], 1)
    assert len(calls) == 2


def test_a_narrow_stem_is_drawn_longer_and_its_head_stays_rigid(drag):
    lollipop = disc(100, 90, 28)
    lollipop[90:, 92:108] = True
    last = drag(photo_of(lollipop), [[(100, 90), (120, 50)]], masks=[lollipop])[-1]
    assert is_skin(last)[50:, 114:126].all()
    np.testing.assert_array_equal(last[35:65, 105:135], SKIN[75:105, 85:115])


@pytest.mark.parametrize("start", [(310, 220), (250, 170), (370, 280)])
def test_the_bundled_outliner_takes_the_whole_example_flower(animator, start):
    """Untrained weights take a disc around the point."""
    flower = read_clip(EXAMPLE_PHOTOS["flower"]).frames[0]
    petals = (flower[..., 0] > 120) & (np.arange(len(flower)) < 370)[:, None]
    taken = animator(flower, [[start, (400, 100)]], 1, return_layers=True).objects[0][0]
    assert (taken & petals).sum() / (taken | petals).sum() > 0.9


@given(st.integers(1, 90), st.integers(1, 90), st.floats(0.7, 3), st.data())
def test_any_mask_takes_any_paths_and_camera(animator, height, width, zoom, data):
    rows, columns = (sorted(data.draw(st.tuples(*[st.integers(0, side - 1)] * 2))) for side in (height, width))
    mask = np.zeros((height, width), bool)
    mask[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1] = True
    start, rest = st.tuples(st.integers(*columns), st.integers(*rows)), st.tuples(*[st.floats(-1e4, 1e4)] * 2)
    paths = data.draw(st.lists(st.tuples(start) | st.tuples(start, rest), min_size=1, max_size=6))
    out = animator(texture(height, width), paths, 2, masks=mask, camera={"zoom": zoom}, return_layers=True)
    assert np.abs(out.mask * out.warped + (1 - out.mask) * out.hallucination - out.frames).mean() < 0.02


@pytest.mark.parametrize("miss, is_taken", [(6, True), (40, False)])
def test_a_drag_that_just_misses_an_object_takes_it(animator, miss, is_taken):
    ball = np.hypot(*(np.mgrid[:300, :400] - 150)) < 40
    photo, path = np.where(ball[..., None], texture(300, 400) // 2 + 128, np.uint8([30, 50, 90])), [(190 + miss, 150)]
    out = animator(photo, [[*path, (190 + miss, 60)]], 1, return_layers=True, output_type="uint8")
    assert (np.abs(np.roll(out.frames[0, 0], 90, 0) - photo.astype(int))[ball].mean() < 3) == is_taken
    if is_taken:
        assert (out.objects[0][0] ^ ball).sum() < 0.05 * ball.sum()
        animator(photo, [path], 1, masks=out.objects[0][0])
