"""Share out the `trajectories` of a call among the items of its batch."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from cvf.media import Size
from cvf.trajectories.files import read_file
from cvf.trajectories.points import Trajectories, check_trajectories

_ForOneImage = Trajectories | str | os.PathLike[str]
TrajectoriesInput = _ForOneImage | Sequence[_ForOneImage]  # what a pipeline takes


def for_batch(trajectories: TrajectoriesInput, batch: int, *, size: Size) -> list[list[np.ndarray]]:
    """One checked list for each item of a batch of images of `size` `(height, width)`."""
    checked = []
    for item in _items(trajectories, batch):
        points = read_file(item, size) if isinstance(item, str | os.PathLike) else item
        checked.append(check_trajectories(points, size=size))
    if not any(checked):
        raise ValueError("the list of trajectories is empty")
    return checked


def _items(trajectories: TrajectoriesInput, batch: int) -> Sequence[object]:
    if isinstance(trajectories, np.ndarray | Tensor) and trajectories.ndim == 4 and len(trajectories) == batch:
        return [item[None] for item in trajectories]  # the fourth axis marks a tracker's order
    if isinstance(trajectories, list | tuple) and len(trajectories) == batch:
        return trajectories if batch > 1 or _is_for_an_image(trajectories[0]) else [trajectories]
    if batch > 1:
        raise ValueError(f"a batch of {batch} needs {batch} lists of trajectories, one for each item")
    return [trajectories]


def _is_for_an_image(value: object) -> bool:
    """Whether `value` is a whole list of trajectories (or a file of them) and not just one."""
    if isinstance(value, str | os.PathLike):
        return bool(os.path.splitext(value)[1][1:].isalpha())  # a file's name, and not the text of a drag
    return _axes(value) > 2


def _axes(value: object) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_axes(value[0]) if value else 0)
    return 1 if isinstance(value, Mapping) else getattr(value, "ndim", 0)
