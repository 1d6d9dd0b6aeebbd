"""A whole video with frames added between its own."""

from collections.abc import Iterator

import numpy as np
import torch

from cvf.between import View, betweens
from cvf.media import MediaInput, read_batch
from cvf.media.limits import check_result_size
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.inputs import STREAM_FRAMES, check_options, float_frames, input_files
from cvf.pipelines.output import VideoOutput
from cvf.pipelines.results import OutputType, collect


def interpolate(pipe: CVFPipeline, video: MediaInput, factor: int, output_type: OutputType) -> VideoOutput:
    check_options(output_type, factor=factor or 0)
    clips = read_batch(video, None, frames_held=STREAM_FRAMES)
    if len(lengths := sorted({len(clip.frames) for clip in clips})) > 1:
        raise ValueError(f"the videos of a batch must have one length, got {lengths[0]} and {lengths[-1]} frames")
    count, height, width = clips[0].frames.shape[:3]
    if count < 2:
        raise ValueError("interpolation needs at least two frames, got one")
    total = (count - 1) * factor + 1
    check_result_size(len(clips) * float_frames(total, output_type), height * width)

    moments = zip(*(_filled(clip.frames, factor) for clip in clips))
    made = ({"frames": torch.from_numpy(np.stack(frames)).movedim(-1, 1)} for frames in moments)
    return VideoOutput(
        **collect(pipe, made, total, output_type, None, None),
        fps=[clip.fps and clip.fps * factor for clip in clips],
        inputs=input_files(video),
    )


def _filled(frames: np.ndarray, factor: int) -> Iterator[np.ndarray]:
    for between in betweens(View(frame, index) for index, frame in enumerate(frames)):
        yield between.step.first.pixels
        for part in range(1, factor):
            yield between.draw(part / factor)
    yield frames[-1]
