"""The objectives that a preset can name, each set up with the footage that it needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from cvf.data.moving_mnist import MadeVideo
from cvf.data.objects import ObjectBank
from cvf.data.outlines import find_photos, outline_photos
from cvf.data.windows import WindowSampler
from cvf.models.frame_autoencoders import FrameAutoencoder
from cvf.models.spatial_autoencoder import SpatialAutoencoder
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.prediction import VideoPredictionPipeline
from cvf.storage.parts import bundled_animator
from cvf.training.footage import Footage, load_footage, load_rollouts
from cvf.training.motion_objective import MotionObjective
from cvf.training.objective import Objective
from cvf.training.options import AnimatorOptions, AutoencoderOptions, PredictorOptions
from cvf.training.outline_objective import OutlineObjective, Photos
from cvf.training.paper_objectives import AutoencoderObjective, HaoObjective, LatentObjective
from cvf.training.parts import new_denoiser, new_part
from cvf.training.run import Run
from cvf.training.spatial_objectives import LayeredObjective, SpatialAutoencoderObjective
from cvf.training.trajectory_objective import TrajectoryObjective

_MIN_NOISE_SCALE = 0.02  # pixels a frame, so that footage of steady motion still has a bridge to learn
_SKIP_REACH = 20  # frames from the one that gives the paper's decoder its skips to the one that it draws
_GREY_TOLERANCE = 8  # levels between a pixel's channels, which compression can leave in a grey video


@dataclass(frozen=True)
class Task:
    """`frozen` names the digests of models that shape the run but are not in its checkpoints.

    `stage_1` is the task that must train the autoencoder first, if any.
    """

    objective: Objective
    footage: Footage
    frozen: dict[str, str] = field(default_factory=dict)
    stage_1: "Task | None" = None


def motion_task(run: Run[PredictorOptions], pipe: VideoPredictionPipeline) -> Task:
    """Rollouts of the default predictor. A run of 0.1.0 records no noise for its bridge, which the footage sets."""
    footage, horizon = load_rollouts(run, pipe.context_frames, run.preset.protocol.horizon, flows=True)
    _, scheduler_config = run.preset.parts["scheduler"]
    if not run.options.pretrained and "noise_scale" not in scheduler_config:
        pipe.scheduler = new_part(run.preset, "scheduler", noise_scale=_typical_change(footage.windows(3, False)))
    return Task(MotionObjective(pipe.autoencoder, pipe.denoiser, pipe.scheduler, horizon), footage)


def latent_task(run: Run[PredictorOptions], pipe: VideoPredictionPipeline) -> Task:
    """The paper's stage 2."""
    device = run.accelerator.device
    objective = LatentObjective(pipe.autoencoder.to(device), pipe.denoiser, pipe.scheduler)
    footage = load_footage(run, objective.window_length, flows=False, option="--context_frames")
    objective.encode_videos(footage.videos, device)
    return Task(objective, footage, {"autoencoder's content": objective.suffix.lstrip(".")})


def autoencoder_task(run: Run[AutoencoderOptions], autoencoder: FrameAutoencoder) -> Task:
    """The paper's stage 1."""
    footage, horizon = load_rollouts(run, 1, _SKIP_REACH, flows=False)
    return Task(AutoencoderObjective(autoencoder, horizon), footage)


def layered_task(run: Run[PredictorOptions], pipe: VideoPredictionPipeline) -> Task:
    """Both stages of `latent-small`. New models for grey footage are made grey, which is twice as fast."""
    options, preset = run.options, run.preset
    footage, horizon = load_rollouts(run, pipe.context_frames, preset.protocol.horizon, flows=False)
    grey, stage_1 = _is_grey(footage.windows(1, False)), None
    if options.pretrained or options.autoencoder:
        if pipe.autoencoder.config.grey and not grey:
            raise ValueError("the trained autoencoder is grey and these videos have colour: train a new one")
        if (size := tuple(pipe.autoencoder.config.size)) != tuple(preset.framing.size):
            raise ValueError(f"the trained autoencoder has another size: pass --resolution {size[0]} {size[1]}")
    else:
        pipe.autoencoder = new_part(preset, "autoencoder", grey=grey)
        pipe.denoiser = new_denoiser(preset, pipe.autoencoder)
        if not run.resumed:  # a checkpoint of stage 2 holds the autoencoder too
            stage_1 = Task(SpatialAutoencoderObjective(pipe.autoencoder), footage)
    return Task(LayeredObjective(pipe.autoencoder, pipe.denoiser, pipe.scheduler, horizon), footage, stage_1=stage_1)


def spatial_autoencoder_task(run: Run[AutoencoderOptions], autoencoder: SpatialAutoencoder) -> Task:
    """Stage 1 of `latent-small`, alone."""
    return Task(SpatialAutoencoderObjective(autoencoder), load_footage(run, 2, flows=False))


def trajectory_task(run: Run[AnimatorOptions], pipe: TrajectoryToVideoPipeline) -> Task:
    """The default animator, on real clips and generated scenes. Its frozen backbone is given its weights here."""
    options = run.options
    footage, horizon = load_rollouts(run, 1, run.preset.protocol.horizon, flows=True)
    if not run.resumed:  # a checkpoint holds them
        if options.backbone:
            pipe.network.backbone.import_resnet(options.backbone)
        elif not options.pretrained:
            pipe.network.backbone.load_state_dict(bundled_animator().backbone.state_dict())
    if options.teacher and isinstance(footage.videos[0], MadeVideo):
        raise ValueError("--teacher outlines objects in stored videos, and this layout's are generated")
    objects = ObjectBank(footage.videos, options.teacher) if options.teacher else None
    return Task(TrajectoryObjective(pipe.network, horizon, options.generated_share, objects), footage)


def outline_task(run: Run[AnimatorOptions], pipe: TrajectoryToVideoPipeline) -> Task:
    """The default animator's outliner, on a folder of photos that are labelled first."""
    if not run.options.pretrained:
        raise ValueError("this preset trains the outliner of an animator: give one as --pretrained")
    if not (files := find_photos(run.options.data)):
        raise ValueError(f"found no photos in {run.options.data}")
    photos = Photos(videos=[], held_out=[], entries=outline_photos(files, run.options.cache_dir))
    return Task(OutlineObjective(pipe.network, run.preset.framing.size), photos)


def hao_task(run: Run[AnimatorOptions], pipe: TrajectoryToVideoPipeline) -> Task:
    """Hao et al.'s loss."""
    footage, horizon = load_rollouts(run, 1, run.preset.protocol.horizon, flows=True)
    return Task(HaoObjective(pipe.network, horizon), footage)


TASKS: dict[str, Callable[[Run[Any], Any], Task]] = {
    "motion": motion_task,
    "latent": latent_task,
    "autoencoder": autoencoder_task,
    "layered": layered_task,
    "spatial_autoencoder": spatial_autoencoder_task,
    "trajectory": trajectory_task,
    "outline": outline_task,
    "hao": hao_task,
}


def _is_grey(windows: WindowSampler) -> bool:
    rng = np.random.default_rng(0)
    frames = (windows.draw(rng).frames([0]) for _ in range(256))
    return all(np.ptp(frame, axis=-1).max() <= _GREY_TOLERANCE for frame in frames)


def _typical_change(windows: WindowSampler) -> float:
    """The median change of velocity from one frame to the next, which the bridge's noise should match."""
    rng = np.random.default_rng(0)
    changes = torch.stack([windows.draw(rng).flows(0, 2).diff(dim=0).abs().mean() for _ in range(256)])
    return max(_MIN_NOISE_SCALE, round(changes.median().item(), 3))
