"""`cvf animate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import cvf
from cvf.cli.arguments import SEED, checked_device
from cvf.cli.generation import add_generation, given_camera, given_direction, given_trajectories, write
from cvf.cli.jobs import Job, add_files, plan, run_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_files(parser, "an image, or a folder of photos")
    add_generation(parser, "cvf-drag-base", 24)
    parser.add_argument("--motion-from", metavar="VIDEO", help="take the paths from the start of this video")
    parser.add_argument("--save-trajectories", metavar="FILE", help="also write the paths as JSON")
    parser.add_argument("--seed", type=SEED, default=0)


def run(args: Namespace) -> None:
    from cvf.media import read_clip
    from cvf.pipelines.defaults import load_animator

    if not (args.drag or args.trajectories or args.motion_from or given_camera(args)):
        raise ValueError("nothing to animate: give --drag, --trajectories, --motion-from, --pan, --zoom or --roll")
    others = [name for name in (args.trajectories, *args.mask, args.motion_from) if name is not None]
    jobs = plan(args, photos=True, others=others)
    if args.save_trajectories:
        _check_saving(Path(args.save_trajectories).expanduser(), jobs, others)
    pipe = load_animator(args.model, checked_device(args.device))

    def animate(job: Job) -> None:
        image = read_clip(job.input, 1).frames
        trajectories = given_trajectories(args, image[0])
        if args.motion_from:
            found = cvf.extract_trajectories(args.motion_from, num_frames=args.frames, image=image, seed=args.seed)
            if not found:
                raise ValueError(
                    f"nothing that moves can be followed through the first {args.frames} frames of {args.motion_from}"
                )
            trajectories += found
        direction = given_direction(args, trajectories, image[0])
        frames = pipe.stream(image, num_frames=args.frames, output_type="uint8", **direction)
        write(args, job.output, frames, args.frames, image, direction, None)
        if args.save_trajectories:
            cvf.save_trajectories(trajectories, args.save_trajectories, image=image)

    run_jobs(args, jobs, animate)


def _check_saving(path: Path, jobs: list[Job], others: list[str]) -> None:
    from cvf.media.targets import check_keeps_inputs

    if path.suffix.lower() != ".json" or path.is_dir():
        raise ValueError(f"--save-trajectories needs a .json file, got {path}")
    if len(jobs) > 1:
        raise ValueError(f"--save-trajectories writes the paths of one photo, and there are {len(jobs)}")
    check_keeps_inputs(path, [jobs[0].input, *others])
