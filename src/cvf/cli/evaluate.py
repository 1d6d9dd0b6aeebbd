"""`cvf evaluate`."""

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

import cvf
from cvf.cli.arguments import COUNT, SEED, add_model, checked_device, number

_DEFAULT_MODEL = "cvf-predict-small"
_PROTOCOL = ("context", "horizon", "samples", "steps", "clips", "tracks", "seed", "size", "ssim")
_OPTIONS = ("preset", "layout", "split", "hedge", "keep_frozen", "distances", "i3d", *_PROTOCOL)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, _DEFAULT_MODEL)
    parser.set_defaults(model=None)  # so that --predictions can stand alone
    parser.add_argument(
        "--predictions",
        nargs="+",
        default=[],
        metavar="FOLDER_OR_NPY",
        help="another model's frames, scored alone or beside --model",
    )
    parser.add_argument("--data", required=True, help="a folder of videos, or anything else that training reads")
    parser.add_argument("-o", "--output", help="a new folder for the report (default: a numbered one in outputs/)")
    parser.add_argument("--preset", help="take the protocol and the layout from a preset, such as paper-kth")
    parser.add_argument("--layout", help="folder, kth, bair, h36m, ucf101, kitti or push")
    parser.add_argument("--split", default="test", help="for a layout or a data set (default: %(default)s)")
    parser.add_argument("--context", type=COUNT, help="frames given (default: 5)")
    parser.add_argument("--horizon", type=COUNT, help="frames scored (default: 16, or 8 for an animator)")
    parser.add_argument("--samples", type=COUNT, help="futures for each clip (default: 1)")
    parser.add_argument("--steps", type=COUNT, help="default: the model's, or 5 for several samples")
    parser.add_argument("--hedge", action="store_true", help="score predictions that soften what is uncertain")
    parser.add_argument("--clips", type=COUNT, help="default: the first clip of every video")
    parser.add_argument("--tracks", type=COUNT, help="given to an animator (default: 10)")
    parser.add_argument(
        "--size", type=number(int, 16, 8192), nargs=2, metavar=("HEIGHT", "WIDTH"), help="default: each video's"
    )
    parser.add_argument("--seed", type=SEED)
    parser.add_argument("--ssim", choices=["wang", "srvp", "openstl"], help="whose variant (default: the preset's)")
    parser.add_argument("--keep-frozen", action="store_true", help="also score clips in which the picture stands still")
    parser.add_argument(
        "--distances", nargs="+", default=[], choices=["lpips", "fvd", "dino"], help="each downloads a network"
    )
    parser.add_argument("--i3d", metavar="FILE", help="a local copy of FVD's network")


def run(args: Namespace) -> None:
    from cvf.evaluation.report import check_report_folder
    from cvf.evaluation.sharing import is_main_process, join_processes

    if args.output:
        check_report_folder(args.output)
    join_processes()  # which gives each process its own GPU
    device, pipe = checked_device(args.device), None
    if model := args.model or (None if args.predictions else _DEFAULT_MODEL):
        pipe = cvf.CVFPipeline.from_pretrained(model, device_map=device)
    predictions = _by_name(args.predictions, alone=pipe is None)
    options = {name: getattr(args, name) for name in _OPTIONS}
    report = cvf.evaluate(pipe, args.data, predictions=predictions, device=device, **options)
    report.protocol["model"] = model
    if is_main_process():
        print(report, flush=True)  # first, so that a failure to save loses no result
        print(f"Wrote {report.save(args.output or _unused_folder())}")


def _by_name(paths: list[str], alone: bool) -> dict[str, str]:
    """Rows are named after their files, or their whole paths if those are alike. One alone is the model."""
    if alone and len(paths) == 1:
        return {"model": paths[0]}
    by_file = {Path(path).name: path for path in paths}
    return by_file if len(by_file) == len(paths) else {path: path for path in paths}


def _unused_folder() -> Path:
    return next(path for number in count(1) if not (path := Path(f"outputs/evaluation-{number}")).exists())
