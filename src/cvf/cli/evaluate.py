"""`cvf evaluate`."""

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

import cvf
from cvf.cli.arguments import COUNT, SEED, add_model, checked_device, number


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, "cvf-predict-small")
    parser.add_argument("--data", required=True, help="a folder of videos, or anything else that training reads")
    parser.add_argument("-o", "--output", help="a new folder for the report (default: a numbered one in outputs/)")
    parser.add_argument("--preset", help="take the protocol and the layout from a preset, such as paper-kth")
    parser.add_argument("--layout", help="folder, kth, bair, h36m, ucf101, kitti or push")
    parser.add_argument("--split", default="test", help="for a layout or a data set (default: %(default)s)")
    parser.add_argument("--context", type=COUNT, help="frames given (default: 5)")
    parser.add_argument("--horizon", type=COUNT, help="frames scored (default: 16, or 8 for an animator)")
    parser.add_argument("--samples", type=COUNT, help="futures for each clip (default: 1)")
    parser.add_argument("--steps", type=COUNT, help="default: the model's, or 5 for several samples")
    parser.add_argument("--clips", type=COUNT, help="default: the first clip of every video")
    parser.add_argument("--tracks", type=COUNT, help="given to an animator (default: 10)")
    parser.add_argument(
        "--size", type=number(int, 16, 8192), nargs=2, metavar=("HEIGHT", "WIDTH"), help="default: each video's"
    )
    parser.add_argument("--seed", type=SEED)
    parser.add_argument("--distances", nargs="+", default=[], choices=["fvd", "dino"], help="each downloads a network")
    parser.add_argument("--i3d", metavar="FILE", help="a local copy of FVD's network")


def run(args: Namespace) -> None:
    from cvf.evaluation.report import check_report_folder

    folder = args.output or next(path for n in count(1) if not (path := Path(f"outputs/evaluation-{n}")).exists())
    check_report_folder(folder)
    names = ("preset", "layout", "split", "size", "distances", "i3d", "context", "horizon", "samples", "steps", "clips")
    pipe = cvf.CVFPipeline.from_pretrained(args.model, device_map=checked_device(args.device))
    report = cvf.evaluate(pipe, args.data, **{n: getattr(args, n) for n in (*names, "tracks", "seed")})
    report.protocol["model"] = args.model
    print(f"{report}\nWrote {report.save(folder)}")
