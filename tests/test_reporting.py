import signal

import pytest

from cvf.media import atomic
from cvf.reporting import one_line_errors

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no hang-up")


@pytest.fixture
def on_hang_up():
    previous = signal.getsignal(signal.SIGHUP)
    yield lambda handler: signal.signal(signal.SIGHUP, handler)
    signal.signal(signal.SIGHUP, previous)


def write_until_the_terminal_closes(path):
    with one_line_errors(), atomic(path) as scratch:
        scratch.touch()
        signal.raise_signal(signal.SIGHUP)


def test_a_closed_terminal_leaves_nothing(tmp_path, on_hang_up):
    on_hang_up(lambda *_: None)
    with pytest.raises(SystemExit, match="129"):
        write_until_the_terminal_closes(tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())


def test_under_nohup_the_work_goes_on(tmp_path, on_hang_up):
    on_hang_up(signal.SIG_IGN)
    write_until_the_terminal_closes(tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").exists()
