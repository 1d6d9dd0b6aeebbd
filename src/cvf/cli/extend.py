"""`cvf extend`."""

from argparse import ArgumentParser, Namespace

import cvf
from cvf.cli.arguments import COUNT, add_model, add_sampling, checked_device, number
from cvf.cli.jobs import Job, add_files, plan, run_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_files(parser, "a video, a folder of frames, or a folder of videos")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=number(float, 0.001, 1000), help="how much to add (default: 0.5)")
    length.add_argument("--frames", type=COUNT, help="the same in frames")
    add_sampling(parser)
    add_model(parser, "cvf-predict-small")


def run(args: Namespace) -> None:
    import torch

    jobs = plan(args, keeps_format=True)
    pipe = cvf.VideoPredictionPipeline.from_pretrained(args.model, device_map=checked_device(args.device))

    def extend(job: Job) -> None:
        cvf.extend_video(
            pipe,
            job.input,
            job.output,
            seconds=args.seconds,
            num_frames=args.frames,
            num_inference_steps=args.steps,
            generator=torch.Generator().manual_seed(args.seed),
            quality=args.quality,
            size=args.size,
            progress=not args.quiet,
        )

    run_jobs(args, jobs, extend)
