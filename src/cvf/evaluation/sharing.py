"""Share work among the processes that `accelerate launch` started."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from torch import accelerator, distributed

Item = TypeVar("Item")
Result = TypeVar("Result")

# One process may decode videos for hours while another has finished and waits. NCCL's default is ten minutes.
PATIENCE = timedelta(days=1)


def join_processes() -> None:
    """Meet the other processes, if a launcher has started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:
        on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not accelerator.is_available()
        is_new, state = not _joined(), PartialState(cpu=on_cpu, timeout=PATIENCE)
        if is_new:  # a group's threads abort the process if they outlive the interpreter
            atexit.register(state.destroy_process_group)


def is_main_process() -> bool:
    return not _joined() or distributed.get_rank() == 0


def own_share(items: Iterable[Item]) -> Iterator[Item]:
    """Of the `items` that every process has, those that are this one's to work on."""
    return islice(items, distributed.get_rank(), None, distributed.get_world_size()) if _joined() else iter(items)


def gather(own: dict[int, Result]) -> list[Result]:
    """The results of all processes, in the order of their numbers."""
    shares = [own]
    if _joined():
        shares *= distributed.get_world_size()
        distributed.all_gather_object(shares, own)
    results = {number: result for share in shares for number, result in share.items()}
    return [results[number] for number in sorted(results)]


def map_shared(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. Every process passes the same items, computes its share and gets all."""
    return gather({number: function(item) for number, item in own_share(enumerate(items))})


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
