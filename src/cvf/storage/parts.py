"""Load one part of a pipeline, from safetensors only."""

import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from cvf.storage import migrations, terms
from cvf.storage.cards import CARD
from cvf.storage.errors import one_line
from cvf.storage.files import CONFIG, SCHEDULER_CONFIG, SEGMENTER_WEIGHTS, is_weights, variant_of, variants_in
from cvf.storage.index import INDEX, read_json
from cvf.storage.locations import BUNDLED, Location, find
from cvf.storage.registry import part_class
from cvf.storage.weights import Precision, build_model, check_finite, read_weights

SEGMENTER_FILES = [CONFIG, SEGMENTER_WEIGHTS]
_LOAD_ERRORS = (OSError, ValueError, TypeError, RuntimeError, SafetensorError)


def config_name(part: str) -> str:
    return SCHEDULER_CONFIG if part == "scheduler" else CONFIG


def variants(location: Location) -> set[str | None]:
    """The variants of the weights in a part's folder. None is the plain one."""
    return variants_in(name for name in location.names() if "/" not in name)


def needed_files(part: str, location: Location, variant: str | None) -> list[str]:
    if part == "segmenter":
        return SEGMENTER_FILES
    weights = [name for name in location.names() if "/" not in name and is_weights(name)]
    return [config_name(part), *(name for name in weights if variant_of(name) == variant)]


def read_config(part: str, location: Location) -> dict[str, Any]:
    if config_name(part) not in location.names():
        raise FileNotFoundError(f"{location.name} holds no {part}: it has no {config_name(part)}")
    return read_json(location.fetch(config_name(part)) / config_name(part))


def stored_class(part: str, location: Location) -> Any:
    """The class of a part that stands alone, without an index. Only its config is downloaded."""
    config = read_config(part, location)
    if part != "segmenter":
        if "_class_name" not in config:
            raise ValueError(f"{location.name} holds no {part}: its {config_name(part)} names no class")
        return part_class(part, str(config["_class_name"]))
    cls = part_class(part, "Segmenter")
    cls.check_config(config, location.name)
    return cls


def load_part(
    part: str,
    cls: Any,
    folder: Path,
    *,
    version: int = 1,
    variant: str | None = None,
    dtype: Precision = None,
    device: str = "cpu",
) -> Any:
    """Load a `cls` from its `folder`, which has the format `version`. `device` is where it will run."""
    try:
        if part == "segmenter":
            segmenter = cls.from_pretrained(folder, dtype=dtype, device=device)
            check_finite(segmenter)
            return segmenter
        config = read_json(folder / config_name(part))
        weights = {} if part == "scheduler" else read_weights(folder, variant)
        for migration in migrations.migrations_from(version):
            migration.part(config, weights)
        if config.get("_class_name") != cls.__name__:
            raise ValueError(f"it holds a {config.get('_class_name')}, not a {cls.__name__}")
        if part == "scheduler":
            return cls.from_config(config)
        model = build_model(cls, config, weights, dtype)
    except _LOAD_ERRORS as error:
        raise ValueError(f"cannot load {folder}: {one_line(error)}") from error
    if terms.card_restricts(folder):
        terms.restrict(model)
    return model


def bundled_animator() -> Any:
    location = Location("cvf-drag-small", BUNDLED / "cvf-drag-small") / "network"
    return load_part("network", stored_class("network", location), location.fetch())


def load_autoencoder(name: str | os.PathLike[str], size: tuple[int, int]) -> Any:
    """A trained autoencoder for frames of `size`, from a folder or a Hub id.

    `name` holds a stage-1 result or a diffusers `AutoencoderKL`, or is a pipeline with one in `autoencoder/` or `vae/`.
    """
    location = find(name)
    for subfolder in ("autoencoder", "vae"):
        if CONFIG not in location.names() and f"{subfolder}/{CONFIG}" in location.names():
            location.fetch(f"{subfolder}/{CONFIG}", INDEX, CARD)  # the pipeline's card states its parts' terms
            location = location / subfolder
    config = read_config("autoencoder", location)
    is_kl = config.get("_class_name") == "AutoencoderKL"
    cls = None if is_kl else stored_class("autoencoder", location)
    if not is_kl and "size" not in config:
        raise ValueError(f"{name} holds a {config['_class_name']}, which is not an autoencoder of single frames")
    if not is_kl and tuple(config["size"]) != tuple(size):
        raise ValueError(f"{name} was trained on frames of {tuple(config['size'])}, not {size}")
    stored = variants(location)
    variant = None if None in stored else min(map(str, stored), default=None)
    folder = location.fetch(*needed_files("autoencoder", location, variant), CARD)
    return _load_kl(folder, variant, size) if is_kl else load_part("autoencoder", cls, folder, variant=variant)


def _load_kl(folder: Path, variant: str | None, size: tuple[int, int]) -> Any:
    from diffusers import AutoencoderKL

    try:
        # diffusers' own loader, because it renames the weights of older files.
        vae, report = AutoencoderKL.from_pretrained(
            folder, variant=variant, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"the weight {min(report['missing_keys'])} is missing")
        check_finite(vae)
    except _LOAD_ERRORS as error:
        raise ValueError(f"cannot load {folder}: {one_line(error)}") from error
    config = {key: value for key, value in vae.config.items() if not key.startswith("_")}
    with torch.device("meta"):
        model = part_class("autoencoder", "KLAutoencoder")(config, size)
    model.vae = vae
    return model.eval()
