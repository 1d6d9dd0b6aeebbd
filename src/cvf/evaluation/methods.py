"""The rows of a table: what each one makes of a clip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from cvf.evaluation import baselines, metrics
from cvf.evaluation.clips import ScoredClip
from cvf.evaluation.predictions import predicted_frames
from cvf.media import MediaInput
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.prediction import VideoPredictionPipeline
from cvf.presets import EvaluationProtocol
from cvf.trajectories import extract_trajectories, positions

Method = Callable[[ScoredClip], list[np.ndarray]]
"""From a clip to one or more samples of its future, each uint8 `(horizon, H, W, 3)`."""

PredictionFunction = Callable[[np.ndarray, int], MediaInput]
"""From the context, uint8 `(T, H, W, 3)`, and the horizon to that many frames."""

_PIXELS_AT_ONCE = 2**20
_SAMPLES_AT_ONCE = 32


class Prediction:
    """The task of continuing a video from its context."""

    default_preset = "predict-small"

    def __init__(self, protocol: EvaluationProtocol) -> None:
        self.protocol = protocol

    def baselines(self) -> dict[str, Method]:
        return {"copy": _copy, "damped flow": lambda clip: [baselines.damped_flow(clip.context, len(clip.future))]}

    def own_scores(self, clip: ScoredClip, made: np.ndarray) -> dict[str, np.ndarray]:
        """The scores of each frame that only this task has."""
        return {}

    def pipeline(self, pipe: VideoPredictionPipeline, hedge: bool = False) -> "PipelineMethod":
        protocol = self.protocol
        num_inference_steps = protocol.num_inference_steps or pipe.steps_for(protocol.samples)

        def predict(clip: ScoredClip) -> list[np.ndarray]:
            rng = np.random.default_rng([protocol.seed, clip.place.number])
            generators = [
                torch.Generator().manual_seed(int(seed)) for seed in rng.integers(2**62, size=protocol.samples)
            ]
            at_once = max(1, min(_SAMPLES_AT_ONCE, _PIXELS_AT_ONCE // clip.frames[0, ..., 0].size))
            samples = np.empty((protocol.samples, *clip.future.shape), np.uint8)
            for start in range(0, protocol.samples, at_once):
                batch = slice(start, start + at_once)
                frames = pipe.stream(
                    clip.context,
                    protocol.horizon,
                    num_inference_steps=num_inference_steps,
                    num_videos_per_prompt=len(generators[batch]),
                    generator=generators[batch],
                    hedge=hedge,
                    output_type="uint8",
                )
                for index, frame in enumerate(frames):
                    samples[batch, index] = np.asarray(frame)
            return list(samples)

        scheduler = {key: value for key, value in pipe.scheduler.config.items() if not key.startswith("_")}
        return PipelineMethod(predict, {"steps": num_inference_steps, "hedge": hedge, "scheduler": scheduler})

    def function(self, function: PredictionFunction) -> Method:
        def sample(clip: ScoredClip) -> np.ndarray:
            made = function(clip.context.copy(), len(clip.future))
            if isinstance(made, np.ndarray) and made.shape == clip.future.shape[:3]:  # grey, whatever the horizon
                made = made[..., None]
            frames = predicted_frames(made)
            if frames.shape != clip.future.shape:
                raise ValueError(f"for {clip.name} the function made {frames.shape}, not {clip.future.shape}")
            return frames

        return lambda clip: [sample(clip) for _ in range(self.protocol.samples)]


class Animation:
    """The task of animating a clip's first frame along tracks of the real clip."""

    default_preset = "drag-small"

    def __init__(self, protocol: EvaluationProtocol) -> None:
        if protocol.context != 1 or protocol.samples != 1 or protocol.num_inference_steps:
            raise ValueError("an animator sees 1 frame and draws no samples: context, samples and steps do not apply")
        self.protocol = protocol
        self._paths = lru_cache(1)(self._find_paths)

    def baselines(self) -> dict[str, Method]:
        return {"copy": _copy, "rubber sheet": lambda clip: [baselines.rubber_sheet(clip.frames[0], self._paths(clip))]}

    def own_scores(self, clip: ScoredClip, made: np.ndarray) -> dict[str, np.ndarray]:
        return {"point_error": metrics.point_error(clip.frames[0], made, self._paths(clip))}

    def pipeline(self, pipe: TrajectoryToVideoPipeline) -> "PipelineMethod":
        def animate(clip: ScoredClip) -> list[np.ndarray]:
            trajectories = list(self._paths(clip).swapaxes(0, 1))
            frames = pipe.stream(clip.frames[0], trajectories, self.protocol.horizon, output_type="uint8")
            return [np.stack([np.asarray(frame) for frame in frames])]

        return PipelineMethod(animate, {})

    def _find_paths(self, clip: ScoredClip) -> np.ndarray:
        """`(horizon + 1, N, 2)`. A clip without tracks gets one pin in its middle."""
        protocol, (height, width) = self.protocol, clip.frames.shape[1:3]
        found = extract_trajectories(
            clip.frames, protocol.tracks, num_frames=protocol.horizon, min_displacement=0, seed=protocol.seed
        )
        return positions([np.array(points) for points in found or [[(width // 2, height // 2)]]], protocol.horizon)


@dataclass(frozen=True)
class PipelineMethod:
    method: Method
    settings: dict[str, Any]  # for the report


def task_of(model: object) -> type[Prediction] | type[Animation]:
    return Animation if isinstance(model, TrajectoryToVideoPipeline) else Prediction


def black(clip: ScoredClip) -> list[np.ndarray]:
    return [baselines.copy_last(np.zeros_like(clip.frames[0]), len(clip.future))]


def _copy(clip: ScoredClip) -> list[np.ndarray]:
    return [baselines.copy_last(clip.context[-1], len(clip.future))]
