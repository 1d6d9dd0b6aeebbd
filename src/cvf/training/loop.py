"""The one training loop."""

import hashlib
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from accelerate import Accelerator
from diffusers.training_utils import EMAModel
from torch.utils.data import DataLoader, Dataset, default_collate
from tqdm.auto import tqdm

from cvf.data.cache import CachedVideo, build_cache
from cvf.data.layouts import read_layout
from cvf.data.sources import hold_out
from cvf.data.windows import WindowSampler
from cvf.extras import require
from cvf.hardware import has_bfloat16, keep_freed_memory
from cvf.presets import Preset
from cvf.training import run_folder
from cvf.training.objective import Batch, Objective
from cvf.training.optimisers import learning_rate, make_optimisers
from cvf.training.options import Options

logger = logging.getLogger(__name__)

_LOG_STEPS = 10
# Options that may change when a run is resumed. The data are compared by their content's names and lengths instead.
_FREE = {"data", "output_dir", "max_train_steps", "checkpointing_steps", "checkpoints_total_limit", "threads"}
_FREE |= {"resume_from_checkpoint", "validation_steps", "dataloader_num_workers", "cache_dir", "push_to_hub"}
_FREE |= {"hub_model_id", "mixed_precision"}


class _Batches(Dataset[Batch]):
    """Batch number `step` depends on the seed, the step and the process alone, so a resumed run sees the same data."""

    def __init__(self, objective: Objective, windows: WindowSampler, size: int, seed: tuple[int, int]) -> None:
        self.example, self.windows, self.size, self.seed = objective.example, windows, size, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self.seed, step])
        return default_collate([self.example(self.windows, rng) for _ in range(self.size)])


class Trainer:
    """Sets up the processes and the output folder. Then `load_videos`, and `train`."""

    def __init__(self, options: Options, preset: Preset) -> None:
        require("tensorboard", "train")
        self.options, self.preset, self.folder = options, preset, options.output_dir.expanduser()
        self.start = run_folder.find_start(self.folder, options.resume_from_checkpoint)
        precision = (
            ("bf16" if has_bfloat16() else "no") if options.mixed_precision == "auto" else options.mixed_precision
        )
        self.accelerator = Accelerator(mixed_precision=precision, log_with="tensorboard", project_dir=self.folder)
        self.accelerator.wait_for_everyone()  # every process has seen the folder before any writes to it
        # `accelerate launch` would leave a CPU run with one thread.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        torch.set_num_threads(options.threads or max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
        torch.set_flush_denormal(True)
        torch.manual_seed(options.seed)
        cv2.setNumThreads(1)
        keep_freed_memory()

    def load_videos(self, min_frames: int, flows: bool) -> None:
        sources = read_layout(self.options.data, self.preset.layout, "train")
        videos = build_cache(
            sources, self.preset.framing, flows=flows, min_frames=min_frames, folder=self.options.cache_dir
        )
        self.videos, self.held_out = hold_out(videos, self.options.validation_share)
        logger.info("Training on %d videos and validating on %d.", len(self.videos), len(self.held_out))

    def train(
        self, objective: Objective, validate: Callable[[list[CachedVideo], Path], dict[str, float]]
    ) -> dict[str, float]:
        """Optimise `objective`, leave its models with their averaged weights, and return the last validation scores."""
        accelerator, options, recipe = self.accelerator, self.options, self.preset.recipe
        model, *optimisers = accelerator.prepare(objective.train(), *make_optimisers(objective, recipe))
        weights = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        average = EMAModel(weights, decay=recipe.ema_decay)
        accelerator.register_for_checkpointing(average)
        settings = self._settings()
        first = run_folder.load_checkpoint(accelerator, self.start, settings) if self.start else 0
        average.to(accelerator.device)
        if accelerator.is_main_process:
            run_folder.write_record(self.folder, settings)
        accelerator.init_trackers("logs")

        def score(step: int) -> dict[str, float]:
            if not (self.held_out and accelerator.is_main_process):
                return {}
            with _averaged(objective, weights, average):
                scores = validate(self.held_out, self.folder / "samples" / f"step-{step}.mp4")
            accelerator.log({f"validation/{name}": value for name, value in scores.items()}, step)
            tqdm.write(f"step {step}: " + ", ".join(f"{k} {v:.3f}" for k, v in scores.items()), sys.stderr)
            return scores

        steps, seed = range(first, recipe.max_train_steps), (options.seed, accelerator.process_index)
        windows = WindowSampler(self.videos, objective.window_length, recipe.augment)
        batches = _Batches(objective, windows, recipe.train_batch_size, seed)
        workers = options.dataloader_num_workers * (sys.platform == "linux")  # forked, since models do not pickle
        context = "fork" if workers else None
        loader = DataLoader(batches, None, sampler=steps, num_workers=workers, multiprocessing_context=context)
        bar = tqdm(
            loader, "Training", recipe.max_train_steps, initial=first, disable=not accelerator.is_local_main_process
        )
        finished = time.perf_counter()
        for step, batch in zip(steps, bar):
            started = time.perf_counter()
            generator = torch.manual_seed(int(np.random.default_rng([*seed, step, 1]).integers(2**62)))
            losses = model({name: value.to(accelerator.device) for name, value in batch.items()}, generator)
            loss = recipe.total_loss(losses)
            accelerator.backward(loss)
            norm = accelerator.clip_grad_norm_(weights, recipe.max_grad_norm)
            # fp16's scaler provokes infinite gradients on purpose, and skips those steps.
            if not accelerator.reduce(loss.detach() + (0 if accelerator.scaler else norm)).isfinite():
                raise FloatingPointError(f"the loss is not finite at step {step + 1}; earlier checkpoints are intact")
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate(recipe, step)
                optimiser.step()
                optimiser.zero_grad()
            average.step(weights)

            done = step + 1
            if done % _LOG_STEPS == 0 or done == steps.stop:
                values = {f"loss/{name}": value.item() for name, value in (losses | {"total": loss}).items()}
                values |= {"time/step": time.perf_counter() - finished, "time/data": started - finished}
                accelerator.log(values | {"learning_rate": learning_rate(recipe, step)}, done)
                bar.set_postfix(loss=values["loss/total"], refresh=False)
            if done % options.checkpointing_steps == 0 or done == steps.stop:
                run_folder.save_checkpoint(accelerator, self.folder, settings, done, options.checkpoints_total_limit)
            if done % options.validation_steps == 0 and done < steps.stop:
                score(done)
            finished = time.perf_counter()
        bar.close()
        scores = score(max(first, steps.stop))
        average.copy_to(weights)
        objective.eval()
        accelerator.end_training()
        return scores

    def summary(self) -> dict[str, Any]:
        """The facts of the run for its model card."""
        options, device, recipe = self.options, self.accelerator.device, self.preset.recipe
        worker = (
            torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU thread(s)"
        )
        given = {name: value for name, value in asdict(options).items() if name not in _FREE and value is not None}
        return {
            "options": given | {"learning_rate": recipe.learning_rate, "train_batch_size": recipe.train_batch_size},
            "videos": len(self.videos),
            "frames": sum(video.shots[-1][1] for video in self.videos),
            "held_out": len(self.held_out),
            "steps": recipe.max_train_steps,
            "hardware": f"{self.accelerator.num_processes} x {worker}",
        }

    def _settings(self) -> dict[str, Any]:
        videos = hashlib.sha256(repr([(video.name, video.shots) for video in self.videos]).encode()).hexdigest()[:12]
        settings = {name: value for name, value in asdict(self.options).items() if name not in _FREE}
        return settings | {"set of videos": videos, "number of processes": self.accelerator.num_processes}


@contextmanager
def _averaged(objective: Objective, weights: list[torch.nn.Parameter], average: EMAModel) -> Iterator[None]:
    average.store(weights)
    average.copy_to(weights)
    objective.eval()
    yield
    objective.train()
    average.restore(weights)
