"""What a job gives the page: a video of one or more panels, and what to write over each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from cvf.media import write_video

VIDEO = "video.mp4"
_MOSAIC_SIDE = 1280
_PLAYER_SHAPE = 4 / 3  # between a desktop's player and a phone's
_PREDICTED = (255, 176, 32)  # `--predicted` in the page's style
_FRAME_WIDTH = 0.012  # of a panel's long side


@dataclass(frozen=True)
class Caption:
    text: str
    start: float = 0  # seconds
    is_predicted: bool = False


Panel = Sequence[Caption]


@dataclass(frozen=True)
class Result:
    """Its files are named within its folder."""

    panels: Sequence[Panel] = ()
    columns: int = 1
    note: str = ""
    video: str = VIDEO
    download: str = VIDEO
    outlines: str | None = None
    trajectories: str | None = None


def real_then(text: str, seam: Fraction | float) -> Panel:
    return [Caption("Real"), Caption(text, float(seam), is_predicted=True)]


def write_mosaic(folder: Path, rows: Iterable[Sequence[np.ndarray]], panels: Sequence[Panel], fps: Fraction) -> int:
    """Write a video whose every frame has one picture for each of `panels`, and return how many stand side by side.

    Predicted pictures are framed, so that they are marked in the download too.
    """
    columns = 0

    def joined(index: int, pictures: Sequence[np.ndarray]) -> np.ndarray:
        nonlocal columns
        height, width = pictures[0].shape[:2]
        columns = columns or _best_columns(len(panels), width / height)
        mosaic = np.zeros((math.ceil(len(panels) / columns) * height, columns * width, 3), np.uint8)
        for place, (picture, captions) in enumerate(zip(pictures, panels)):
            row, column = divmod(place, columns)
            tile = mosaic[row * height : (row + 1) * height, column * width : (column + 1) * width]
            tile[:] = picture
            if any(caption.is_predicted and caption.start <= float(index / fps) for caption in captions):
                thickness = max(2, round(_FRAME_WIDTH * max(height, width)))
                cv2.rectangle(tile, (0, 0), (width - 1, height - 1), _PREDICTED, thickness)
        return mosaic

    write_video((joined(*row) for row in enumerate(rows)), folder / VIDEO, fps, size=_MOSAIC_SIDE)
    return columns


def _best_columns(count: int, shape: float) -> int:
    """The number that shows panels of `shape`, their width over their height, largest."""

    def panel_width(columns: int) -> float:
        return min(_PLAYER_SHAPE / columns, shape / math.ceil(count / columns))

    return max(range(1, count + 1), key=panel_width)
