"""Load a model's weights strictly."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file


def load_model(cls: Any, folder: Path, dtype: torch.dtype | None = None) -> Any:
    """Unlike `ModelMixin.from_pretrained`, this refuses a missing, surplus or damaged weight."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("_class_name") != cls.__name__:
            raise ValueError(f"it holds a {config.get('_class_name')}, not a {cls.__name__}")
        with torch.device("meta"):
            model = cls.from_config(config)
        # Copied out of the file's mapping, so that saving over the checkpoint leaves this model as it is.
        stored = load_file(folder / "diffusion_pytorch_model.safetensors")
        weights = {
            key: w.to(dtype or torch.float32 if w.is_floating_point() else w.dtype, copy=True)
            for key, w in stored.items()
        }
        model.load_state_dict(weights, assign=True)
        if damaged := [
            key for key, weight in weights.items() if not weight.sum().isfinite() and not weight.isfinite().all()
        ]:
            raise ValueError(f"{damaged[0]} is not finite")
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise ValueError(f"cannot load {folder}: {' '.join(str(error).split())[:400]}") from error
    return model.eval()
