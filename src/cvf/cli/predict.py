"""`cvf predict`."""

from argparse import ArgumentParser, Namespace

import cvf
from cvf.cli.arguments import COUNT, checked_device
from cvf.cli.generation import add_generation, check_files, given_direction, given_trajectories, write


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", help="a video, an image or a folder of frames")
    add_generation(parser, "cvf-predict-small", 16)
    parser.add_argument("--steps", type=COUNT, help="1 is the best guess and the usual default; 5 draws a sample")
    parser.add_argument("--slow-motion", type=COUNT, default=1, metavar="N", help="draw N frames for each step")


def run(args: Namespace) -> None:
    import torch

    from cvf.media import read_clip
    from cvf.pipelines.defaults import load_animator

    check_files(args)
    pipe = cvf.VideoPredictionPipeline.from_pretrained(args.model, device_map=checked_device(args.device))
    clip = read_clip(args.input, pipe.context_frames)
    trajectories = given_trajectories(args, clip.frames[-1])
    direction = given_direction(args, trajectories, clip.frames[-1])
    if trajectories and pipe.segmenter is None:
        pipe.segmenter = load_animator(device=args.device).segmenter
    frames = pipe.stream(
        clip.frames,
        args.frames,
        num_inference_steps=args.steps,
        slow_motion=args.slow_motion,
        generator=torch.Generator().manual_seed(args.seed),
        output_type="uint8",
        **direction,
    )
    write(args, frames, args.frames * args.slow_motion, clip.frames, direction, clip.fps)
