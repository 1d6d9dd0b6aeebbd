"""What each `cvf` command does."""

from argparse import Namespace
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

import cvf
from cvf.media import check_target, draw_paths, read_clip, to_uint8, write_video
from cvf.media.reading import existing
from cvf.trajectories import Trajectory, check_trajectories, parse_drag, positions


def predict(args: Namespace) -> None:
    _check_files(args)
    pipe = _load("VideoPredictionPipeline", args)
    clip = read_clip(args.input, pipe.context_frames)
    trajectories = _trajectories(args, clip.frames[-1])
    frames = pipe.stream(
        clip.frames,
        args.frames,
        num_inference_steps=args.steps,
        slow_motion=args.slow_motion,
        trajectories=trajectories or None,
        generator=torch.Generator().manual_seed(args.seed),
        output_type="pt",
    )
    _write(args, frames, args.frames * args.slow_motion, clip.frames, trajectories, clip.fps)


def animate(args: Namespace) -> None:
    if not (args.drag or args.trajectories or args.motion_from):
        raise ValueError("nothing to animate: give --drag, --trajectories or --motion-from")
    if args.save_trajectories and Path(args.save_trajectories).suffix.lower() != ".json":
        raise ValueError(f"--save-trajectories needs a .json file, got {args.save_trajectories}")
    _check_files(args, args.motion_from)
    image = read_clip(args.input, 1).frames
    trajectories, size = _trajectories(args, image[0]), (image.shape[2], image.shape[1])
    if args.motion_from:
        if not (found := cvf.extract_trajectories(args.motion_from, num_frames=args.frames, size=size, seed=args.seed)):
            raise ValueError(
                f"nothing that moves can be followed through the first {args.frames} frames of {args.motion_from}"
            )
        trajectories += found
    frames = _load("TrajectoryToVideoPipeline", args).stream(image, trajectories, args.frames, output_type="pt")
    _write(args, frames, args.frames, image, trajectories, None)
    if args.save_trajectories:
        cvf.save_trajectories(trajectories, args.save_trajectories, size)


def evaluate(args: Namespace) -> None:
    from cvf.evaluation.report import check_report_folder

    folder = args.output or next(path for n in count(1) if not (path := Path(f"outputs/evaluation-{n}")).exists())
    check_report_folder(folder)
    names = ("preset", "layout", "split", "size", "distances", "i3d", "context", "horizon", "samples", "steps", "clips")
    report = cvf.evaluate(
        _load("CVFPipeline", args), args.data, **{n: getattr(args, n) for n in (*names, "tracks", "seed")}
    )
    report.protocol["model"] = args.model
    print(f"{report}\nWrote {report.save(folder)}")


def demo(args: Namespace) -> None:
    from cvf.extras import require

    require("gradio", "demo")
    from cvf.demo.app import launch

    launch(args.host, args.port)


def push(args: Namespace) -> None:
    from cvf import hub

    folder = existing(args.folder)
    if not (folder / "config.json").exists():
        cvf.CVFPipeline.from_pretrained(folder)  # what does not load is not published
    print(hub.push(folder, args.repo, private=args.private))


def _check_files(args: Namespace, *others: str | None) -> None:
    check_target(args.output, [existing(name) for name in (args.input, args.trajectories, *others) if name is not None])


def _load(class_name: str, args: Namespace) -> Any:
    try:
        torch.zeros(1, device=args.device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {args.device} is not available: {str(error).splitlines()[0][:100]}") from error
    return getattr(cvf, class_name).from_pretrained(args.model).to(args.device)


def _trajectories(args: Namespace, image: np.ndarray) -> list[Trajectory]:
    stored = cvf.load_trajectories(args.trajectories, (image.shape[1], image.shape[0])) if args.trajectories else []
    if args.trajectories and not stored:
        raise ValueError(f"{args.trajectories} holds no trajectories")
    return [*map(parse_drag, args.drag), *stored]


def _write(
    args: Namespace,
    made: Iterator[torch.Tensor],
    total: int,
    context: np.ndarray,
    trajectories: list[Trajectory],
    fps: Fraction | None,
) -> None:
    frames: Iterator[np.ndarray] = map(to_uint8, tqdm(made, total=total, unit="frame", disable=args.quiet))
    if args.draw_paths and trajectories:
        paths = positions(check_trajectories(trajectories), total)
        frames = (draw_paths(frame, paths, now) for now, frame in enumerate(frames, 1))
    path = write_video(chain(context if args.include_context else (), frames), args.output, args.fps or fps)
    if not args.quiet:
        print(f"Wrote {path}")
