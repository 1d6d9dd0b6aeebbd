"""Find a checkpoint."""

import os
import re
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

BUNDLED = Path(__file__).parent.parent / "checkpoints"
CHECKPOINT_FILES = ["model_index.json", "README.md", "*/config.json", "*/scheduler_config.json", "*/*.safetensors"]
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "token")


def locate(name: str | os.PathLike[str], **hub_options: Any) -> Path:
    """The folder of a checkpoint given as a local path, a bundled name or a Hub id."""
    path, bundled = Path(name).expanduser(), sorted(index.parent.name for index in BUNDLED.glob("*/model_index.json"))
    if name in bundled and not (path / "model_index.json").exists():
        return BUNDLED / path
    if path.is_dir():
        return path
    advice = f"the bundled checkpoints are {' and '.join(bundled)}"
    # `runs/typo` looks like a Hub id, but is not sent there when `runs` is a folder here.
    if (
        not isinstance(name, str)
        or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)
        or (path.parent.is_dir() and not hub_options)
    ):
        raise FileNotFoundError(f"no checkpoint folder {os.fspath(name)!r}; {advice}")
    try:
        return Path(snapshot_download(name, allow_patterns=CHECKPOINT_FILES, **hub_options))
    except OSError as error:
        reason = " ".join(str(error).split())[:300]
        raise OSError(f"{name!r} is no local folder and did not download from the Hub ({reason}); {advice}") from error
