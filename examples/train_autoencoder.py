"""Train stage 1 of Continuous Video Flow: the VGG autoencoder. See docs/papers.md.

accelerate launch examples/train_autoencoder.py --preset paper-kth --data kth --output_dir runs/kth-stage-1
"""

from cvf.presets import AUTOENCODER_RECIPE
from cvf.reporting import one_line_errors
from cvf.training.finish import autoencoder_validation, publish
from cvf.training.loop import Trainer
from cvf.training.options import AutoencoderOptions, parse_options
from cvf.training.tasks import autoencoder_task


def main(options: AutoencoderOptions) -> None:
    trainer = Trainer(options, options.resolve(AUTOENCODER_RECIPE))
    autoencoder, objective = autoencoder_task(trainer, options)
    scores = trainer.train(objective, autoencoder_validation(autoencoder))
    publish(autoencoder, trainer, scores)


if __name__ == "__main__":
    with one_line_errors():
        main(parse_options(AutoencoderOptions))
