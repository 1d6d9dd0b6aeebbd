"""The `cvf` command.

Each command is a module with `add_arguments` and `run`. They import torch only inside `run`, so `--help` is instant.
"""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from cvf import __version__
from cvf.cli import animate, demo, evaluate, extend, interpolate, predict, push
from cvf.reporting import one_line_errors

_COMMANDS = {
    "predict": (predict, "continue a video from its end"),
    "extend": (extend, "write a video, with its sound, and then its continuation"),
    "interpolate": (interpolate, "raise or repair a video's frame rate, or slow it down"),
    "animate": (animate, "move parts of a photo along paths"),
    "evaluate": (evaluate, "score a model beside the baselines"),
    "demo": (demo, "try the models in a browser"),
    "push": (push, "publish a checkpoint on the Hugging Face Hub"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that `--pan -40,0` is a value, and not an option

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {' '.join(message.split())}\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cvf", description="Predict how a video continues, or animate a photo along dragged paths.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = make_parser().parse_args(argv)
    with one_line_errors():
        args.run(args)
