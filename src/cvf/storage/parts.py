"""Load single parts."""

import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download

from cvf.models.frame_autoencoders import FrameAutoencoder, KLAutoencoder, VGGAutoencoder
from cvf.storage.locations import BUNDLED
from cvf.storage.registry import part_class
from cvf.storage.weights import load_model


def load_part(folder: Path, name: str, class_name: str, dtype: torch.dtype | None) -> Any:
    """Load the part `name` from its subfolder."""
    cls = part_class(name, class_name)
    return cls.from_pretrained(folder / name) if name == "scheduler" else load_model(cls, folder / name, dtype)


def bundled_animator() -> Any:
    return load_part(BUNDLED / "cvf-drag-small", "network", "TrajectoryNetwork", None)


def load_autoencoder(name: str, size: tuple[int, int]) -> FrameAutoencoder:
    """A stage-1 result or an `AutoencoderKL`, from a folder or a Hub id, for frames of `size`."""
    files = ["config.json", "diffusion_pytorch_model.safetensors"]
    folder = Path(name) if Path(name).parent.is_dir() else Path(snapshot_download(name, allow_patterns=files))
    if not (folder / "config.json").exists():
        raise FileNotFoundError(f"{name} holds no autoencoder: it has no config.json")
    if json.loads((folder / "config.json").read_bytes()).get("_class_name") != "AutoencoderKL":
        model = load_model(VGGAutoencoder, folder)
        if tuple(model.config.size) != size:
            raise ValueError(f"{name} was trained on frames of {tuple(model.config.size)}, not {size}")
        return model
    from diffusers import AutoencoderKL

    vae = AutoencoderKL.from_pretrained(folder, use_safetensors=True)  # renames the weights of older files
    with torch.device("meta"):
        model = KLAutoencoder({key: value for key, value in vae.config.items() if not key.startswith("_")}, size)
    model.vae = vae
    return model.eval()
