"""A whole video, and then its predicted continuation."""

import os
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from cvf.between import Between, FramePair, View
from cvf.editing.progress import frame_progress
from cvf.media import Quality, WidthHeight
from cvf.media.clips import PAUSE
from cvf.media.footage import Original, open_footage
from cvf.media.timing import Frame
from cvf.pipelines.inputs import check_options
from cvf.render import keeping_detail

if TYPE_CHECKING:
    from cvf.pipelines.prediction import VideoPredictionPipeline

DEFAULT_SECONDS = 0.5
_JITTER = 0.2  # of a frame's time, by which a real frame may miss its beat
_MOST_SECONDS = 1000  # a million frames at the highest rate


def extend_video(
    pipe: "VideoPredictionPipeline",
    video: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    seconds: float | None = None,
    num_frames: int | None = None,
    num_inference_steps: int | None = None,
    generator: torch.Generator | None = None,
    quality: Quality = "high",
    size: int | WidthHeight | None = None,
    progress: bool = True,
) -> Path:
    """Write all of `video` to `output`, and then `seconds` or `num_frames` more: by default half a second.

    Its sound fades out over the new part. `quality` and `size` are those of `cvf.media.write_video`.

    ```python
    extend_video(CVFPipeline.from_pretrained("cvf-predict-small"), "clip.mp4", "longer.mp4", seconds=0.5)
    ```
    """
    if not hasattr(pipe, "history_frames"):
        raise TypeError(f"extending needs a VideoPredictionPipeline, got {type(pipe).__name__}")
    check_options("uint8", num_frames=num_frames, num_inference_steps=num_inference_steps)
    if seconds is not None and num_frames is not None:
        raise ValueError("give seconds or num_frames, not both")
    if seconds is not None and not 0 < seconds <= _MOST_SECONDS:
        raise ValueError(f"seconds must be above 0 and at most {_MOST_SECONDS}, got {seconds}")

    with open_footage(video, output, quality, size) as footage:
        rate = footage.rate * footage.pictures_per_frame
        count = (num_frames or max(1, round((seconds or DEFAULT_SECONDS) * footage.rate))) * footage.pictures_per_frame
        with frame_progress(footage.seconds, rate, count, progress) as bar, footage.writer() as writer:
            last: deque[Frame] = deque(maxlen=pipe.history_frames)
            for frame in footage.frames():
                writer.write(frame)
                last.append(frame)
                bar.update()

            seam, context = last[-1].end, _steady_context(footage, last, float(1 / rate))
            writer.fade_out(seam, seam + count / rate)
            with keeping_detail():
                made = pipe.stream(
                    context,
                    count,
                    num_inference_steps=num_inference_steps,
                    generator=generator,
                    keep_speed=True,
                    output_type="uint8",
                )
                for index, picture in enumerate(made):
                    writer.write(Frame(cast("np.ndarray", picture), seam + index / rate, seam + (index + 1) / rate))
                    bar.update()
        return footage.target


def _steady_context(footage: Original, last: Sequence[Frame], period: float) -> np.ndarray:
    """The `last` frames since any pause, at one each `period`. A model would take a dropped frame for speed."""
    views = [View(footage.picture(frame), float(frame.start)) for frame in last]
    context, time = [views[-1].pixels], views[-1].time - period
    for second, first in pairwise(reversed(views)):
        step = FramePair(first, second)
        if step.span > max(PAUSE, 2 * period):
            break
        while time > first.time - _JITTER * period and len(context) < len(views):
            is_real = time < first.time + _JITTER * period
            context.append(first.pixels if is_real else Between(None, step, None).draw((time - first.time) / step.span))
            time = (first.time if is_real else time) - period
    return np.stack(context[::-1])
