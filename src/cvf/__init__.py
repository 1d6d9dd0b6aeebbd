"""Predict how a video continues, and animate a photo along dragged paths."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Imported on first use, so that `cvf --help` does not wait for torch.
_EXPORTS = {
    "CVFPipeline": "cvf.pipelines.base",
    "CVFScheduler": "cvf.scheduler",
    "DownloadError": "cvf.storage.errors",
    "TrajectoryToVideoPipeline": "cvf.pipelines.animation",
    "VideoOutput": "cvf.pipelines.output",
    "VideoPredictionPipeline": "cvf.pipelines.prediction",
    "evaluate": "cvf.evaluation.run",
    "extend_video": "cvf.editing.extending",
    "extract_trajectories": "cvf.trajectories",
    "interpolate_video": "cvf.editing.retiming",
    "load_trajectories": "cvf.trajectories",
    "register": "cvf.storage.registry",
    "save_trajectories": "cvf.trajectories",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from cvf.editing.extending import extend_video
    from cvf.editing.retiming import interpolate_video
    from cvf.evaluation.run import evaluate
    from cvf.pipelines.animation import TrajectoryToVideoPipeline
    from cvf.pipelines.base import CVFPipeline
    from cvf.pipelines.output import VideoOutput
    from cvf.pipelines.prediction import VideoPredictionPipeline
    from cvf.scheduler import CVFScheduler
    from cvf.storage.errors import DownloadError
    from cvf.storage.registry import register
    from cvf.trajectories import extract_trajectories, load_trajectories, save_trajectories


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cvf' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)
