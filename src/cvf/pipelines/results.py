"""Turn frames, as they are rendered, into a result or a stream."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cvf.hardware import keep_freed_memory
from cvf.media import to_tensor, to_uint8
from cvf.pipelines.large_frames import LargeFrames, is_too_large

if TYPE_CHECKING:  # diffusers takes seconds to import, and interpolating a file does without it
    from cvf.pipelines.base import CVFPipeline

OutputType = Literal["np", "uint8", "pt", "pil"]
Frame = np.ndarray | Tensor | Image.Image | list[Image.Image]
"""One item of a stream: a frame, or one for each video of a batch."""
Tensors = dict[str, Tensor]
"""One frame of each video in the batch, under `"frames"`, and whatever else comes with it."""
Callback = Callable[["CVFPipeline", int, int, Tensors], Tensors | None]

FRAMES_AT_ONCE = 6  # through the small networks, whose cost is mostly per call
_LEVELS = np.arange(256, dtype=np.float32) / 255
_PICTURES = ("frames", "warped", "hallucination")  # the other maps have no form as bytes or images


def collect(
    pipe: "CVFPipeline",
    made: Iterator[Tensors],
    count: int,
    output_type: OutputType,
    callback: Callback | None,
    callback_inputs: Sequence[str] | None,
) -> dict[str, Any]:
    """Take `count` frames from `made`, writing each straight into its place in the result."""
    names = pipe._callback_tensor_inputs if callback_inputs is None else callback_inputs
    if unknown := set(names) - set(pipe._callback_tensor_inputs):
        raise ValueError(f"a callback can ask for {pipe._callback_tensor_inputs}, not {sorted(unknown)}")
    results: dict[str, Any] = {}
    pipe._interrupt, done = False, 0
    for done, tensors in zip(pipe.progress_bar(range(1, count + 1)), _without_gradients(made)):
        if callback:
            shown = {name: _as_floats(tensors[name]) if name == "frames" else tensors[name] for name in names}
            changes = callback(pipe, done - 1, done, {name: value.clone() for name, value in shown.items()}) or {}
            with torch.inference_mode():
                for name in changes.keys() & shown.keys():
                    tensors[name] = shown[name].copy_(changes[name])  # in place, where the rollout reads it
        for name in tensors.keys() - {"latents"}:
            kind = output_type if name in _PICTURES or output_type == "pt" else "np"
            if kind == "np" and name == "frames" and is_too_large((count, *tensors[name].shape)):
                kind = "uint8"
            if name not in results:
                results[name] = _allocate(tensors[name], count, kind)
            _store(results[name], done - 1, tensors[name], kind, is_picture=name in _PICTURES)
        if pipe._interrupt:
            break
    results = {name: value if isinstance(value, list) else value[:, :done] for name, value in results.items()}
    if output_type == "np" and results["frames"].dtype == np.uint8:
        results["frames"] = LargeFrames(results["frames"])[:]
    return results


def streamed(made: Iterator[Tensors], output_type: OutputType) -> Iterator[Frame]:
    """Each frame as `output_type`; without the batch axis if there is one video."""
    for tensors in _without_gradients(made):
        frames = tensors["frames"]
        if output_type == "uint8":  # as rendered, without a copy
            batch: Any = _as_bytes(frames)
        else:
            result = _allocate(frames, 1, output_type)
            _store(result, 0, frames, output_type, is_picture=True)
            batch = [video[0] for video in result] if output_type == "pil" else result[:, 0]
        yield batch[0] if len(batch) == 1 else batch


def _without_gradients(made: Iterator[Tensors]) -> Iterator[Tensors]:
    """Make each frame in inference mode, and leave the caller's own code outside it."""
    keep_freed_memory()
    while True:
        with torch.inference_mode():
            tensors = next(made, None)
        if tensors is None:
            return
        yield tensors


def _allocate(frames: Tensor, count: int, output_type: OutputType) -> Any:
    batch, channels, height, width = frames.shape
    if output_type == "pt":
        return torch.empty(batch, count, channels, height, width, device=frames.device)
    if output_type == "pil":
        return [[] for _ in range(batch)]
    return np.empty((batch, count, height, width, channels), np.uint8 if output_type == "uint8" else np.float32)


def _store(result: Any, index: int, maps: Tensor, output_type: OutputType, is_picture: bool) -> None:
    if output_type == "pil":
        for video, frame in zip(result, _as_bytes(maps)):
            video.append(Image.fromarray(frame))
    elif output_type == "uint8":
        result[:, index] = _as_bytes(maps)
    elif output_type == "np" and maps.dtype == torch.uint8:
        for frame, target in zip(_as_bytes(maps), result[:, index]):
            cv2.LUT(frame, _LEVELS, target)
    else:
        floats = _as_floats(maps) if is_picture else maps
        if output_type == "pt":
            result[:, index] = floats
        else:
            for frame, target in zip(floats.movedim(1, -1), result[:, index]):
                torch.from_numpy(target).copy_(frame)


def _as_floats(frames: Tensor) -> Tensor:
    return to_tensor(frames.movedim(1, -1)) if frames.dtype == torch.uint8 else frames.clamp(0, 1)


def _as_bytes(frames: Tensor) -> np.ndarray:
    return frames.movedim(1, -1).numpy() if frames.dtype == torch.uint8 else to_uint8(frames.clamp(0, 1))
