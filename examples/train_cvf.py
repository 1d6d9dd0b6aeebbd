"""Train or fine-tune a video predictor. See docs/training.md.

accelerate launch examples/train_cvf.py --data videos --output_dir runs/mine --pretrained cvf-predict-small
"""

from cvf.reporting import one_line_errors
from cvf.training.finish import pipeline_validation, publish
from cvf.training.loop import Trainer
from cvf.training.options import PredictorOptions, parse_options
from cvf.training.tasks import prediction_task


def main(options: PredictorOptions) -> None:
    trainer = Trainer(options, options.resolve())
    pipe, objective = prediction_task(trainer, options)
    scores = trainer.train(objective, pipeline_validation(pipe, trainer))
    publish(pipe, trainer, scores)


if __name__ == "__main__":
    with one_line_errors():
        main(parse_options(PredictorOptions))
