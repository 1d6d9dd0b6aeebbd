"""Read the runs of earlier releases. Their files are left as they are.

Version 1 recorded only the script's options, so the tables here say what those meant. They never change.
"""

import json
from pathlib import Path
from typing import Any

import torch

FORMAT_VERSION = 2

_V1_DEFAULTS = {
    "config": "{}",
    "validation_share": 0.05,
    "seed": 0,
    "rollout_frames": 16,
    "generated_share": 0.55,
    "track_weight": 0.0,
}
_V1_INPUTS = ("set of videos", "number of processes")

_V1_ADAMW = {
    "optimizer": "adamw",
    "betas": (0.9, 0.999),
    "weight_decay": 0.0,
    "ema_decay": 0.0,
    "max_grad_norm": float("inf"),
    "augment": False,
    "train_batch_size": 64,
    "learning_rate": 5e-4,
    "schedule": "cosine",
}
_V1_MUON = {
    "optimizer": "muon",
    "betas": (0.9, 0.98),
    "weight_decay": 0.05,
    "ema_decay": 0.99,
    "max_grad_norm": 1.0,
    "augment": True,
    "lr_warmup_steps": 50,
    "schedule": "ramp",
}
_V1_RECIPES: dict[str, dict[str, Any]] = {
    "predictor": _V1_MUON | {"learning_rate": 1.5e-3, "train_batch_size": 9},
    "animator": _V1_MUON | {"learning_rate": 1e-3, "train_batch_size": 8},
    "stage 1": _V1_ADAMW | {"lr_warmup_steps": 100},
    "stage 2": _V1_ADAMW | {"learning_rate": 5e-5, "lr_warmup_steps": 10_000, "weight_decay": 0.01},
    "hao": _V1_ADAMW | {"train_batch_size": 32, "lr_warmup_steps": 0, "betas": (0.9, 0.99), "schedule": "constant"},
}
_V1_FINE_TUNING = {"learning_rate": 5e-4, "lr_warmup_steps": 20}

_V1_SCHEDULER = {"algorithm": "bridge", "num_train_timesteps": 100, "start_share": 0.5, "max_loss_weight": 20.0}
_V1_TRANSFORMER = {
    "shift": 1,
    "chunk_size": 64,
    "n_embd": 64,
    "n_layer": 768,
    "n_head": 16,
    "num_frequencies": 128,
    "max_freq_log2": 20,
    "dropout": 0.1,
}
_V1_PARTS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "predictor": {
        "autoencoder": ("MotionAutoencoder", {"width": 24}),
        "denoiser": ("ConvDenoiser", {"context_length": 4, "widths": [64, 64, 96], "horizon": 24}),
        "scheduler": ("CVFScheduler", _V1_SCHEDULER),
    },
    "animator": {"network": ("TrajectoryNetwork", {"widths": [80, 112, 128], "painter_width": 24, "grip_radius": 6.0})},
    "stage 1": {"autoencoder": ("VGGAutoencoder", {"latent_size": 64, "widths": [64, 128, 256, 512]})},
    "stage 2": {
        "denoiser": ("TransformerDenoiser", _V1_TRANSFORMER),
        "scheduler": ("CVFScheduler", _V1_SCHEDULER | {"algorithm": "paper", "start_share": 0.0, "noise_scale": 1.0}),
    },
    "hao": {"network": ("HaoNetwork", {"widths": [64, 128, 256, 512, 512]})},
}
_V1_WINDOWS = {"paper-kth": 4, "paper-bair-1": 1, "paper-bair-2": 2, "paper-h36m": 5, "paper-ucf101": 5}
_V1_BUNDLED: dict[str, dict[str, dict[str, Any]]] = {
    "cvf-predict-small": {"autoencoder": {"working_pixels": 49152}, "scheduler": {"noise_scale": 0.442}},
    "cvf-drag-small": {"network": {"working_pixels": 49152}},
}


def upgrade_record(content: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of a `Record`, from a `run.json` of any `version` up to this one."""
    if version == 1:
        content = _record_from_version_1(content)
    return content


def upgrade_optimizer(state: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    """Version 1 kept Muon and its AdamW as two optimisers, which are now the two groups of one."""
    if not (path := checkpoint / "optimizer_1.bin").exists():
        return state
    adamw = torch.load(path, "cpu", weights_only=True)
    (hidden,), (rest,) = state["param_groups"], adamw["param_groups"]
    offset = len(hidden["params"])
    return {
        "state": state["state"] | {offset + index: moments for index, moments in adamw["state"].items()},
        "param_groups": [hidden, rest | {"params": [offset + index for index in rest["params"]]}],
    }


def _record_from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    options = dict(content["settings"])
    inputs = {name: options.pop(name) for name in _V1_INPUTS}
    kind = _version_1_kind(options)
    recipe = dict(_V1_RECIPES[kind])
    if options["pretrained"] and recipe["optimizer"] == "muon":
        recipe |= _V1_FINE_TUNING
    recipe |= {name: options[name] for name in recipe if options.get(name) is not None}
    defaults = _V1_DEFAULTS | {"preset": {"predictor": "predict-small", "animator": "drag-small"}.get(kind)}
    return {
        "options": options,
        "given": [name for name, value in options.items() if value != defaults.get(name)],
        "recipe": recipe,
        "parts": _version_1_parts(options, kind),
        "inputs": inputs,
        "step": content["step"],
    }


def _version_1_kind(options: dict[str, Any]) -> str:
    """Each script had options of its own."""
    if "rollout_frames" in options:
        return "predictor" if options["preset"] == "predict-small" else "stage 2"
    if "generated_share" in options:
        return "animator" if options["preset"] == "drag-small" else "hao"
    return "stage 1"


def _version_1_parts(options: dict[str, Any], kind: str) -> dict[str, tuple[str, dict[str, Any]]]:
    if options["pretrained"] and options["pretrained"] not in _V1_BUNDLED:
        return {}  # the user's own checkpoint still says what its parts are
    of_preset: dict[str, dict[str, Any]] = {}
    if kind == "stage 1":
        of_preset["autoencoder"] = {"grey": options["preset"] == "paper-kth"}
    elif kind == "stage 2":
        of_preset["denoiser"] = {"context_length": _V1_WINDOWS[options["preset"]]}
    changes = _V1_BUNDLED.get(options["pretrained"]) or json.loads(options["config"])
    return {
        name: (class_name, config | of_preset.get(name, {}) | changes.get(name, {}))
        for name, (class_name, config) in _V1_PARTS[kind].items()
    }
