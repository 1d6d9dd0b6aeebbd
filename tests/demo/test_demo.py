import json
import os
import shutil
from urllib.request import urlopen

import numpy as np
import pytest
from helpers import decode, encode, follow, pan, psnr, texture
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cvf.demo.app import launch

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def visit():
    server = launch(prevent_thread_lock=True, quiet=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def open_tab(tab, **options):
            page = browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options).new_page()
            page.route(lambda url: not url.startswith(server.local_url), lambda route: route.abort())
            page.goto(server.local_url)
            page.get_by_role("tab", name=tab).click()
            return page

        assert server.local_url.startswith("http://127.0.0.1:")
        yield open_tab
        browser.close()
    server.close()


def upload(page, name, path):
    with page.expect_file_chooser() as chooser:
        page.locator(f"#{name}-upload").click()
    chooser.value.set_files(path)


def use_photo(page, path, seed):
    Image.fromarray(photo := texture(300, 300, seed)).save(path)
    upload(page, "animate", path)
    expect(page.locator("#animate-canvas canvas")).to_have_attribute("height", "900")
    return photo


def on_screen(page, name, *points):
    canvas = page.locator(f"#{name}-canvas canvas")
    expect(canvas).to_have_attribute("width", "900")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]


def drag(page, name, start, end):
    start, end = on_screen(page, name, start, end)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=6)
    page.mouse.up()


def played(page, element, tmp_path, after=""):
    """The frames and the address of the video that is playing, once it is no longer the one at `after`."""
    video = f"document.querySelector('#{element} video')"
    page.wait_for_function(f"after => {video}?.currentTime > 0 && {video}.src !== after", arg=after)
    url = page.evaluate(f"{video}.src")
    (tmp_path / "played.mp4").write_bytes(urlopen(url).read())
    return decode(tmp_path / "played.mp4")[0], url


def test_two_visitors_each_get_their_own_drag(visit, tmp_path):
    pages, ends = [visit("Animate"), visit("Animate")], [(0.6, 0.5), (0.5, 0.4)]
    photos = [use_photo(page, tmp_path / "photo.png", seed) for seed, page in enumerate(pages)]
    for page, end in zip(pages, ends):
        drag(page, "animate", (0.5, 0.5), end)
    for page, photo, end in zip(pages, photos, ends):
        frames, _ = played(page, "animate-result", tmp_path)
        assert psnr(frames[0], photo) > 22
        np.testing.assert_allclose(follow([photo, *frames], (150, 150)), np.multiply(end, 300), atol=4)


def test_pin_undo_layers_download_and_clear(visit, tmp_path):
    def downloaded():
        with page.expect_download() as download:
            page.get_by_text("Download the trajectories").locator("visible=true").click()
        return [len(path) > 1 for path in json.loads(download.value.path().read_text())["trajectories"]]

    page = visit("Animate")
    drag(page, "animate", (0.5, 0.5), (0.6, 0.5))
    plain, url = played(page, "animate-result", tmp_path)
    drag(page, "animate", (0.4, 0.4), (0.4, 0.4))
    _, url = played(page, "animate-result", tmp_path, url)
    assert downloaded() == [True, False]
    page.locator("#animate-canvas .undo").click()
    _, url = played(page, "animate-result", tmp_path, url)
    assert downloaded() == [True]
    page.get_by_label("Show flow and mask").check()
    assert played(page, "animate-result", tmp_path, url)[0].shape[2] > 2 * plain.shape[2]
    page.locator("#animate-canvas .clear").click()
    expect(page.locator("#animate-result video")).to_have_count(0)


def test_steering_by_touch_on_a_phone(visit, tmp_path):
    page = visit("Steer", viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    upload(page, "steer", encode(tmp_path / "clip.mp4", pan(5, 200, 200, speed=1)))
    expect(page.locator("#steer-canvas canvas")).to_have_attribute("height", "900")
    screen = page.context.new_cdp_session(page)
    for index, (x, y) in enumerate(on_screen(page, "steer", (0.5, 0.4), (0.5, 0.5), (0.5, 0.55))):
        screen.send(
            "Input.dispatchTouchEvent",
            {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]},
        )
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    np.testing.assert_allclose(follow(played(page, "steer-result", tmp_path)[0][4:], (100, 80)), (100, 110), atol=4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_prediction_plays_beside_the_truth(visit, tmp_path):
    page = visit("Predict")
    page.locator("#predict").click()
    frames, _ = played(page, "prediction", tmp_path)
    ours, truth = np.split(frames[:, 28:], 2, axis=2)
    assert len(frames) == 21
    assert psnr(ours[4].copy(), truth[4]) > 30 > psnr(ours[-1].copy(), truth[-1])


def test_a_bad_upload_gets_a_readable_message(visit, tmp_path):
    page = visit("Animate")
    (tmp_path / "notes.jpg").write_text("not a photo")
    upload(page, "animate", tmp_path / "notes.jpg")
    message = page.locator(".toast-body")
    expect(message).to_contain_text("notes.jpg is not a video or image")
    expect(message).not_to_contain_text("/")
