import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from helpers import psnr
from playwright.sync_api import expect


@contextmanager
def demo_process(folder, stop, *arguments):
    """`cvf demo`, offline and with its temporary files in `folder`. It is stopped by the signal `stop`."""
    with subprocess.Popen(
        [sys.executable, "-m", "cvf", "demo", *arguments],
        env=os.environ | {"TMPDIR": str(folder), "HF_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1"},
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore it
    ) as process:
        try:
            yield re.search(r"http://127.0.0.1:(\d+)/", process.stdout.readline())
            assert list(folder.rglob("mine.png"))
            process.send_signal(stop)
            assert process.wait(120) == 128 + stop
            assert not list(folder.rglob("mine.png")) + list(folder.glob("cvf-demo-*"))
        finally:
            process.kill()


def test_stopping_deletes_the_uploads_and_an_open_page_outlasts_a_restart(visit, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with demo_process(scratch, signal.SIGTERM) as address:
        tab = visit("animate", address[0])
        expect(tab.find(".without-sam")).to_be_visible()
        photo = tab.use_photo(tmp_path / "mine.png")
    tab.drag((0.5, 0.5), (0.55, 0.5))
    expect(tab.status).to_contain_text("No connection")
    with demo_process(scratch, signal.SIGINT, "--port", address[1]):
        assert psnr(tab.frames()[-1], photo) > 25
