"""Leave out the frames that only repeat the one before, so that motion can be drawn in their place."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import TypeVar

import numpy as np

from cvf.between import View
from cvf.motion import is_cut, repeated_frames

AnyView = TypeVar("AnyView", bound=View)

_REACH = 5  # frames on either side, against whose changes a repeat is judged
_MOST_REPEATS = 3  # in a row. More are a standstill


def without_repeats(views: Iterable[AnyView]) -> Iterator[AnyView]:
    """The last frame of each shot stays, since there is nothing to draw towards after it."""
    for shot in _shots(views):
        run: list[AnyView] = []
        for view, repeats in _marked(shot):
            if repeats:
                run.append(view)
                continue
            if len(run) > _MOST_REPEATS:
                yield from run
            run.clear()
            yield view
        yield from run


def _shots(views: Iterable[AnyView]) -> Iterator[Iterator[AnyView]]:
    number, previous = 0, None

    def shot_number(view: AnyView) -> int:
        nonlocal number, previous
        if previous is not None and is_cut(previous, view.small):
            number += 1
        previous = view.small
        return number

    return (shot for _, shot in groupby(views, shot_number))


def _marked(shot: Iterator[AnyView]) -> Iterator[tuple[AnyView, bool]]:
    behind: deque[np.ndarray] = deque(maxlen=_REACH)
    ahead = deque(islice(shot, _REACH))
    while ahead:
        repeats = repeated_frames([*behind, *(view.small for view in ahead)])[len(behind)]
        view = ahead.popleft()
        yield view, bool(repeats)
        behind.append(view.small)
        ahead.extend(islice(shot, 1))
