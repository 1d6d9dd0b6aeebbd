"""Turn frames, as they are made, into a result or a stream."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cvf.hardware import keep_freed_memory
from cvf.media import to_uint8
from cvf.pipelines.base import CVFPipeline

Step = dict[str, Tensor]
"""One frame of each video in the batch, under `"frames"`, and whatever else comes with it."""
Callback = Callable[[CVFPipeline, int, int, Step], Step | None]

FRAMES_AT_ONCE = 6  # through the small networks, whose cost is mostly per call


def collect(
    pipe: CVFPipeline,
    steps: Iterator[Step],
    count: int,
    output_type: str,
    callback: Callback | None,
    callback_inputs: Sequence[str] | None,
    keep: Sequence[str] = ("frames",),
) -> dict[str, Any]:
    """Run `count` steps, writing each straight into its place in the result."""
    names = pipe._callback_tensor_inputs if callback_inputs is None else callback_inputs
    if unknown := set(names) - set(pipe._callback_tensor_inputs):
        raise ValueError(f"a callback can ask for {pipe._callback_tensor_inputs}, not {sorted(unknown)}")
    kept: dict[str, Any] = {}
    pipe._interrupt, done = False, 0
    for done, step in zip(pipe.progress_bar(range(1, count + 1)), _without_gradients(steps)):
        if callback:
            changes = callback(pipe, done - 1, done, {name: step[name].clone() for name in names}) or {}
            with torch.inference_mode():
                for name in changes.keys() & set(names):
                    step[name].copy_(changes[name])
        for name in keep:
            kind = output_type if name in ("frames", "warped", "hallucination") or output_type == "pt" else "np"
            if name not in kept:
                kept[name] = _allocate(step[name], count, kind)
            _store(kept[name], done - 1, step[name], kind)
        if pipe._interrupt:
            break
    return {name: value if isinstance(value, list) else value[:, :done] for name, value in kept.items()}


def streamed(steps: Iterator[Step], output_type: str) -> Iterator[Any]:
    """Each step's frames as `output_type`; without the batch axis if there is one video."""
    for step in _without_gradients(steps):
        result = _allocate(step["frames"], 1, output_type)
        _store(result, 0, step["frames"], output_type)
        batch = [video[0] for video in result] if output_type == "pil" else result[:, 0]
        yield batch[0] if len(batch) == 1 else batch


def _without_gradients(steps: Iterator[Step]) -> Iterator[Step]:
    """Make each step in inference mode, and leave the caller's own code outside it."""
    keep_freed_memory()
    while True:
        with torch.inference_mode():
            step = next(steps, None)
        if step is None:
            return
        yield step


def _allocate(frames: Tensor, count: int, output_type: str) -> Any:
    batch, channels, height, width = frames.shape
    if output_type == "np":
        return np.empty((batch, count, height, width, channels), np.float32)
    return frames.new_empty(batch, count, channels, height, width) if output_type == "pt" else [[] for _ in frames]


def _store(result: Any, index: int, frames: Tensor, output_type: str) -> None:
    if output_type == "np":
        for video, planes in zip(result, frames.cpu().numpy()):
            cv2.merge(list(planes), video[index])
    elif output_type == "pt":
        result[:, index] = frames
    else:
        for video, frame in zip(result, to_uint8(frames)):
            video.append(Image.fromarray(frame))
