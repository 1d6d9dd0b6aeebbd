"""What this machine computes quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch


def has_bfloat16(device: str | None = None) -> bool:
    """Whether bfloat16 is native on `device`: by default the GPU, if there is one."""
    if device != "cpu" and torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For small networks beside a busy encoder. torch's threads spin while they wait for one that has no core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@cache
def keep_freed_memory() -> None:
    """Freeing one large block tells glibc to reuse such blocks, where it would map each frame's memory afresh."""
    np.empty(31 << 20, np.uint8)
