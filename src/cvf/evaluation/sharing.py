"""Share work among the processes that `accelerate launch` started."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import islice, zip_longest
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object
from torch import distributed

Item = TypeVar("Item")
Result = TypeVar("Result")

# One process may decode videos for hours while another has finished and waits. NCCL's default is ten minutes.
PATIENCE = timedelta(days=1)


def map_shared(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. Every process passes the same items, computes its share and gets all."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return list(map(function, items))
    state = PartialState()
    shares = gather_object([list(map(function, islice(items, state.process_index, None, state.num_processes)))])
    return [result for turn in zip_longest(*shares) for result in turn if result is not None]
