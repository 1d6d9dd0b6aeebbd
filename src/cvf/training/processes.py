"""The processes of a run: their device, precision and threads, and how they agree."""

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import cv2
import psutil
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.commands.config import default_config_file
from accelerate.utils import broadcast_object_list, is_torch_version

from cvf.evaluation.sharing import PATIENCE
from cvf.hardware import has_bfloat16, keep_freed_memory

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_APPLE_TORCH = "2.13"  # the first that has the gradient of `grid_sample` on Apple's GPU


def make_accelerator(folder: Path, mixed_precision: str) -> Accelerator:
    """An `Accelerator` that logs under `folder`."""
    on_cpu = torch.backends.mps.is_available() and is_torch_version("<", _APPLE_TORCH)
    if on_cpu:
        logger.warning("Training on the CPU: Apple's GPU needs torch %s or later.", _APPLE_TORCH)
    if mixed_precision == "auto":
        mixed_precision = _launchers_precision() or ("bf16" if has_bfloat16() else "no")
    return Accelerator(
        cpu=on_cpu,
        mixed_precision=mixed_precision,
        log_with="tensorboard",
        project_dir=folder,
        kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)],
    )


def _launchers_precision() -> str | None:
    """What the user told `accelerate launch`, by its option or its config file."""
    precision = os.environ.get("ACCELERATE_MIXED_PRECISION")
    if precision != "no" or os.path.isfile(default_config_file):
        return precision
    # The launcher also passes on "no" when it was told nothing. Only its command line shows the difference.
    command = " ".join(psutil.Process(os.getppid()).cmdline())
    return precision if re.search(r"--mixed.precision[ =]no\b|--config.file", command) else None


def use_cores(threads: int | None) -> None:
    """By default the machine's processes share its cores; `accelerate launch` would leave each with one thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    torch.set_num_threads(threads or max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    keep_freed_memory()


def describe_hardware(accelerator: Accelerator) -> str:
    device = accelerator.device
    if device.type == "cpu":
        worker = f"{torch.get_num_threads()} CPU thread(s)"
    else:
        worker = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{accelerator.num_processes} x {worker}"


def on_main_process(accelerator: Accelerator, function: Callable[[], Result]) -> Result:
    """Call `function` in the main process alone. Every process gets its result, or its refusal."""
    outcome: Result | ValueError | OSError | None = None
    if accelerator.is_main_process:
        try:
            outcome = function()
        except (ValueError, OSError) as error:
            outcome = error
    (shared,) = broadcast_object_list([outcome])
    if isinstance(shared, ValueError | OSError):
        raise shared
    return shared
