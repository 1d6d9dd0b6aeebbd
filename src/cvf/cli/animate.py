"""`cvf animate`."""

from argparse import ArgumentParser, Namespace

import cvf
from cvf.cli.arguments import checked_device
from cvf.cli.generation import add_generation, check_files, given_camera, given_direction, given_trajectories, write


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", help="an image")
    add_generation(parser, "cvf-drag-base", 24)
    parser.add_argument("--motion-from", metavar="VIDEO", help="take the paths from the start of this video")
    parser.add_argument("--save-trajectories", metavar="FILE", help="also write the paths as JSON")


def run(args: Namespace) -> None:
    from cvf.media import read_clip
    from cvf.pipelines.defaults import load_animator

    if not (args.drag or args.trajectories or args.motion_from or given_camera(args)):
        raise ValueError("nothing to animate: give --drag, --trajectories, --motion-from, --pan, --zoom or --roll")
    check_files(args, args.motion_from)
    image = read_clip(args.input, 1).frames
    trajectories = given_trajectories(args, image[0])
    if args.motion_from:
        found = cvf.extract_trajectories(args.motion_from, num_frames=args.frames, image=image, seed=args.seed)
        if not found:
            raise ValueError(
                f"nothing that moves can be followed through the first {args.frames} frames of {args.motion_from}"
            )
        trajectories += found
    direction = given_direction(args, trajectories, image[0])
    pipe = load_animator(args.model, checked_device(args.device))
    frames = pipe.stream(image, num_frames=args.frames, output_type="uint8", **direction)
    write(args, frames, args.frames, image, direction, None)
    if args.save_trajectories:
        cvf.save_trajectories(trajectories, args.save_trajectories, image=image)
