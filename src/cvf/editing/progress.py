"""The bar that an edit shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from tqdm.auto import tqdm


@contextmanager
def frame_progress(seconds: float | None, rate: Fraction, more: int, shown: bool) -> Iterator[tqdm]:
    """For `seconds` at `rate` and `more` frames. A header only roughly tells how many there are."""
    total = None if seconds is None else round(seconds * rate) + more
    with tqdm(total=total, unit="frame", disable=not shown) as bar:
        yield bar
        bar.total = bar.n
