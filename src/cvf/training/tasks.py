"""Build what a script trains: the models of a preset or a checkpoint, their data and their objective."""

import inspect
from typing import Any

import numpy as np
import torch

from cvf.data.objects import ObjectBank
from cvf.data.windows import WindowSampler
from cvf.models.conv_denoiser import ConvDenoiser
from cvf.models.frame_autoencoders import KLAutoencoder, VGGAutoencoder
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.prediction import VideoPredictionPipeline
from cvf.presets import Preset
from cvf.scheduler import CVFScheduler
from cvf.storage.parts import bundled_animator, load_autoencoder
from cvf.storage.registry import part_class
from cvf.training.loop import Trainer
from cvf.training.motion_objective import MotionObjective
from cvf.training.objective import Objective
from cvf.training.options import AnimatorOptions, AutoencoderOptions, PredictorOptions
from cvf.training.paper_objectives import AutoencoderObjective, HaoObjective, LatentObjective
from cvf.training.trajectory_objective import TrajectoryObjective


def prediction_task(trainer: Trainer, options: PredictorOptions) -> tuple[VideoPredictionPipeline, Objective]:
    preset = trainer.preset
    if options.pretrained:
        pipe = VideoPredictionPipeline.from_pretrained(options.pretrained)
        _check_class(pipe.denoiser, preset, "denoiser")
    else:
        pipe = new_predictor(preset, options.autoencoder)
    pipe.to(trainer.accelerator.device)
    if not isinstance(pipe.denoiser, ConvDenoiser):
        objective = LatentObjective(pipe.autoencoder, pipe.denoiser, pipe.scheduler)
        trainer.load_videos(objective.window_length, flows=False)
        objective.encode_videos(trainer.videos, trainer.accelerator.device)
        return pipe, objective
    trainer.load_videos(pipe.context_frames + options.rollout_frames, flows=True)
    if not options.pretrained and "noise_scale" not in preset.parts["scheduler"][1]:
        scale = _typical_change(WindowSampler(trainer.videos, 3, augment=False))
        pipe.scheduler = CVFScheduler(**preset.parts["scheduler"][1], noise_scale=scale)
    return pipe, MotionObjective(pipe.autoencoder, pipe.denoiser, pipe.scheduler, options.rollout_frames)


def animation_task(trainer: Trainer, options: AnimatorOptions) -> tuple[TrajectoryToVideoPipeline, Objective]:
    preset = trainer.preset
    if options.pretrained:
        pipe = TrajectoryToVideoPipeline.from_pretrained(options.pretrained)
        _check_class(pipe.network, preset, "network")
    else:
        pipe = TrajectoryToVideoPipeline(new_part(preset, "network", working_pixels=int(np.prod(preset.framing.size))))
    network, horizon = pipe.network, preset.protocol.horizon
    trainer.load_videos(horizon + 1, flows=True)
    if not isinstance(network, TrajectoryNetwork):
        return pipe, HaoObjective(network, horizon)
    if options.backbone:
        network.backbone.import_resnet(options.backbone)
    elif not options.pretrained:
        network.backbone.load_state_dict(bundled_animator().backbone.state_dict())
    objects = ObjectBank(trainer.videos, options.teacher) if options.teacher else None
    return pipe, TrajectoryObjective(network, horizon, options.generated_share, objects)


def autoencoder_task(trainer: Trainer, options: AutoencoderOptions) -> tuple[VGGAutoencoder, Objective]:
    preset = trainer.preset
    if preset.parts.get("autoencoder", ("",))[0] != VGGAutoencoder.__name__:
        raise ValueError(f"{options.preset} has no VGG autoencoder to train")
    if options.pretrained:
        model = load_autoencoder(options.pretrained, preset.framing.size)
        _check_class(model, preset, "autoencoder")
    else:
        model = new_part(preset, "autoencoder", size=preset.framing.size)
    objective = AutoencoderObjective(model)
    trainer.load_videos(objective.window_length, flows=False)
    return model, objective


def new_predictor(preset: Preset, autoencoder: str | None = None) -> VideoPredictionPipeline:
    """An untrained denoiser. The paper's presets put it on the trained `autoencoder`, a folder or Hub id."""
    kind, config = preset.parts.get("autoencoder", ("", {}))
    if kind in (VGGAutoencoder.__name__, KLAutoencoder.__name__):
        if not (name := autoencoder or config.get("pretrained")):
            raise ValueError(
                "this preset needs --autoencoder: run examples/train_autoencoder.py, or name an AutoencoderKL"
            )
        first = load_autoencoder(name, preset.framing.size)
        denoiser = new_part(preset, "denoiser", latent_size=first.latent_size)
    elif autoencoder:
        raise ValueError("--autoencoder is for the paper's presets; this one trains its own")
    else:
        first = new_part(preset, "autoencoder", working_pixels=int(np.prod(preset.framing.size)))
        denoiser = new_part(preset, "denoiser")
    return VideoPredictionPipeline(first, denoiser, new_part(preset, "scheduler"), default_steps=preset.default_steps)


def new_part(preset: Preset, name: str, **defaults: Any) -> Any:
    if name not in preset.parts:
        raise ValueError(f"this preset has no {name}: it is for another training script")
    class_name, config = preset.parts[name]
    cls = part_class(name, class_name)
    if unknown := config.keys() - inspect.signature(cls).parameters.keys():
        raise ValueError(
            f"{class_name} has no setting {min(unknown)}; it has {', '.join(inspect.signature(cls).parameters)}"
        )
    return cls(**defaults | config)


def _check_class(model: object, preset: Preset, name: str) -> None:
    if type(model).__name__ != preset.parts.get(name, ("",))[0]:
        raise ValueError(
            f"the pretrained {name} is a {type(model).__name__}: pass the --preset that it was trained with"
        )


def _typical_change(windows: WindowSampler) -> float:
    """The median change of velocity from one frame to the next, which the bridge's noise should match."""
    rng = np.random.default_rng(0)
    changes = torch.stack([windows.draw(rng).flows(0, 2).diff(dim=0).abs().mean() for _ in range(256)])
    return max(0.02, round(changes.median().item(), 3))
