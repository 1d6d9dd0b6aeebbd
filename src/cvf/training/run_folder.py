"""A run's output folder: who may write to it, and its checkpoints."""

import json
import shutil
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from cvf.media import atomic

_FORMAT_VERSION = 1
_RECORD = "run.json"


def checkpoints(folder: Path) -> list[Path]:
    """The complete checkpoints, oldest first. One that is still being written has another name."""
    found = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdecimal()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def find_start(folder: Path, resume: str | None) -> Path | None:
    """The checkpoint to start from, if any. Refuses to start where that would overwrite something."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    used, saved = any(not path.name.startswith(".") for path in folder.glob("*")), checkpoints(folder)
    if used and not (resume and (folder / _RECORD).exists()):
        hint = ", or pass --resume_from_checkpoint latest to continue its run" * (folder / _RECORD).exists()
        raise ValueError(f"{folder} is already in use: choose another --output_dir{hint}")
    if resume in (None, "latest"):
        if not saved and ((folder / "model_index.json").exists() or (folder / "config.json").exists()):
            raise ValueError(f"{folder} holds a trained model and no checkpoint: choose another --output_dir")
        return saved[-1] if saved else None
    start = folder / str(resume) if (folder / str(resume)).is_dir() else Path(str(resume))
    if not (start / _RECORD).exists():
        raise FileNotFoundError(f"{resume} is not a training checkpoint")
    if used and not (saved and start.samefile(saved[-1])):
        raise ValueError(f"resuming from {start} would overwrite later work in {folder}: choose another --output_dir")
    return start


def write_record(folder: Path, settings: dict[str, Any], step: int = 0) -> None:
    with atomic(folder / _RECORD) as scratch:
        scratch.write_text(
            json.dumps({"format_version": _FORMAT_VERSION, "step": step, "settings": settings}, indent=2)
        )


def save_checkpoint(
    accelerator: Accelerator, folder: Path, settings: dict[str, Any], step: int, keep: int | None
) -> None:
    partial = folder / ".partial"
    if accelerator.is_main_process:
        shutil.rmtree(partial, ignore_errors=True)
    accelerator.wait_for_everyone()
    accelerator.save_state(str(partial))
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        write_record(partial, settings, step)
        partial.rename(folder / f"checkpoint-{step}")
        for old in checkpoints(folder)[:-keep] if keep else []:
            shutil.rmtree(old.rename(partial))


def load_checkpoint(accelerator: Accelerator, checkpoint: Path, settings: dict[str, Any]) -> int:
    """Restore a run that was made with the same `settings`, and return its step."""
    record = json.loads((checkpoint / _RECORD).read_bytes())
    if record["format_version"] != _FORMAT_VERSION:
        raise ValueError(f"{checkpoint} has format version {record['format_version']}: upgrade cvf")
    for key, value in json.loads(json.dumps(settings)).items():
        if (before := record["settings"].get(key, value)) != value:
            raise ValueError(f"cannot resume {checkpoint}: its {key} was {before}, and is now {value}")
    accelerator.load_state(str(checkpoint))
    return int(record["step"])
