"""`cvf interpolate`."""

from argparse import ArgumentParser, Namespace

import cvf
from cvf.cli.arguments import COUNT, FPS
from cvf.cli.jobs import Job, add_files, plan, run_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_files(parser, "a video, a folder of frames, or a folder of videos")
    rate = parser.add_mutually_exclusive_group()
    rate.add_argument("--factor", type=COUNT, help="multiply the frame rate (default: 2, or 1 with --slow-motion)")
    rate.add_argument("--fps", type=FPS, help="a steady rate; also repairs dropped and repeated frames")
    parser.add_argument("--slow-motion", type=COUNT, default=1, metavar="N", help="make the video N times as long")


def run(args: Namespace) -> None:
    def interpolate(job: Job) -> None:
        cvf.interpolate_video(
            job.input,
            job.output,
            factor=args.factor,
            fps=args.fps,
            slow_motion=args.slow_motion,
            quality=args.quality,
            size=args.size,
            progress=not args.quiet,
        )

    run_jobs(args, plan(args, keeps_format=True), interpolate)
