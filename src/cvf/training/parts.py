"""Build the models that a run starts from: a preset's, untrained, or a checkpoint's."""

import inspect
import math
from typing import Any, TypeVar

from cvf.pipelines.base import CVFPipeline
from cvf.presets import Preset
from cvf.storage import terms
from cvf.storage.parts import load_autoencoder
from cvf.storage.registry import part_class
from cvf.training.run import Run

Pipeline = TypeVar("Pipeline", bound=CVFPipeline)
_LATENT_FACTS = ("latent_size", "latent_channels")  # of a vector, and of a map


def new_part(preset: Preset, name: str, **facts: Any) -> Any:
    """The preset's part `name`, untrained. Its class takes what it needs of `facts` and of the frames' size."""
    if name not in preset.parts:
        raise ValueError(f"this preset has no {name}: it is for another training script")
    class_name, config = preset.parts[name]
    cls = part_class(name, class_name)
    settings = inspect.signature(cls).parameters
    if unknown := config.keys() - settings.keys():
        raise ValueError(f"{class_name} has no setting {min(unknown)}; it has {', '.join(settings)}")
    facts = {"size": preset.framing.size, "working_pixels": math.prod(preset.framing.size)} | facts
    return cls(**{key: value for key, value in facts.items() if key in settings} | config)


def predictors_autoencoder(preset: Preset, trained: str | None) -> Any:
    """The one in the folder or Hub repository `trained`, or an untrained one if this run can train it."""
    if not preset.frozen_autoencoder:
        if trained:
            raise ValueError("--autoencoder is for the paper's presets; this one trains its own")
        return new_part(preset, "autoencoder")
    _, config = preset.parts["autoencoder"]
    if name := trained or config.get("pretrained"):
        return load_autoencoder(name, preset.framing.size)
    if preset.stage_1 and preset.stage_1.in_same_run:
        return new_part(preset, "autoencoder")
    raise ValueError("this preset needs --autoencoder: run examples/train_autoencoder.py, or name an AutoencoderKL")


def new_denoiser(preset: Preset, autoencoder: Any) -> Any:
    """The preset's denoiser, untrained, for the latents of `autoencoder`."""
    facts = {name: getattr(autoencoder, name) for name in _LATENT_FACTS if hasattr(autoencoder, name)}
    return new_part(preset, "denoiser", **facts)


def pretrained_pipeline(run: Run[Any], cls: type[Pipeline], trained_part: str) -> Pipeline:
    """The checkpoint that `--pretrained` names, whose `trained_part` must be of the preset's class."""
    pipe = cls.from_pretrained(run.options.pretrained)
    if run.resumed:  # that name may stand for a newer model by now, so build the parts that the checkpoint fits
        recorded = {name: new_part(run.preset, name) for name in run.resumed.parts}
        if terms.is_restricted(pipe) and trained_part in recorded:
            terms.restrict(recorded[trained_part])
        pipe = cls.from_pretrained(run.options.pretrained, **recorded)
    _check_class(pipe.components[trained_part], run.preset, trained_part)
    return pipe


def pretrained_autoencoder(run: Run[Any]) -> Any:
    """The stage-1 result that `--pretrained` names."""
    autoencoder = load_autoencoder(run.options.pretrained, run.preset.framing.size)
    _check_class(autoencoder, run.preset, "autoencoder")
    return autoencoder


def _check_class(part: object, preset: Preset, name: str) -> None:
    expected, _ = preset.parts.get(name, ("", {}))
    if expected not in (cls.__name__ for cls in type(part).__mro__):
        raise ValueError(
            f"the pretrained {name} is a {type(part).__name__}: pass the --preset that it was trained with"
        )
