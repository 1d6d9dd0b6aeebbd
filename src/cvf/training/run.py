"""Open a run: its processes, its folder, and the checkpoint that it continues."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Generic

import torch
from accelerate import Accelerator

from cvf.extras import require
from cvf.presets import Preset
from cvf.training import run_folder
from cvf.training.options import AnyOptions
from cvf.training.processes import make_accelerator, on_main_process, use_cores
from cvf.training.record import Record


@dataclass(frozen=True)
class Run(Generic[AnyOptions]):
    """One model's training. When it is resumed, `options` and `preset` are those that it began with."""

    options: AnyOptions
    preset: Preset
    accelerator: Accelerator
    folder: Path
    checkpoint: Path | None  # to resume from
    resumed: Record | None  # that checkpoint's record

    def record(self) -> Record:
        given = self.resumed.given if self.resumed else self.options.given()
        return Record(self.options.shaping(), given, asdict(self.preset.recipe))

    @contextmanager
    def earlier_stage(self, name: str, preset: Preset) -> Iterator["Run[AnyOptions]"]:
        """A run in the subfolder `name`, which trains something that this one builds on.

        It always resumes, so a stage that is complete only loads its weights again.
        """
        on_main_process(self.accelerator, lambda: self.record().write(self.folder))
        options = replace(
            self.options, output_dir=self.options.output_dir / name, resume_from_checkpoint="latest", push_to_hub=False
        )
        with _enter(options, preset) as stage:
            yield stage
        self.accelerator.wait_for_everyone()
        torch.manual_seed(self.options.seed)  # the next models start alike whether the stage trained or only loaded


@contextmanager
def open_run(options: AnyOptions, preset: Preset) -> Iterator[Run[AnyOptions]]:
    """Start the processes and hold the output folder, from before the videos are read until the model is saved."""
    require("tensorboard", "train")
    with _enter(options, preset) as run:
        yield run
    run.accelerator.end_training()


@contextmanager
def _enter(options: AnyOptions, preset: Preset) -> Iterator[Run[AnyOptions]]:
    folder = options.output_dir.expanduser()
    accelerator = make_accelerator(folder, options.mixed_precision)
    with ExitStack() as held:
        on_main_process(accelerator, lambda: held.enter_context(run_folder.claim(folder)))
        checkpoint = on_main_process(accelerator, lambda: run_folder.find_start(folder, options.resume_from_checkpoint))
        resumed = Record.read(checkpoint) if checkpoint else None
        if resumed:
            options, preset = resumed.resumed_options(options), resumed.resumed_preset(preset)
        use_cores(options.threads)
        torch.manual_seed(options.seed)
        yield Run(options, preset, accelerator, folder, checkpoint, resumed)
