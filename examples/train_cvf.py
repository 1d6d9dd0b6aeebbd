"""Train or fine-tune a video predictor. See docs/training.md.

accelerate launch examples/train_cvf.py --data videos --output_dir runs/mine --pretrained cvf-predict-small
accelerate launch examples/train_cvf.py --data videos --output_dir runs/mine --preset latent-small

To try an idea, copy this file and put your own part, objective or optimiser in the place of the preset's.
"""

from dataclasses import replace

from cvf import VideoPredictionPipeline
from cvf.presets import get_preset
from cvf.reporting import one_line_errors
from cvf.training.loop import Loop
from cvf.training.optimisers import make_optimizer, set_learning_rate
from cvf.training.options import PredictorOptions, parse_options
from cvf.training.parts import new_denoiser, new_part, predictors_autoencoder, pretrained_pipeline
from cvf.training.publishing import publish
from cvf.training.run import Run, open_run
from cvf.training.tasks import TASKS, Task
from cvf.training.validation import Validation, autoencoder_validation, pipeline_validation


def main(options: PredictorOptions) -> None:
    with open_run(options, options.apply(get_preset(options.preset))) as run:
        # The parts
        if options.pretrained:
            pipe = pretrained_pipeline(run, VideoPredictionPipeline, "denoiser")
        else:
            autoencoder = predictors_autoencoder(run.preset, options.autoencoder)
            denoiser = new_denoiser(run.preset, autoencoder)
            scheduler = new_part(run.preset, "scheduler")
            pipe = VideoPredictionPipeline(
                autoencoder, denoiser, scheduler, default_steps=run.preset.num_inference_steps
            )

        # The objective, whose `forward` returns named loss terms, with its footage
        task = TASKS[run.preset.objective](run, pipe)
        validation = pipeline_validation(pipe, replace(run.preset.protocol, context=pipe.context_frames))

        # Stage 1, if the autoencoder is trained before the denoiser and in the same run
        if task.stage_1:
            with run.earlier_stage("stage-1", run.preset.for_stage_1()) as stage:
                train(stage, task.stage_1, autoencoder_validation(pipe.autoencoder))
        if run.preset.frozen_autoencoder:
            pipe.autoencoder.requires_grad_(False)

        scores = train(run, task, validation)
        publish(run, pipe, task.footage, scores)


def train(run: Run[PredictorOptions], task: Task, validation: Validation) -> dict[str, float]:
    # The optimiser
    accelerator, recipe = run.accelerator, run.preset.recipe
    objective, optimizer = accelerator.prepare(task.objective, make_optimizer(task.objective, recipe))

    # The loop, from the checkpoint's step if the run is resumed
    loop = Loop(run, task, optimizer, validation)
    for step in loop:
        terms = objective(step.batch, step.generator)
        loss = recipe.total_loss(terms)
        accelerator.backward(loss)
        grad_norm = accelerator.clip_grad_norm_(objective.parameters(), recipe.max_grad_norm)
        loop.require_finite(step, loss, grad_norm)
        set_learning_rate(optimizer, step.learning_rate)
        optimizer.step()
        optimizer.zero_grad()
        loop.update_average()

        loop.log(step, loss, terms)
        if step.checkpoint_due:
            loop.save_checkpoint(step)
        if step.validation_due:
            loop.validate(step)

    return loop.finish()


if __name__ == "__main__":
    with one_line_errors():
        main(parse_options(PredictorOptions))
