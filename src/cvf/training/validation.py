"""Look at a model during a run. Every process takes a share of the held-out clips."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from cvf.data.cache import CachedVideo, Source
from cvf.evaluation.clips import Clips
from cvf.evaluation.methods import task_of
from cvf.evaluation.metrics import psnr
from cvf.evaluation.scoring import Networks, score
from cvf.evaluation.sharing import map_shared
from cvf.media import Framing, to_tensor, to_uint8, write_video
from cvf.models.frame_autoencoders import FrameAutoencoder
from cvf.pipelines.base import CVFPipeline
from cvf.presets import EvaluationProtocol

_CLIPS = 16
_SHOWN = 3
_FPS = 8
_REBUILT_FRAMES = 20


@dataclass(frozen=True)
class Validated:
    scores: dict[str, float]
    pairs: list[np.ndarray]  # videos with the truth left of the model's frames

    def write_video(self, path: Path) -> None:
        write_video(np.concatenate(self.pairs[:_SHOWN], 1), path, _FPS)


Validation = Callable[[list[CachedVideo]], Validated | None]
"""Scores held-out videos, or finds nothing in them to score. Every process calls it."""


def pipeline_validation(pipe: CVFPipeline, protocol: EvaluationProtocol) -> Validation:
    """Score clips beside the baselines, under `protocol` as far as the videos are long enough for it."""

    def validate(videos: list[CachedVideo]) -> Validated | None:
        longest = max(stop - start for video in videos for start, stop in video.shots)
        context = min(protocol.context, longest - 1)
        horizon = min(protocol.horizon, longest - context)
        framing = Framing(videos[0].size)
        fitted = replace(protocol, context=context, horizon=horizon, samples=1, clips=_CLIPS, framing=framing)
        task = task_of(pipe)(fitted)
        clips = Clips([Source(video.name, video.digest, video.frames) for video in videos], fitted)
        if not (report := score({"model": task.pipeline(pipe).method}, task, clips, Networks(), progress=False)):
            return None
        scores = {
            f"{metric} {method}": row[metric]["mean"]
            for metric in ("psnr", "ssim", "mse")
            for method, row in report.scores.items()
        }
        return Validated(scores, [np.concatenate([shown["truth"], shown["model"]], 2) for shown in report.examples])

    return validate


def autoencoder_validation(autoencoder: FrameAutoencoder) -> Validation:
    """Rebuild frames with the skips of the frame before them all, beside copying that frame."""

    @torch.inference_mode()
    def rebuild(clip: np.ndarray) -> Validated:
        frames, true = to_tensor(clip, autoencoder.device), clip[1:]
        latents, _ = autoencoder.embed(frames[1:])
        _, skips = autoencoder.embed(frames[:1].expand_as(frames[1:]))
        rebuilt = to_uint8(autoencoder.draw(latents, skips).float().expand(-1, 3, -1, -1))
        copied = clip[:1].repeat(len(true), 0)
        scores = {"psnr model": psnr(rebuilt, true).mean(), "psnr copy": psnr(copied, true).mean()}
        return Validated(scores, [np.concatenate([true, rebuilt], 2)])

    def validate(videos: list[CachedVideo]) -> Validated:
        videos = videos[:_CLIPS]
        shots = [range(*max(video.shots, key=lambda shot: len(range(*shot)))) for video in videos]
        length = min(1 + _REBUILT_FRAMES, *map(len, shots))
        clips = (np.array(video.frames()[shot.start : shot.start + length]) for video, shot in zip(videos, shots))
        results = map_shared(rebuild, clips)
        scores = {name: float(np.mean([result.scores[name] for result in results])) for name in results[0].scores}
        return Validated(scores, [pair for result in results for pair in result.pairs])

    return validate
