"""Train or fine-tune a photo animator. See docs/training.md.

accelerate launch examples/train_trajectory.py --data videos --output_dir runs/mine --pretrained cvf-drag-small
"""

from cvf.reporting import one_line_errors
from cvf.training.finish import pipeline_validation, publish
from cvf.training.loop import Trainer
from cvf.training.options import AnimatorOptions, parse_options
from cvf.training.tasks import animation_task


def main(options: AnimatorOptions) -> None:
    trainer = Trainer(options, options.resolve())
    pipe, objective = animation_task(trainer, options)
    scores = trainer.train(objective, pipeline_validation(pipe, trainer))
    publish(pipe, trainer, scores)


if __name__ == "__main__":
    with one_line_errors():
        main(parse_options(AnimatorOptions))
