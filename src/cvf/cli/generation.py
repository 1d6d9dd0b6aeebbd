"""What `cvf predict` and `cvf animate` share: their paths and their output."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cvf
from cvf.cli.arguments import COUNT, FPS, add_model, width_height

if TYPE_CHECKING:
    import numpy as np

    from cvf.pipelines.direction import DirectionOptions
    from cvf.trajectories import Trajectory


def add_generation(parser: ArgumentParser, model: str, frames: int) -> None:
    parser.add_argument("--frames", type=COUNT, default=frames, help="how many to make (default: %(default)s)")
    parser.add_argument(
        "--drag", action="append", default=[], metavar="X,Y:X,Y", help="a path in pixels; one point pins"
    )
    parser.add_argument("--trajectories", metavar="FILE", help="paths as JSON, CSV, lines of x,y, or a tracker's .npy")
    parser.add_argument(
        "--drawn-on",
        type=width_height,
        metavar="WxH",
        help="the size that FILE's paths, or else --drag's, were drawn on, if not the input's",
    )
    parser.add_argument(
        "--mask", action="append", default=[], metavar="FILE", help="the outline of the object that a path starts in"
    )
    parser.add_argument("--pan", type=_pan, metavar="X,Y", help="move the view by this many pixels")
    parser.add_argument("--zoom", type=float, metavar="Z", help="end magnified by this factor")
    parser.add_argument("--roll", type=float, metavar="DEG", help="turn the view clockwise")
    parser.add_argument("--ease", action="store_true", help="start and stop the paths and the camera smoothly")
    parser.add_argument("--loop", action="store_true", help="take the paths and the camera there and back")
    parser.add_argument("--draw-paths", action="store_true", help="draw the paths over the video")
    parser.add_argument("--include-context", action="store_true", help="start with the frames that the model saw")
    parser.add_argument("--fps", type=FPS, help="default: the input's, or 24")
    add_model(parser, model)


def _pan(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"must be two numbers such as 40,0, got {text!r}") from None
    return x, y


def given_trajectories(args: Namespace, image: np.ndarray) -> list[Trajectory]:
    """Those of `--drag`, and then those of `--trajectories`, in the pixels of `image`."""
    from cvf.trajectories import parse_drag

    stored = cvf.load_trajectories(args.trajectories, image=image, drawn_on=args.drawn_on) if args.trajectories else []
    if args.trajectories and not stored:
        raise ValueError(f"{args.trajectories} holds no trajectories")
    drags = [parse_drag(drag) for drag in args.drag]
    if args.drawn_on and not args.trajectories:
        if not drags:
            raise ValueError("--drawn-on describes the paths of --trajectories or --drag, and there are none")
        width, height = args.drawn_on
        scale_x, scale_y = image.shape[1] / width, image.shape[0] / height
        drags = [[(x * scale_x, y * scale_y) for x, y in points] for points in drags]
    return [*drags, *stored]


def given_camera(args: Namespace) -> Any:
    return {name: value for name in ("pan", "zoom", "roll") if (value := getattr(args, name)) is not None} or None


def given_direction(args: Namespace, trajectories: list[Trajectory], image: np.ndarray) -> DirectionOptions:
    """The options that go with `trajectories`, for either pipeline."""
    return {
        "trajectories": trajectories or None,
        "masks": _given_masks(args.mask, trajectories, image),
        "camera": given_camera(args),
        "ease": args.ease,
        "loop": args.loop,
    }


def _given_masks(files: list[str], trajectories: list[Trajectory], image: np.ndarray) -> list[Any] | None:
    """As many masks as paths go with them in order. Otherwise each goes with the paths that start in it."""
    from cvf.media.masks import holds, read_mask

    if len(files) in (0, len(trajectories)):
        return files or None
    masks: list[np.ndarray | None] = [None] * len(trajectories)
    for file in files:
        mask = read_mask(file, (image.shape[0], image.shape[1]), f"the mask {file}")
        if not (held := [index for index, points in enumerate(trajectories) if holds(mask, *points[0])]):
            raise ValueError(f"no path starts in the mask {file}")
        masks = [mask if index in held else earlier for index, earlier in enumerate(masks)]
    return masks


def write(
    args: Namespace,
    output: Path,
    made: Iterator[Any],
    total: int,
    context: np.ndarray,
    direction: DirectionOptions,
    fps: Fraction | None,
) -> None:
    """Write the `total` uint8 frames of `made` as they come."""
    from tqdm.auto import tqdm

    from cvf.media import draw_paths, write_video
    from cvf.pipelines.direction import read_directions

    frames: Iterator[np.ndarray] = iter(tqdm(made, total=total, unit="frame", disable=args.quiet))
    if args.draw_paths and direction["trajectories"]:
        size = (context.shape[1], context.shape[2])
        paths = read_directions(**direction, batch=1, size=size, num_frames=total)[0].shown_paths()
        frames = (draw_paths(frame, paths, now) for now, frame in enumerate(frames, 1))
    if args.include_context:
        frames = chain(context, frames)
    write_video(frames, output, args.fps or fps, quality=args.quality, size=args.size)
