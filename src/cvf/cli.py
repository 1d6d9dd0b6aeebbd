"""The `cvf` command: its options. What they do is in `commands`, which is imported only once they are read."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cvf import __version__
from cvf.reporting import one_line_errors


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {' '.join(message.split())}\n")


def _number(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(
                f"must be a {'whole ' * (kind is int)}number from {low:,} to {high:,}, got {text!r}"
            )
        return value

    return convert


_COUNT, _SEED = _number(int, 1, 1_000_000), _number(int, 0, 2**63 - 1)


def _add_model(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--model", default=default, help="bundled name, folder or Hub id (default: %(default)s)")
    parser.add_argument("--device", default="cpu", help="such as cuda (default: %(default)s)")


def _add_generation(parser: argparse.ArgumentParser, model: str, frames: int) -> None:
    parser.add_argument("-o", "--output", required=True, help=".mp4, .webm, .gif, or a new folder for PNG frames")
    parser.add_argument("--frames", type=_COUNT, default=frames, help="how many to make (default: %(default)s)")
    parser.add_argument(
        "--drag", action="append", default=[], metavar="X,Y:X,Y", help="a path in pixels; one point pins"
    )
    parser.add_argument("--trajectories", metavar="FILE", help="a JSON file of paths")
    parser.add_argument("--draw-paths", action="store_true", help="draw the paths over the video")
    parser.add_argument("--include-context", action="store_true", help="start with the frames that the model saw")
    parser.add_argument("--fps", type=_number(float, 0.01, 1000), help="default: the input's, or 24")
    parser.add_argument("--seed", type=_SEED, default=0)
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    _add_model(parser, model)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cvf", description="Predict how a video continues, or animate a photo along dragged paths.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    predict = commands.add_parser("predict", help="continue a video from its end")
    predict.add_argument("input", help="a video, an image or a folder of frames")
    _add_generation(predict, "cvf-predict-small", 16)
    predict.add_argument("--steps", type=_COUNT, help="1 is the best guess and the usual default; 5 draws a sample")
    predict.add_argument("--slow-motion", type=_COUNT, default=1, metavar="N", help="draw N frames for each step")

    animate = commands.add_parser("animate", help="move parts of a photo along paths")
    animate.add_argument("input", help="an image")
    _add_generation(animate, "cvf-drag-small", 24)
    animate.add_argument("--motion-from", metavar="VIDEO", help="take the paths from the start of this video")
    animate.add_argument("--save-trajectories", metavar="FILE", help="also write the paths as JSON")

    evaluate = commands.add_parser("evaluate", help="score a model beside the baselines")
    _add_model(evaluate, "cvf-predict-small")
    evaluate.add_argument("--data", required=True, help="a folder of videos, or anything else that training reads")
    evaluate.add_argument("-o", "--output", help="a new folder for the report (default: a numbered one in outputs/)")
    evaluate.add_argument("--preset", help="take the protocol and the layout from a preset, such as paper-kth")
    evaluate.add_argument("--layout", help="folder, kth, bair, h36m, ucf101, kitti or push")
    evaluate.add_argument("--split", default="test", help="for a layout or a data set (default: %(default)s)")
    evaluate.add_argument("--context", type=_COUNT, help="frames given (default: 5)")
    evaluate.add_argument("--horizon", type=_COUNT, help="frames scored (default: 16, or 8 for an animator)")
    evaluate.add_argument("--samples", type=_COUNT, help="futures for each clip (default: 1)")
    evaluate.add_argument("--steps", type=_COUNT, help="default: the model's, or 5 for several samples")
    evaluate.add_argument("--clips", type=_COUNT, help="default: the first clip of every video")
    evaluate.add_argument("--tracks", type=_COUNT, help="given to an animator (default: 10)")
    evaluate.add_argument(
        "--size", type=_number(int, 16, 8192), nargs=2, metavar=("HEIGHT", "WIDTH"), help="default: each video's"
    )
    evaluate.add_argument("--seed", type=_SEED)
    evaluate.add_argument(
        "--distances", nargs="+", default=[], choices=["fvd", "dino"], help="each downloads a network"
    )
    evaluate.add_argument("--i3d", metavar="FILE", help="a local copy of FVD's network")

    demo = commands.add_parser("demo", help="try both models in a browser")
    demo.add_argument("--host", default="127.0.0.1", help="default: %(default)s, this machine only")
    demo.add_argument("--port", type=_number(int, 1, 65535), help="default: the first free one from 7860")

    push = commands.add_parser("push", help="publish a checkpoint on the Hugging Face Hub")
    push.add_argument("folder")
    push.add_argument("repo", help="user/name")
    push.add_argument("--private", action="store_true", default=None, help="make a new repository private")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = make_parser().parse_args(argv)
    with one_line_errors():
        from cvf import commands

        getattr(commands, args.command)(args)
