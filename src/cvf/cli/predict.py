"""`cvf predict`."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext

import cvf
from cvf.cli.arguments import COUNT, add_sampling, checked_device
from cvf.cli.generation import add_generation, given_direction, given_trajectories, write
from cvf.cli.jobs import Job, add_files, plan, run_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_files(parser, "a video, an image, a folder of frames, or a folder of videos")
    add_generation(parser, "cvf-predict-small", 16)
    add_sampling(parser)
    parser.add_argument("--hedge", action="store_true", help="soften what is uncertain, for the least squared error")
    parser.add_argument("--slow-motion", type=COUNT, default=1, metavar="N", help="draw N for each predicted frame")


def run(args: Namespace) -> None:
    import torch

    from cvf.hardware import one_torch_thread
    from cvf.media import read_clip
    from cvf.pipelines.defaults import load_animator

    jobs = plan(args, others=[args.trajectories, *args.mask])
    pipe = cvf.VideoPredictionPipeline.from_pretrained(args.model, device_map=checked_device(args.device))
    if (args.drag or args.trajectories) and pipe.segmenter is None:
        pipe.segmenter = load_animator(device=args.device).segmenter

    def predict(job: Job) -> None:
        clip = read_clip(job.input, pipe.history_frames)
        trajectories = given_trajectories(args, clip.frames[-1])
        direction = given_direction(args, trajectories, clip.frames[-1])
        frames = pipe.stream(
            clip.frames,
            args.frames,
            num_inference_steps=args.steps,
            slow_motion=args.slow_motion,
            hedge=args.hedge,
            generator=torch.Generator().manual_seed(args.seed),
            output_type="uint8",
            **direction,
        )
        context = clip.frames[-pipe.context_frames :]
        with one_torch_thread() if pipe.autoencoder.predicts_motion else nullcontext():
            write(args, job.output, frames, args.frames * args.slow_motion, context, direction, clip.fps)

    run_jobs(args, jobs, predict)
