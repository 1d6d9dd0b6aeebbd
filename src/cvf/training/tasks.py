"""The objectives that a preset can name, each set up with the footage that it needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from cvf.data.objects import ObjectBank
from cvf.data.windows import WindowSampler
from cvf.models.frame_autoencoders import FrameAutoencoder
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.prediction import VideoPredictionPipeline
from cvf.storage.parts import bundled_animator
from cvf.training.footage import Footage, load_footage
from cvf.training.motion_objective import MotionObjective
from cvf.training.objective import Objective
from cvf.training.options import AnimatorOptions, AutoencoderOptions, PredictorOptions
from cvf.training.paper_objectives import AutoencoderObjective, HaoObjective, LatentObjective
from cvf.training.parts import new_part
from cvf.training.run import Run
from cvf.training.trajectory_objective import TrajectoryObjective

_MIN_NOISE_SCALE = 0.02  # pixels a frame, so that footage of steady motion still has a bridge to learn


@dataclass(frozen=True)
class Task:
    """`frozen` names the digests of models that shape the run but are not in its checkpoints."""

    objective: Objective
    footage: Footage
    frozen: dict[str, str] = field(default_factory=dict)


def motion_task(run: Run[PredictorOptions], pipe: VideoPredictionPipeline) -> Task:
    """Rollouts of the default predictor. A new one gets a bridge whose noise suits the footage."""
    horizon = run.options.rollout_frames
    footage = load_footage(run, pipe.context_frames + horizon, flows=True, option="--rollout_frames")
    _, scheduler_config = run.preset.parts["scheduler"]
    if not run.options.pretrained and "noise_scale" not in scheduler_config:
        pipe.scheduler = new_part(run.preset, "scheduler", noise_scale=_typical_change(footage.windows(3, False)))
    return Task(MotionObjective(pipe.autoencoder, pipe.denoiser, pipe.scheduler, horizon), footage)


def latent_task(run: Run[PredictorOptions], pipe: VideoPredictionPipeline) -> Task:
    """The paper's stage 2."""
    device = run.accelerator.device
    objective = LatentObjective(pipe.autoencoder.to(device), pipe.denoiser, pipe.scheduler)
    footage = load_footage(run, objective.window_length, flows=False)
    objective.encode_videos(footage.videos, device)
    return Task(objective, footage, {"autoencoder's content": objective.suffix.lstrip(".")})


def autoencoder_task(run: Run[AutoencoderOptions], autoencoder: FrameAutoencoder) -> Task:
    """The paper's stage 1."""
    objective = AutoencoderObjective(autoencoder)
    return Task(objective, load_footage(run, objective.window_length, flows=False))


def trajectory_task(run: Run[AnimatorOptions], pipe: TrajectoryToVideoPipeline) -> Task:
    """The default animator, on real clips and generated scenes. Its frozen backbone is given its weights here."""
    options, horizon = run.options, run.preset.protocol.horizon
    footage = load_footage(run, horizon + 1, flows=True)
    if not run.resumed:  # a checkpoint holds them
        if options.backbone:
            pipe.network.backbone.import_resnet(options.backbone)
        elif not options.pretrained:
            pipe.network.backbone.load_state_dict(bundled_animator().backbone.state_dict())
    objects = ObjectBank(footage.videos, options.teacher) if options.teacher else None
    return Task(TrajectoryObjective(pipe.network, horizon, options.generated_share, objects), footage)


def hao_task(run: Run[AnimatorOptions], pipe: TrajectoryToVideoPipeline) -> Task:
    """Hao et al.'s loss."""
    objective = HaoObjective(pipe.network, run.preset.protocol.horizon)
    return Task(objective, load_footage(run, objective.window_length, flows=True))


TASKS: dict[str, Callable[[Run[Any], Any], Task]] = {
    "motion": motion_task,
    "latent": latent_task,
    "autoencoder": autoencoder_task,
    "trajectory": trajectory_task,
    "hao": hao_task,
}


def _typical_change(windows: WindowSampler) -> float:
    """The median change of velocity from one frame to the next, which the bridge's noise should match."""
    rng = np.random.default_rng(0)
    changes = torch.stack([windows.draw(rng).flows(0, 2).diff(dim=0).abs().mean() for _ in range(256)])
    return max(_MIN_NOISE_SCALE, round(changes.median().item(), 3))
