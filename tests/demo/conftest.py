import json
import os
import shutil

import pytest
from helpers import decode, texture
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cvf.demo.app import serving, temporary_store

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 120_000  # milliseconds, for a busy machine
expect.set_options(timeout=PATIENCE)


class Tab:
    """One tab of the page, as a visitor uses it."""

    def __init__(self, page, name):
        self.page, self.name, self.find = page, name, page.locator(f"#{name}").locator
        self.video, self.status = self.find(".result video"), self.find(".status")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def set(self, **values):
        for name, value in values.items():
            self.find(f"[name={name}]").fill(str(value))

    def upload(self, path):
        self.find("[type=file]").set_input_files(path)

    def use_photo(self, path, photo=None, seed=0):
        photo = texture(160, 160, seed) if photo is None else photo
        Image.fromarray(photo).save(path)
        self.upload(path)
        expect(self.status).to_contain_text("Drag on the photo")
        return photo

    def on_screen(self, *points):
        expect(self.find("canvas")).to_have_js_property("inert", False)
        self.find("canvas").scroll_into_view_if_needed()
        box = self.find("canvas").bounding_box()
        return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]

    def drag(self, *points):
        start, *others = self.on_screen(*points)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point, steps=2)
        self.page.mouse.up()

    def playing(self):
        """Wait until the result of the last change plays."""
        self.find(".video-file[href], .status.error").wait_for()
        assert not self.status.text_content().strip()
        self.page.wait_for_function("video => video.played.length > 0", arg=self.video.element_handle())

    def download(self, link=".video-file"):
        self.playing()
        with self.page.expect_download() as download:
            self.find(link).click()
        return download.value.path()

    def frames(self):
        return decode(self.download())[0]

    def paths(self):
        return json.loads(self.download(".paths-file").read_text())["trajectories"]

    def expect_captions(self, seconds, captions):
        self.video.evaluate("(video, seconds) => { video.pause(); video.currentTime = seconds }", seconds)
        expect(self.find(".captions span")).to_have_text(captions)

    def colour(self, x, y):
        """What the picture shows at a point, with all that is drawn over it."""
        read = "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data].slice(0, 3)"
        return self.find("canvas").evaluate(read, [x, y])


@pytest.fixture(scope="package")
def store():
    with temporary_store() as store:
        yield store


@pytest.fixture(scope="package")
def url(store, animator):
    with serving(store, animator) as url:
        assert url.startswith("http://127.0.0.1:")
        yield url


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    fake_camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=fake_camera)


@pytest.fixture
def visit(browser, url):
    """Open a tab as a new visitor. The page may raise no error, and may ask nothing of another host."""
    contexts, faults = [], []

    def open_tab(name, address=url, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options))
        contexts[-1].set_default_timeout(PATIENCE)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: address in request.url or faults.append(request.url))
        page.goto(f"{address}?tab={name}")
        page.locator(f"#{name}").wait_for()
        return Tab(page, name)

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults
