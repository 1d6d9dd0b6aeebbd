"""`cvf demo`."""

from argparse import ArgumentParser, Namespace

from cvf.cli.arguments import number
from cvf.extras import require


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, this machine only")
    parser.add_argument("--port", type=number(int, 1, 65535), help="default: the first free one from 7860")


def run(args: Namespace) -> None:
    require("gradio", "demo")
    from cvf.demo.app import launch

    launch(args.host, args.port)
