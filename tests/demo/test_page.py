"""The page in Chromium."""

import itertools
import re

import cv2
import numpy as np
import pytest
from editing_helpers import SAMPLES, heard, tone, with_sound
from helpers import decode, encode, follow, moving_shape, numbered, pan, psnr, texture
from PIL import Image
from playwright.sync_api import expect

from cvf.assets import EXAMPLE_PHOTOS

PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def clip(tmp_path):
    return encode(tmp_path / "clip.mp4", pan(9, 120, 160, speed=1))


def hold_jobs(tab):
    """Keep the page's jobs waiting, in the list that this gives."""
    held = []
    tab.page.route("**/api/run/*", lambda route: held.append(route))
    return held


def test_it_opens_on_a_playing_result_that_the_first_drag_replaces(visit):
    tab = visit("animate")
    frames = tab.frames()
    photo = np.asarray(Image.open(EXAMPLE_PHOTOS["flower"]))
    middle, last = (frame[: len(photo)] for frame in (frames[len(frames) // 2], frames[-1]))
    assert psnr(middle, photo) < 25 < psnr(last, photo)  # there, and back
    tab.set(frames=2)
    tab.drag((0.5, 0.5), (0.4, 0.5))
    assert len(tab.paths()) == 1


def test_two_visitors_each_get_their_own_drag(visit, tmp_path):
    tabs, ends = [visit("animate"), visit("animate")], [(0.6, 0.5), (0.5, 0.4)]
    photos = [tab.use_photo(tmp_path / "photo.png", seed=seed) for seed, tab in enumerate(tabs)]
    for tab, end in zip(tabs, ends):
        tab.find("[name=loop]").uncheck()
        tab.drag((0.5, 0.5), end)
    for tab, photo, end in zip(tabs, photos, ends):
        frames = tab.frames()
        assert psnr(frames[0], photo) > 22
        np.testing.assert_allclose(follow([photo, *frames], (80, 80)), np.multiply(end, 160), atol=4)


@pytest.mark.parametrize("name", ["animate", "steer", "predict", "edit"])
def test_a_new_source_cancels_what_belonged_to_the_old(visit, name, clip, tmp_path):
    tab = visit(name)
    (tmp_path / "<b>notes.jpg").write_text("not a photo")
    tab.upload(tmp_path / "<b>notes.jpg")
    expect(tab.status).to_contain_text(re.compile(r"^\s*_b_notes.jpg is not a video or image"))
    expect(tab.video).to_be_hidden()

    held = hold_jobs(tab)
    with tab.page.expect_request("**/api/run/*") as first:
        tab.press("cat" if name == "animate" else "bunny")
        if name == "animate":
            tab.drag((0.5, 0.5), (0.6, 0.5))
        if name == "edit":
            expect(tab.status).to_contain_text("Choose an edit")
            tab.press("Make the video")
    with tab.page.expect_event("requestfailed", lambda request: request == first.value):
        tab.upload(clip)
    expect(tab.find("canvas")).to_have_attribute("height", "750")
    expect(tab.video).to_be_hidden()
    expect(tab.find(".video-file[href], .status.error")).to_have_count(0)
    assert held


def test_a_cut_connection_loses_nothing(visit, tmp_path):
    tab = visit("animate")
    photo = tab.use_photo(tmp_path / "photo.png")
    tab.page.context.set_offline(True)
    tab.drag((0.5, 0.5), (0.6, 0.5))
    expect(tab.status).to_contain_text("No connection")
    tab.page.context.set_offline(False)
    assert psnr(tab.frames()[-1], photo) > 25
    assert len(tab.paths()) == 1


def test_pins_clear_undo_camera_and_layers(visit, tmp_path):
    tab = visit("animate")
    photo = tab.use_photo(tmp_path / "photo.png")
    tab.set(frames=4)
    tab.drag((0.5, 0.5), (0.6, 0.5))
    tab.drag((0.3, 0.3))
    tab.press("Clear")
    expect(tab.video).to_be_hidden()
    tab.press("Undo")
    assert [len(path) > 1 for path in tab.paths()] == [True, False]
    tab.press("Undo")
    assert len(tab.paths()) == 1

    tab.press("Clear")
    tab.find("[name=camera]").select_option("zoom in")
    assert psnr(tab.frames()[1], cv2.resize(photo, (208, 208))[24:-24, 24:-24]) > 25
    tab.find("[name=layers]").check()
    expect(tab.find(".captions span")).to_have_text(["Video", "Flow", "Mask", "Painted"])
    expect(tab.find(".legend")).to_be_visible()


def test_the_outline_is_shown_and_the_brush_changes_what_moves(visit, tmp_path):
    photo = np.full((160, 160, 3), 90, np.uint8)
    cv2.circle(photo, (48, 48), 24, (230, 60, 40), -1)
    cv2.circle(photo, (48, 128), 3, (255, 255, 255), -1)
    tab = visit("animate")
    tab.use_photo(tmp_path / "photo.png", photo)
    tab.set(frames=2)
    plain = [tab.colour(0.3, 0.22), tab.colour(0.3, 0.8)]

    def outlined_and_moved():
        moved = tab.frames()[0]
        outlined = [tab.colour(0.3, 0.22) != plain[0], tab.colour(0.3, 0.8) != plain[1]]
        return outlined, [moved[35, 112, 0] > 200, moved[128, 112, 0] > 200]

    tab.drag((0.3, 0.3), (0.7, 0.3))
    assert outlined_and_moved() == ([True, False], [True, False])
    tab.press("More")
    tab.drag((0.25, 0.8), (0.35, 0.8))
    assert outlined_and_moved() == ([True, True], [True, True])
    tab.press("Less")
    for y in (0.16, 0.2, 0.24):
        tab.drag((0.15, y), (0.45, y))
    assert outlined_and_moved() == ([False, True], [False, True])


def test_steering_by_touch_plays_the_clip_first(visit, clip):
    tab = visit("steer", **PHONE)
    tab.upload(clip)
    expect(tab.find("canvas")).to_have_attribute("height", "750")
    screen = tab.page.context.new_cdp_session(tab.page)
    for index, (x, y) in enumerate(tab.on_screen((0.5, 0.4), (0.5, 0.45), (0.5, 0.5))):
        touch = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        screen.send("Input.dispatchTouchEvent", touch)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(tab.find(".paths-file")).to_be_visible()
    frames = tab.frames()
    assert len(frames) == 9 + 16
    np.testing.assert_allclose(follow(frames[8:], (80, 48)), (80, 60), atol=4)


def test_the_moment_is_shown_and_predicted_frames_are_marked(visit, tmp_path):
    tab = visit("predict")
    tab.upload(encode(tmp_path / "IMG_0042.MOV", [frame // 2 for frame in numbered(120)], rate=30))
    expect(tab.find("[name=moment]")).to_have_attribute("max", "119")
    expect(tab.find("[name=moment]")).to_have_attribute("min", "1")
    tab.set(frames=4, moment=100)
    shown = "canvas => Math.abs(canvas.getContext('2d').getImageData(9, 9, 1, 1).data[0] - 105) < 4"
    tab.page.wait_for_function(shown, arg=tab.find("canvas").element_handle())

    frames = tab.frames()
    is_framed = frames[:, 0, 20, 0].astype(int) - frames[:, 0, 20, 2] > 80
    assert is_framed.tolist() == [False] * 16 + [True] * 4
    tab.expect_captions(15.5 / 30, ["Real", "Real"])
    tab.expect_captions(16.5 / 30, ["Predicted", "What happened"])
    assert tab.find(".captions .predicted span").bounding_box()["height"] > 14


def test_seeds_share_no_futures_and_numbers_are_whole(visit, tmp_path):
    tab = visit("predict")
    first, *others = map(Image.fromarray, moving_shape(6))
    first.save(tmp_path / "shape.gif", save_all=True, append_images=others, duration=40)
    tab.upload(tmp_path / "shape.gif")
    expect(tab.find("[name=moment]")).to_have_attribute("max", "5")
    tab.set(moment=5, futures=4)
    futures = []
    for typed, seed in [("-3", "0"), ("1.2", "1")]:
        tab.set(seed=typed)
        tab.page.keyboard.press("Enter")
        expect(tab.find("[name=seed]")).to_have_value(seed)
        futures.append([panel for row in np.split(tab.frames()[-1], 2) for panel in np.split(row, 2, 1)])
    assert max(psnr(ours.copy(), theirs) for ours, theirs in itertools.product(*futures)) < 36


def test_a_still_is_explained_and_an_upload_shows_its_progress(visit, tmp_path):
    tab, held = visit("predict"), []
    tab.page.route("**/api/upload*", lambda route: held.append(route))
    Image.fromarray(texture(48, 48)).save(tmp_path / "still.png")
    tab.upload(tmp_path / "still.png")
    expect(tab.find("progress")).to_be_visible()
    expect(tab.status).to_contain_text("Uploading still.png")
    tab.page.unroute_all()
    expect(tab.find(".note")).to_contain_text("One frame shows no motion")


def test_a_recording_is_predicted(visit):
    tab = visit("predict")
    tab.press("Record")
    tab.page.wait_for_function("video => video.currentTime > 0.5", arg=tab.find(".camera").element_handle())
    tab.set(frames=1)
    tab.press("Stop")
    tab.playing()
    expect(tab.find(".video-file")).to_have_attribute("download", "recording-predict.mp4")


def test_edits_keep_the_sound(visit, tmp_path):
    tab = visit("edit")
    tab.upload(with_sound(tmp_path / "talk.mkv", [tone(1)], codec="pcm_s16le"))
    expect(tab.status).to_contain_text("talk is 1.0 s long")
    for edit, frames, seconds in [("extend", 15, 1.5), ("smooth", 20, 1), ("slow", 20, 2)]:
        tab.find("[name=edit]").select_option(edit)
        tab.press("Make the video")
        made = tab.download()
        assert len(decode(made)[0]) == frames
        assert len(heard(made)) / SAMPLES == pytest.approx(seconds, abs=0.2)
        assert heard(made).std() > 0.05
        if edit == "extend":
            tab.expect_captions(0.95, ["Real"])
            tab.expect_captions(1.05, ["Predicted"])


def test_a_drawn_digit_replaces_its_half_and_is_predicted(visit):
    tab = visit("digits")
    tab.set(frames=2)
    before = tab.frames()
    expect(tab.find(".captions span")).to_have_count(6)
    tab.drag((0.25, 0.2), (0.25, 0.8))
    after = tab.frames()
    assert 0.5 * before[0].mean() < after[0].mean() < 0.9 * before[0].mean()  # a 1 has less ink than a 3
    sample, truth, last_seen = after[-1, 8:248, 8:248], after[-1, -248:-8, -248:-8], after[9, 8:248, 8:248]
    assert psnr(sample.copy(), truth) > psnr(last_seen.copy(), truth) + 3
    tab.press("Clear")
    expect(tab.status).to_contain_text("Draw a digit in each half")


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_each_tab_fits_the_first_screen(visit, screen, tmp_path):
    tab = visit("animate", **screen)
    tab.use_photo(tmp_path / "portrait.png", texture(240, 100))
    tab.drag((0.5, 0.5), (0.6, 0.5))
    tab.playing()
    for part in (tab.find("canvas"), tab.video):
        box = part.bounding_box()
        assert box["height"] / box["width"] == pytest.approx(2.4, abs=0.05)
        expect(part).to_be_in_viewport(ratio=1)
    hold_jobs(tab)
    for name in ("Animate", "Predict", "Steer", "Edit", "Digits"):
        tab.page.get_by_role("tab", name=name).click()
        for part in (".picture", ".tools", ".result", ".video-file"):
            expect(tab.page.locator(f"#{name.lower()} {part}")).to_be_in_viewport(ratio=1)
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= tab.page.viewport_size["width"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_focus_shows_and_hints_can_be_read(visit, scheme):
    def luminance(selector, name):
        colour = tab.page.locator(selector).first.evaluate("(element, name) => getComputedStyle(element)[name]", name)
        linear = ((np.float64(re.findall(r"\d+", colour)) / 255 + 0.055) / 1.055) ** 2.4
        return linear @ (0.2126, 0.7152, 0.0722) + 0.05

    tab = visit("animate", color_scheme=scheme)
    darker, lighter = sorted([luminance(".hint", "color"), luminance("body", "backgroundColor")])
    assert lighter / darker > 4.5  # WCAG's AA
    tab.find("[name=camera]").focus()
    tab.page.keyboard.press("Shift+Tab")
    expect(tab.find("[name=frames]")).to_have_css("outline-style", "solid")
