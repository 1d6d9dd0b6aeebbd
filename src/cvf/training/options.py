"""The options of the three training scripts."""

import json
import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from cvf.extras import require
from cvf.presets import FINE_TUNING, Preset
from cvf.storage.registry import part_class

_MINIMA = {"lr_warmup_steps": 0, "dataloader_num_workers": 0, "seed": 0}
# Options that may change when a run is resumed. The data are compared by their content instead of their path.
_FREE = {
    "data",
    "output_dir",
    "max_train_steps",
    "mixed_precision",
    "checkpointing_steps",
    "checkpoints_total_limit",
    "resume_from_checkpoint",
    "validation_steps",
    "threads",
    "dataloader_num_workers",
    "cache_dir",
    "push_to_hub",
    "hub_model_id",
    "hub_public",
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Options left as None come from the preset."""

    data: str
    """A folder tree of videos, frame folders or arrays, or a `datasets` data set."""
    output_dir: Path
    """A new or empty folder. It loads with `from_pretrained` when the run ends."""
    preset: str
    """A row of `cvf.presets.PRESETS`."""
    pretrained: str | None = None
    """A checkpoint to fine-tune: a folder, a bundled name or a Hub id."""
    config: str = "{}"
    """JSON changes to the preset's models, such as '{"denoiser": {"n_layer": 8}}'."""
    resolution: tuple[int, int] | None = None
    """Height and width to train at."""
    layout: str | None = None
    """How to read the data: folder, kth, bair, h36m, ucf101, kitti, push, moving-mnist or moving-mnist-random."""
    rollout_frames: int | None = None
    """How far ahead each example predicts. By default the preset's, or as far as short videos allow."""
    max_train_steps: int | None = None
    train_batch_size: int | None = None
    """For each process."""
    learning_rate: float | None = None
    lr_warmup_steps: int | None = None
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    """auto is what `accelerate launch` was told, or else bf16 where the hardware has it."""
    checkpointing_steps: int = 500
    checkpoints_total_limit: int | None = None
    """Delete this run's older checkpoints beyond this many."""
    resume_from_checkpoint: str | None = None
    """latest, or a checkpoint folder."""
    validation_share: float = 0.05
    """Share of the videos held out."""
    validation_steps: int = 500
    seed: int = 0
    threads: int | None = None
    """CPU threads for each process. By default the processes share the cores."""
    dataloader_num_workers: int = 1
    """Processes that prepare batches, on Linux."""
    cache_dir: Path | None = None
    """Where decoded videos are kept. By default under the Hugging Face cache."""
    push_to_hub: bool = False
    hub_model_id: str | None = None
    """By default the name of the output folder."""
    hub_public: bool = False
    """Allow a public repository. Without this, a new one is private and a public one is refused."""

    def shaping(self) -> dict[str, Any]:
        """The options that shape the weights."""
        return {option.name: getattr(self, option.name) for option in fields(self) if option.name not in _FREE}

    def given(self) -> list[str]:
        """Those of them that are not at their defaults."""
        defaults = {option.name: option.default for option in fields(self)}
        return [name for name, value in self.shaping().items() if value != defaults[name]]

    def _check(self) -> None:
        for option in fields(self):
            value, minimum = getattr(self, option.name), _MINIMA.get(option.name, 1)
            if type(value) is int and option.type in (int, int | None) and value < minimum:
                raise ValueError(f"--{option.name} must be at least {minimum}, got {value}")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise ValueError(f"--learning_rate must be positive, got {self.learning_rate}")
        if not 0 <= self.validation_share < 1:
            raise ValueError(f"--validation_share must be at least 0 and below 1, got {self.validation_share}")
        if self.resolution and any(side < 32 or side % 16 for side in self.resolution):
            raise ValueError(f"--resolution takes multiples of 16 from 32 up, got {self.resolution}")

    def apply(self, preset: Preset) -> Preset:
        """`preset` with these options' changes."""
        self._check()
        recipe = preset.recipe
        changes: dict[str, Any] = dict(FINE_TUNING) if self.pretrained and recipe.optimizer == "muon" else {}
        changes |= {f.name: value for f in fields(recipe) if (value := getattr(self, f.name, None)) is not None}
        try:
            config = dict(json.loads(self.config))
            parts = {name: (cls, own | config.pop(name, {})) for name, (cls, own) in preset.parts.items()}
        except (ValueError, TypeError) as error:
            raise ValueError(f"--config must be a JSON object of objects: {error}") from error
        if config:
            raise ValueError(f"--config names {', '.join(config)}, but {self.preset} has {', '.join(parts)}")
        if self.pretrained and parts != preset.parts:
            raise ValueError("--config cannot change a --pretrained model")
        framing = replace(preset.framing, size=self.resolution or preset.framing.size)
        layout = self.layout or preset.layout
        return replace(preset, parts=parts, framing=framing, recipe=replace(recipe, **changes), layout=layout)


@dataclass(frozen=True, kw_only=True)
class PredictorOptions(Options):
    """Train or fine-tune a video predictor."""

    preset: str = "predict-small"
    autoencoder: str | None = None
    """A stage-1 result or, for the paper's presets, an AutoencoderKL: a folder or Hub id."""
    autoencoder_steps: int | None = None
    """For latent-small: the length of stage 1. The other options are for stage 2."""
    context_frames: int | None = None
    """Frames that a new model reads before it predicts."""

    def apply(self, preset: Preset) -> Preset:
        preset = super().apply(preset)
        if self.autoencoder_steps:
            if not (preset.stage_1 and preset.stage_1.in_same_run) or self.autoencoder or self.pretrained:
                raise ValueError("--autoencoder_steps is for a run of latent-small that trains its own autoencoder")
            recipe = replace(preset.stage_1.recipe, max_train_steps=self.autoencoder_steps)
            preset = replace(preset, stage_1=replace(preset.stage_1, recipe=recipe))
        if self.context_frames and "denoiser" in preset.parts:
            if self.pretrained:
                raise ValueError("--context_frames cannot change a --pretrained model")
            extra = part_class("autoencoder", preset.parts["autoencoder"][0]).extra_frames
            if self.context_frames <= extra:
                raise ValueError(f"--context_frames must be at least {extra + 1} for {self.preset}")
            cls, config = preset.parts["denoiser"]
            denoiser = (cls, config | {"context_length": self.context_frames - extra})
            preset = replace(preset, parts=preset.parts | {"denoiser": denoiser})
        return preset


@dataclass(frozen=True, kw_only=True)
class AnimatorOptions(Options):
    """Train or fine-tune a photo animator."""

    preset: str = "drag-small"
    generated_share: float = 0.55
    """Share of the default model's examples that are generated scenes."""
    teacher: str | None = None
    """A DINOv2 model, such as facebook/dinov2-small, that outlines real objects for those scenes."""
    backbone: str | None = None
    """A ResNet-18, such as microsoft/resnet-18. By default its frozen copy in the bundled animator."""
    track_weight: float = 0.0
    """For Hao's presets: a loss on the flow at the tracks' ends. Not in the paper, but it speeds up a short run."""

    def apply(self, preset: Preset) -> Preset:
        preset = super().apply(preset)
        if self.track_weight and "tracks" in preset.recipe.loss_weights:
            weights = preset.recipe.loss_weights | {"tracks": self.track_weight}
            preset = replace(preset, recipe=replace(preset.recipe, loss_weights=weights))
        return preset


@dataclass(frozen=True, kw_only=True)
class AutoencoderOptions(Options):
    """Train a preset's autoencoder alone (stage 1)."""

    preset: str = "paper-kth"


AnyOptions = TypeVar("AnyOptions", bound=Options)


def parse_options(cls: type[AnyOptions]) -> AnyOptions:
    """Read `cls` from the command line."""
    tyro = require("tyro", "train")
    return tyro.cli(cls, use_underscores=True, config=(tyro.conf.FlagCreatePairsOff,))
