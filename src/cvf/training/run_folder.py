"""A run's output folder: who may write to it, and its checkpoints."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from accelerate import Accelerator
from filelock import FileLock, Timeout
from torch.optim import Optimizer

from cvf.training import migrations
from cvf.training.record import RECORD_FILE, Record

_LOCK_FILE = ".run.lock"
_LOCK_SECONDS = 6  # the data loader's workers inherit the lock, and outlive a killed run by up to 5 seconds


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. A run that fails before it has written anything leaves nothing."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(_LOCK_SECONDS)
    except Timeout:
        raise ValueError(f"{folder} is in use by a run that is still going: choose another --output_dir") from None
    try:
        yield
    finally:
        lock.release()
        if not (folder / RECORD_FILE).exists():
            with suppress(OSError):  # another run has come in since
                (folder / _LOCK_FILE).unlink(missing_ok=True)
                for path in created:
                    path.rmdir()


def checkpoints(folder: Path) -> list[Path]:
    """The complete checkpoints, oldest first. One that is still being written has another name."""
    found = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdecimal()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def find_start(folder: Path, resume: str | None) -> Path | None:
    """The checkpoint to start from, if any. Refuses to start where that would overwrite something."""
    used, saved = any(not path.name.startswith(".") for path in folder.glob("*")), checkpoints(folder)
    holds_run = (folder / RECORD_FILE).exists()
    if used and not (resume and holds_run):
        hint = ", or pass --resume_from_checkpoint latest to continue its run" if holds_run else ""
        raise ValueError(f"{folder} is already in use: choose another --output_dir{hint}")
    if resume is None or resume == "latest":
        if not saved and ((folder / "model_index.json").exists() or (folder / "config.json").exists()):
            raise ValueError(f"{folder} holds a trained model and no checkpoint: choose another --output_dir")
        return saved[-1] if saved else None
    start = folder / resume if (folder / resume).is_dir() else Path(resume).expanduser()
    if not ((start / RECORD_FILE).exists() and (start / "optimizer.bin").exists()):
        raise FileNotFoundError(f"{resume} is not a training checkpoint")
    if used and not (saved and start.samefile(saved[-1])):
        raise ValueError(f"resuming from {start} would overwrite later work in {folder}: choose another --output_dir")
    return start


def save_checkpoint(accelerator: Accelerator, folder: Path, record: Record, keep: int | None) -> None:
    """Add a checkpoint, whole or not at all, and then delete all but the last `keep`."""
    partial = folder / ".partial"
    if accelerator.is_main_process:
        shutil.rmtree(partial, ignore_errors=True)
    accelerator.wait_for_everyone()
    accelerator.save_state(str(partial))
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        record.write(partial)
        partial.rename(folder / f"checkpoint-{record.step}")
        for old in checkpoints(folder)[:-keep] if keep else []:
            shutil.rmtree(old.rename(partial))


def load_checkpoint(accelerator: Accelerator, optimizer: Optimizer, checkpoint: Path) -> None:
    """Restore everything that `accelerator` has prepared, of which `optimizer` is the prepared optimiser."""
    scaler = accelerator.scaler
    if not (checkpoint / "scaler.pt").exists():  # a run that changes to fp16 starts with a new scaler
        accelerator.scaler = None
    with optimizer.optimizer.register_load_state_dict_pre_hook(  # type: ignore[attr-defined]
        lambda _, state: migrations.upgrade_optimizer(state, checkpoint)
    ):
        accelerator.load_state(str(checkpoint))
    accelerator.scaler = scaler
