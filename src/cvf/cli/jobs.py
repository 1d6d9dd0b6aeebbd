"""From a command's inputs and `--output` to the files that it makes, one after another."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cvf.cli.arguments import size_limit
from cvf.reporting import BAD_INPUT, one_line

_FRAMES = "png"  # as a format: a folder of them
_MAY_BE_ANIMATED = (".gif", ".webp", ".apng")


class Job(NamedTuple):
    input: Path
    output: Path


def add_files(parser: ArgumentParser, inputs: str) -> None:
    parser.add_argument("inputs", nargs="+", metavar="input", help=inputs)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        help=".mp4, .mov, .mkv, .webm, .gif, .webp, or a new folder for PNG frames; for several inputs, their folder",
    )
    parser.add_argument(
        "--format",
        choices=("mp4", "mov", "mkv", "webm", "gif", "webp", _FRAMES),
        help="of the results in that folder, which take their inputs' names",
    )
    parser.add_argument(
        "--quality", choices=("low", "medium", "high", "best"), default="high", help="default: %(default)s"
    )
    parser.add_argument(
        "--size", type=size_limit, metavar="N|WxH", help="shrink the result to this longest side, or to fit in WxH"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def plan(
    args: Namespace, *, photos: bool = False, keeps_format: bool = False, others: Sequence[str | None] = ()
) -> list[Job]:
    """The work to do. What is wrong with the command as a whole is refused here, before a model is loaded.

    Args:
        photos: The images in a folder are each an input, and not the frames of one.
        keeps_format: A result's format is by default that of its input, if that can be written.
        others: Further files that the command reads.
    """
    from cvf.media import check_target
    from cvf.media.reading import existing
    from cvf.media.targets import OUTPUT_SUFFIXES

    read = [existing(name) for name in others if name is not None]
    named = [existing(args.inputs[0])] if len(args.inputs) == 1 else [Path(name).expanduser() for name in args.inputs]
    inputs = list(dict.fromkeys(path for each in named for path in _contents(each, photos)))
    output = Path(args.output).expanduser()
    names_a_video = output.suffix.lower() in OUTPUT_SUFFIXES
    is_one = len(inputs) == 1 and (names_a_video or (inputs == named and not args.format))
    if is_one and args.format not in (None, output.suffix.lower()[1:]):
        raise ValueError(f"--format {args.format} needs a folder as --output, got {output}")
    if is_one:
        return [Job(inputs[0], check_target(output, [*inputs, *read]))]
    if names_a_video or output.is_file():
        raise ValueError(f"{len(inputs)} inputs make as many videos: give a folder as --output, not {output}")

    jobs = []
    for path, name in zip(inputs, _distinct_names(inputs)):
        own = path.suffix.lower() if keeps_format and path.suffix.lower() in OUTPUT_SUFFIXES else ".mp4"
        suffix = own if args.format is None else f".{args.format}"
        jobs.append(Job(path, output / (name.replace(".", "_") if args.format == _FRAMES else name + suffix)))
    _check_outputs(jobs, [*inputs, *read])
    return jobs


def run_jobs(args: Namespace, jobs: Sequence[Job], make: Callable[[Job], object]) -> None:
    """Of several, one that fails is named and the rest carry on."""
    failed = 0
    for number, job in enumerate(jobs, 1):
        try:
            make(job)
        except BAD_INPUT as error:
            if len(jobs) == 1:
                raise
            failed += 1
            print(f"cvf: skipped {job.input}: {one_line(error)}", file=sys.stderr)
        else:
            if not args.quiet:
                print(f"Wrote {job.output}" + (f" ({number} of {len(jobs)})" if len(jobs) > 1 else ""))
    if failed:
        raise ValueError(f"{failed} of {len(jobs)} inputs failed")


def _contents(path: Path, photos: bool) -> list[Path]:
    """The inputs that `path` stands for. Images beside as many videos are their thumbnails."""
    from cvf.media.frame_folders import in_order
    from cvf.media.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES

    if not path.is_dir():
        return [path]
    files = in_order(file for file in path.iterdir() if not file.name.startswith(".") and not file.is_dir())
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if photos:
        return images or [path]
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES or _is_animation(file)]
    return videos if videos and len(videos) >= len(set(images) - set(videos)) else [path]


def _is_animation(path: Path) -> bool:
    from cvf.media.files import open_media

    if path.suffix.lower() not in _MAY_BE_ANIMATED:
        return False
    try:
        with open_media(path) as file:
            return not file.is_still
    except BAD_INPUT:
        return True  # so that it is named in its turn


def _distinct_names(inputs: Sequence[Path]) -> list[str]:
    """Each input's stem. Those that share one keep their suffix, and if that is not enough, gain their folder."""
    paths = [Path(os.path.abspath(path)) for path in inputs]
    names = [path.name if path.is_dir() else path.stem for path in paths]
    for longer in ([path.name for path in paths], [f"{path.parent.name}-{path.name}" for path in paths]):
        uses = Counter(name.casefold() for name in names)
        names = [name if uses[name.casefold()] == 1 else other for name, other in zip(names, longer)]
    return names


def _check_outputs(jobs: Sequence[Job], inputs: Sequence[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        return path.stat().st_dev, path.stat().st_ino

    kept = {identity(path) for path in inputs if path.exists()}
    makers: dict[str, Path] = {}
    for job in jobs:
        if job.output.exists() and identity(job.output) in kept:
            raise ValueError(f"the output {job.output} would replace the input")
        if (other := makers.setdefault(job.output.name.casefold(), job.input)) != job.input:
            raise ValueError(f"{other} and {job.input} would both be written to {job.output}: rename one")
