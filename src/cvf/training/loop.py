"""What every training loop needs around its forward and backward pass. The loops are in `examples/`."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from diffusers.training_utils import EMAModel
from torch import Tensor
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset, default_collate
from tqdm.auto import tqdm

from cvf.data.windows import WindowSampler
from cvf.training import run_folder
from cvf.training.objective import Batch, Objective
from cvf.training.optimisers import learning_rate
from cvf.training.options import AnyOptions
from cvf.training.processes import on_main_process
from cvf.training.publishing import reserve_repository
from cvf.training.run import Run
from cvf.training.tasks import Task
from cvf.training.validation import Validation

_LOG_EVERY = 10


@dataclass(frozen=True)
class Step:
    """One step of the optimiser. Its batch and its noise depend only on the seed, its number and the process."""

    number: int  # from 1
    batch: Batch
    generator: torch.Generator
    learning_rate: float
    checkpoint_due: bool
    validation_due: bool


class _Batches(Dataset[Batch]):
    def __init__(self, objective: Objective, windows: WindowSampler, size: int, seed: tuple[int, int]) -> None:
        self.example, self.windows, self.size, self.seed = objective.example, windows, size, seed

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([*self.seed, index])
        return default_collate([self.example(self.windows, rng) for _ in range(self.size)])


class Loop:
    """Yields the steps that a run has left, and keeps its averaged weights, logs and checkpoints.

    Make it once the accelerator has prepared the objective and `optimizer`: it restores both if the run is resumed.
    """

    def __init__(self, run: Run[AnyOptions], task: Task, optimizer: Optimizer, validation: Validation) -> None:
        self.run, self.task, self.validation = run, task, validation
        accelerator, objective = run.accelerator, task.objective
        inputs = task.footage.identity() | task.frozen | {"number of processes": accelerator.num_processes}
        self.record = replace(run.record(), parts=objective.parts(), inputs=inputs)
        self.weights = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self.average = EMAModel(self.weights, decay=run.preset.recipe.ema_decay)
        accelerator.register_for_checkpointing(self.average)
        if run.checkpoint and run.resumed:
            run.resumed.check_inputs(inputs)
            run_folder.load_checkpoint(accelerator, optimizer, run.checkpoint)
        self.average.to(accelerator.device)
        on_main_process(accelerator, lambda: reserve_repository(run))  # a refusal should not wait for the run's end
        on_main_process(accelerator, lambda: self.record.write(run.folder))
        accelerator.init_trackers("logs")
        objective.train()

    def __iter__(self) -> Iterator[Step]:
        accelerator, options, recipe = self.run.accelerator, self.run.options, self.run.preset.recipe
        done, last = self.run.resumed.step if self.run.resumed else 0, recipe.max_train_steps
        seed = (options.seed, accelerator.process_index)
        quiet = not accelerator.is_local_main_process
        batches = iter(self._loader(range(done, last), seed))  # given the loader, tqdm would start its workers twice
        with tqdm(batches, "Training", last, initial=done, disable=quiet) as self.bar:
            self.asked_at = time.perf_counter()
            for index, batch in enumerate(self.bar, done):
                self.data_seconds, number = time.perf_counter() - self.asked_at, index + 1
                yield Step(
                    number=number,
                    batch={name: value.to(accelerator.device) for name, value in batch.items()},
                    generator=torch.manual_seed(int(np.random.default_rng([*seed, index, 1]).integers(2**62))),
                    learning_rate=learning_rate(recipe, index),
                    checkpoint_due=number % options.checkpointing_steps == 0 or number == last,
                    validation_due=number % options.validation_steps == 0 and number < last,  # `finish` does the last
                )
                self.asked_at = time.perf_counter()

    def require_finite(self, step: Step, loss: Tensor, grad_norm: Tensor) -> None:
        """Stop every process before a bad step reaches the weights."""
        accelerator = self.run.accelerator
        # fp16's scaler provokes infinite gradients on purpose, and skips those steps.
        checked = loss.detach() if accelerator.scaler else loss.detach() + grad_norm
        if not accelerator.reduce(checked).isfinite():
            raise FloatingPointError(f"the loss is not finite at step {step.number}; earlier checkpoints are intact")

    def update_average(self) -> None:
        self.average.step(self.weights)

    def log(self, step: Step, loss: Tensor, terms: dict[str, Tensor]) -> None:
        """Every few steps, send the loss, its unweighted terms and the timings to TensorBoard."""
        if step.number % _LOG_EVERY and step.number < self.run.preset.recipe.max_train_steps:
            return
        values = {f"loss/{name}": value.item() for name, value in (terms | {"total": loss}).items()}
        values |= {"time/step": time.perf_counter() - self.asked_at, "time/data": self.data_seconds}
        self.run.accelerator.log(values | {"learning_rate": step.learning_rate}, step.number)
        self.bar.set_postfix(loss=values["loss/total"], refresh=False)

    def save_checkpoint(self, step: Step) -> None:
        run, record = self.run, replace(self.record, step=step.number)
        run_folder.save_checkpoint(run.accelerator, run.folder, record, run.options.checkpoints_total_limit)

    def validate(self, step: Step) -> None:
        """Score the averaged weights on the held-out videos."""
        self.average.store(self.weights)
        self._score_average(step.number)
        self.average.restore(self.weights)
        self.task.objective.train()

    def finish(self) -> dict[str, float]:
        """Leave the models with their averaged weights, and return those weights' scores."""
        scores = self._score_average(self.run.preset.recipe.max_train_steps)
        for tracker in self.run.accelerator.trackers:
            tracker.finish()
        return scores

    def _score_average(self, number: int) -> dict[str, float]:
        self.average.copy_to(self.weights)
        self.task.objective.eval()
        if not self.task.footage.held_out:
            return {}
        accelerator = self.run.accelerator
        result = self.validation(self.task.footage.held_out)
        if result and accelerator.is_main_process:
            result.write_video(self.run.folder / "samples" / f"step-{number}.mp4")
            accelerator.log({f"validation/{name}": value for name, value in result.scores.items()}, number)
            tqdm.write(f"step {number}: " + ", ".join(f"{k} {v:.3f}" for k, v in result.scores.items()), sys.stderr)
        return result.scores if result else {}

    def _loader(self, indices: range, seed: tuple[int, int]) -> DataLoader[Batch]:
        objective, recipe = self.task.objective, self.run.preset.recipe
        windows = self.task.footage.windows(objective.window_length, recipe.augment)
        # Workers are forked, since models do not pickle.
        workers = self.run.options.dataloader_num_workers if sys.platform == "linux" else 0
        return DataLoader(
            _Batches(objective, windows, recipe.train_batch_size, seed),
            batch_size=None,
            sampler=indices,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
