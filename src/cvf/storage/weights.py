"""Read a model's weights, and build it from them strictly."""

import threading
from pathlib import Path
from typing import Any, Literal

import torch
from accelerate import init_empty_weights
from safetensors.torch import load_file
from torch import Tensor, nn

from cvf.storage.index import read_json

Precision = torch.dtype | Literal["auto"] | None
"""`"auto"` keeps the stored precision, and None is the part's default."""

_building = threading.Lock()  # `init_empty_weights` patches `nn.Module` while it is open


def read_weights(folder: Path, variant: str | None = None) -> dict[str, Tensor]:
    """The tensors of one file or of its shards. They map the files, so copy what is to be kept."""
    infix = f".{variant}" if variant else ""
    single = folder / f"diffusion_pytorch_model{infix}.safetensors"
    shard_list = folder / f"diffusion_pytorch_model.safetensors.index{infix}.json"
    if single.exists():
        return load_file(single)
    if not shard_list.exists():
        raise FileNotFoundError(f"it has no {single.name}")
    weights: dict[str, Tensor] = {}
    for shard in sorted(set(read_json(shard_list).get("weight_map", {}).values())):
        weights |= load_file(folder / Path(shard).name)
    return weights


def build_model(cls: Any, config: dict[str, Any], weights: dict[str, Tensor], dtype: Precision) -> Any:
    """Unlike `ModelMixin.from_pretrained`, this refuses a missing, surplus or damaged weight."""
    with _building, init_empty_weights(include_buffers=False):
        model = cls.from_config(config)
    if dtype == "auto":
        dtype = next((weight.dtype for weight in weights.values() if weight.is_floating_point()), None)
    dtype = dtype or torch.float32
    # Copied out of the file's mapping, so that saving over the checkpoint leaves this model as it is.
    copies = {key: w.to(dtype if w.is_floating_point() else w.dtype, copy=True) for key, w in weights.items()}
    model.load_state_dict(copies, assign=True)
    check_finite(model)
    return nn.Module.to(model, dtype).eval()  # also casts the buffers that are not stored


def check_finite(model: nn.Module) -> None:
    for key, weight in model.state_dict().items():
        # The sum is the quick test, and can overflow by itself.
        if not weight.sum().isfinite() and not weight.isfinite().all():
            raise ValueError(f"{key} is not finite")


def same_weights(first: dict[str, Tensor], second: dict[str, Tensor]) -> bool:
    """Whether the two are equal, but for one being rounded to a lower precision."""
    if first.keys() != second.keys():
        return False
    pairs = ((first[key].cpu(), second[key].cpu()) for key in first)
    return all(a.to(b.dtype).equal(b) or b.to(a.dtype).equal(a) for a, b in pairs)
