"""How the command line and the training scripts end when something is wrong."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

BAD_INPUT = (ValueError, OSError, FloatingPointError, MemoryError)
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]  # Windows has no hang-up


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Report bad input as one line and exit status 1, and let scratch files be removed when the process is stopped."""
    logger = logging.getLogger("cvf")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    heeded = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]  # nohup ignores a closed terminal
    previous = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in heeded}
    try:
        yield
    except (*BAD_INPUT, ModuleNotFoundError) as error:
        sys.exit(f"cvf: error: {one_line(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)
