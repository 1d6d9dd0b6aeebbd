"""What a predictor is shown of a clip: its last shot, without any black bars."""

from typing import NamedTuple

import numpy as np
import torch

from cvf.media import picture_box, resize
from cvf.motion import is_cut
from cvf.render import Box, Layer, as_pixels


class Observation(NamedTuple):
    context: np.ndarray  # uint8 (T, h, w, 3) at the working size
    last: np.ndarray  # uint8 (H, W, 3)
    fixed: list[Layer]  # what stays on the screen whatever the picture does


def observe(frames: np.ndarray, working_size: tuple[int, int], device: torch.device) -> Observation:
    context = [resize(frame, working_size) for frame in frames]
    cuts = [index for index in range(1, len(context)) if is_cut(context[index - 1], context[index])]

    last, (rows, columns) = frames[-1], picture_box(frames)
    height, width = last.shape[:2]
    bars = [Box(0, 0, width, rows.start), Box(0, rows.stop, width, height)]
    bars += [Box(0, 0, columns.start, height), Box(columns.stop, 0, width, height)]
    fixed = [Layer(as_pixels(last[bar.slices][None], device), box=bar) for bar in bars if min(bar.size)]
    if fixed:  # the picture's edge stands in for the bars, so that none of their black is dragged into it
        margins = [(rows.start, height - rows.stop), (columns.start, width - columns.stop), (0, 0)]
        last = np.pad(last[rows, columns], margins, "edge")
    return Observation(np.stack(context[max(cuts, default=0) :]), last, fixed)
