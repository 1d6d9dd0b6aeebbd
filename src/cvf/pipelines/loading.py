"""Find a checkpoint and load its parts. Only the classes listed here are ever built, and only from safetensors."""

import importlib
import json
import os
import re
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download

from cvf.models.weights import load_model

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent.parent / "checkpoints"
CHECKPOINT_FILES = ["model_index.json", "README.md", "*/config.json", "*/scheduler_config.json", "*/*.safetensors"]
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "token")

PIPELINES = {
    "VideoPredictionPipeline": "cvf.pipelines.prediction",
    "TrajectoryToVideoPipeline": "cvf.pipelines.animation",
}
_ANIMATORS = {"TrajectoryNetwork": "cvf.models.trajectory_network"}
_PARTS = {
    "autoencoder": {
        "MotionAutoencoder": "cvf.models.motion_autoencoder",
        "VGGAutoencoder": "cvf.models.frame_autoencoders",
        "KLAutoencoder": "cvf.models.frame_autoencoders",
    },
    "denoiser": {"ConvDenoiser": "cvf.models.conv_denoiser", "TransformerDenoiser": "cvf.models.transformer_denoiser"},
    "scheduler": {"CVFScheduler": "cvf.scheduler"},
    "network": _ANIMATORS | {"HaoNetwork": "cvf.models.hao_network"},
    "animator": _ANIMATORS,
}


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


def read_index(folder: Path) -> dict[str, Any]:
    try:
        index = json.loads((folder / "model_index.json").read_bytes())
    except FileNotFoundError:
        raise FileNotFoundError(f"{folder} is not a checkpoint: it has no model_index.json") from None
    except ValueError as error:
        raise ValueError(f"{folder / 'model_index.json'} is damaged: {error}") from error
    if not isinstance(index, dict) or index.get("_class_name") not in list(PIPELINES):
        raise ValueError(f"{folder} does not hold a cvf pipeline")
    if (version := index.get("format_version")) != FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version} and this cvf reads {FORMAT_VERSION}: upgrade cvf")
    return index


def part_class(name: str, class_name: str) -> Any:
    if class_name not in _PARTS[name]:
        raise ValueError(f"{class_name!r} cannot be the {name}; it must be one of {', '.join(_PARTS[name])}")
    return getattr(importlib.import_module(_PARTS[name][class_name]), class_name)


def load_part(folder: Path, name: str, class_name: str, dtype: torch.dtype | None) -> Any:
    """Load the part `name` from its subfolder."""
    cls = part_class(name, class_name)
    return cls.from_pretrained(folder / name) if name == "scheduler" else load_model(cls, folder / name, dtype)


def bundled_animator() -> Any:
    return load_part(BUNDLED / "cvf-drag-small", "network", "TrajectoryNetwork", None)
