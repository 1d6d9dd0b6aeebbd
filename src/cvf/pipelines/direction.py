"""What a user asks of one picture: paths, outlines, a camera move, and their timing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from PIL import Image
from torch import Tensor

from cvf.media.masks import MaskInput, holds, read_mask
from cvf.scene import CameraMove, check_camera
from cvf.scene.camera import Camera
from cvf.scene.similarity import to_complex, to_points
from cvf.trajectories import TrajectoriesInput, for_batch, positions

Masks = MaskInput | Sequence[MaskInput | None] | Sequence[Sequence[MaskInput | None] | None]
"""One for each trajectory, or one for them all. A batch has one such list for each item."""


class DirectionOptions(TypedDict):
    """The arguments of either pipeline that `read_directions` reads."""

    trajectories: TrajectoriesInput | None
    masks: Masks | None
    camera: CameraMove | None
    ease: bool
    loop: bool


@dataclass(frozen=True)
class Direction:
    paths: np.ndarray  # complex (T + 1, N), with pixel centres at 0.5, as they would be without the camera
    masks: list[np.ndarray | None]  # one for each path; equal masks are the same array
    camera: Camera | None

    def shown_paths(self) -> np.ndarray:
        """`(T + 1, N, 2)`: where the frames show each point, with pixel centres at whole numbers, as users count."""
        paths = np.array([view(now) for view, now in zip(self.camera, self.paths)]) if self.camera else self.paths
        return to_points(paths) - 0.5


def read_directions(
    trajectories: TrajectoriesInput | None,
    masks: Masks | None,
    camera: CameraMove | None,
    *,
    ease: bool,
    loop: bool,
    batch: int,
    size: tuple[int, int],
    num_frames: int,
) -> list[Direction]:
    """One checked direction for each item of a `batch` of pictures of `size`."""
    progress = _progress(num_frames, ease, loop)
    view = None if camera is None else check_camera(camera, size, progress)
    if camera is not None and (trajectories is None or (isinstance(trajectories, list | tuple) and not trajectories)):
        checked: list[list[np.ndarray]] = [[]] * batch
    else:
        checked = for_batch([] if trajectories is None else trajectories, batch, size=size)
    directions = []
    for item, own_masks in zip(checked, _for_batch(masks, batch)):
        paths = positions(item, num_frames, progress)
        directions.append(Direction(to_complex(paths + 0.5), _checked_masks(own_masks, paths[0], size), view))
    return directions


def _progress(num_frames: int, ease: bool, loop: bool) -> np.ndarray:
    """How far along the paths the start and each new frame are, from 0 to 1."""
    frames = np.arange(num_frames + 1)
    if loop and num_frames < 2:
        raise ValueError("a loop needs at least 2 frames, to go there and back")
    progress = np.minimum(frames, num_frames - frames) / (num_frames // 2) if loop else frames / num_frames
    return (1 - np.cos(np.pi * progress)) / 2 if ease else progress


def _for_batch(masks: Masks | None, batch: int) -> list[object]:
    if masks is None:
        return [None] * batch
    if batch == 1:
        nested = isinstance(masks, list | tuple) and len(masks) == 1 and isinstance(masks[0], list | tuple)
        return [masks[0] if nested else masks]  # type: ignore[index]
    if not isinstance(masks, list | tuple) or len(masks) != batch:
        raise ValueError(f"a batch of {batch} needs {batch} lists of masks, one for each item")
    return list(masks)


def _checked_masks(masks: object, starts: np.ndarray, size: tuple[int, int]) -> list[np.ndarray | None]:
    if isinstance(masks, np.ndarray | Tensor) and masks.ndim == 3 and tuple(masks.shape[1:]) == size:
        masks = list(masks)  # such as a result's `objects`
    if masks is None or isinstance(masks, str | os.PathLike | Image.Image | np.ndarray | Tensor):
        masks = [masks] * len(starts)
    if not isinstance(masks, list | tuple) or len(masks) != len(starts):
        count = len(masks) if isinstance(masks, list | tuple) else f"a {type(masks).__name__}"
        raise ValueError(f"{len(starts)} trajectories need as many masks, with None for one that has none; got {count}")

    read: dict[int, np.ndarray] = {}
    checked: list[np.ndarray | None] = []
    for index, (given, (x, y)) in enumerate(zip(masks, starts)):
        if given is None:
            checked.append(None)
            continue
        name = f"mask {index}" + (f" ({os.fspath(given)})" if isinstance(given, str | os.PathLike) else "")
        if id(given) not in read:
            fresh = read_mask(given, size, name)
            read[id(given)] = next((known for known in read.values() if np.array_equal(known, fresh)), fresh)
        checked.append(mask := read[id(given)])
        if not holds(mask, x, y):
            raise ValueError(f"{name} does not contain ({x:g}, {y:g}), where trajectory {index} starts")
    return checked
