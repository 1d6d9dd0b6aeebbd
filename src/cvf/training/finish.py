"""Look at a model during a run, and publish it at the end."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import HfApi

from cvf import hub
from cvf.data.cache import CachedVideo
from cvf.evaluation.clips import cached_clips
from cvf.evaluation.metrics import psnr
from cvf.evaluation.run import score_clips
from cvf.media import to_tensor, to_uint8, write_video
from cvf.models.frame_autoencoders import FrameAutoencoder
from cvf.pipelines.base import CVFPipeline
from cvf.storage.cards import trained_card
from cvf.training.loop import Trainer

Validation = Callable[[list[CachedVideo], Path], dict[str, float]]
_CLIPS = 16


def pipeline_validation(pipe: CVFPipeline, trainer: Trainer) -> Validation:
    """Score held-out clips beside the baselines, and write a video with the truth left of the model's frames."""

    def validate(videos: list[CachedVideo], path: Path) -> dict[str, float]:
        protocol = trainer.preset.protocol
        longest = max(stop - start for video in videos for start, stop in video.shots)
        context = min(getattr(pipe, "context_frames", 1), longest - 1)
        protocol = replace(
            protocol, context=context, horizon=min(protocol.horizon, longest - context), samples=1, clips=_CLIPS
        )
        report = score_clips(pipe, cached_clips(videos, protocol), protocol, progress=False)
        write_video(
            np.concatenate([np.concatenate([e["truth"], e["model"]], 2) for e in report.examples[:3]], 1), path, 8
        )
        return {
            f"{metric} {method}": row[metric]["mean"]
            for metric in ("psnr", "ssim")
            for method, row in report.scores.items()
        }

    return validate


def autoencoder_validation(model: FrameAutoencoder) -> Validation:
    """Rebuild 20 frames with the skips of the frame before them, beside copying that frame."""

    @torch.inference_mode()
    def validate(videos: list[CachedVideo], path: Path) -> dict[str, float]:
        scores, rows = [], []
        for video in videos[:_CLIPS]:
            start = max(video.shots, key=lambda shot: shot[1] - shot[0])[0]
            true = np.array(video.frames()[start : start + 21])
            frames = to_tensor(true, model.device)
            made = model.draw(model.embed(frames[1:])[0], model.embed(frames[:1].expand(20, -1, -1, -1))[1])
            rebuilt = to_uint8(made.float().expand(-1, 3, -1, -1))
            scores.append([psnr(rebuilt, true[1:]).mean(), psnr(true[:1].repeat(20, 0), true[1:]).mean()])
            rows.append(np.concatenate([true[1:], rebuilt], 2))
        write_video(np.concatenate(rows[:4], 1), path, 8)
        return dict(zip(("psnr model", "psnr copy"), np.mean(scores, 0).tolist()))

    return validate


def publish(model: Any, trainer: Trainer, scores: dict[str, float]) -> None:
    """Save a pipeline or autoencoder with its card in the run's folder, and push it if asked."""
    if not trainer.accelerator.is_main_process:
        return
    options, name = trainer.options, trainer.options.hub_model_id or trainer.folder.resolve().name

    def write_card(name: str) -> None:
        (trainer.folder / "README.md").write_text(trained_card(model, name, trainer.summary(), scores), "utf-8")

    model.save_pretrained(trainer.folder)
    write_card(name if options.output_dir.is_absolute() else options.output_dir.as_posix())
    print(f"Saved {trainer.folder}")
    if options.push_to_hub:
        write_card(name := HfApi().create_repo(name, exist_ok=True).repo_id)
        print(hub.push(trainer.folder, name))
