"""What the two pipelines share: loading, saving, and turning frames into a result."""

import importlib
import inspect
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from diffusers import DiffusionPipeline
from PIL import Image
from torch import Tensor

from cvf import hub
from cvf.hardware import keep_freed_memory
from cvf.media import Clip, MediaInput, read_batch, to_uint8
from cvf.media.arrays import as_videos
from cvf.media.limits import check_result_size
from cvf.media.reading import stored_pixels
from cvf.models.interfaces import Tracks
from cvf.pipelines.loading import FORMAT_VERSION, HUB_OPTIONS, PIPELINES, load_part, locate, read_index

Step = dict[str, Tensor]
"""One frame of each video in the batch, under `"frames"`, and whatever else comes with it."""
Callback = Callable[["CVFPipeline", int, int, Step], Step | None]

FRAMES_AT_ONCE = 6  # through the small networks, whose cost is mostly per call
_MAX_COUNT = 1_000_000
_calls = threading.local()


class CVFPipeline(DiffusionPipeline):
    """The base of `VideoPredictionPipeline` and `TrajectoryToVideoPipeline`."""

    _callback_tensor_inputs: ClassVar[list[str]] = ["frames"]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Any:
        """Load a local folder, a bundled name or a Hub id, as the class that the checkpoint names.

        Takes `dtype`, a device as `device_map`, the Hub's `revision`, `token`, `cache_dir`, `local_files_only` and
        `force_download`, and parts to use in place of the stored ones, such as `scheduler`.
        """
        options = {key: value for key in HUB_OPTIONS if (value := kwargs.pop(key, None)) is not None}
        dtype, device = kwargs.pop("dtype", kwargs.pop("torch_dtype", None)), kwargs.pop("device_map", None)
        kwargs.pop("use_safetensors", None)  # nothing else is ever read
        folder = locate(pretrained_model_name_or_path, **options)
        index = read_index(folder)
        stored = getattr(importlib.import_module(PIPELINES[index["_class_name"]]), index["_class_name"])
        if not issubclass(stored, cls) and not issubclass(cls, stored):
            raise ValueError(f"{folder} holds a {stored.__name__}, not a {cls.__name__}")
        for name, parameter in inspect.signature(stored).parameters.items():
            if name not in kwargs and isinstance(entry := index.get(name), list) and entry[-1]:
                kwargs[name] = load_part(folder, name, entry[-1], dtype)
            elif name not in kwargs and name in index and not isinstance(entry, list):
                kwargs[name] = entry
            elif name not in kwargs and parameter.default is parameter.empty:
                raise ValueError(f"{folder / 'model_index.json'} names no {name}")
        pipe = (cls if issubclass(cls, stored) else stored)(**kwargs)
        pipe.register_to_config(_name_or_path=str(folder))
        return pipe.to(device) if device else pipe

    def to_json_string(self) -> str:
        """The text of `model_index.json`: with the format's version, and without the local path it was read from."""
        index = json.loads(super().to_json_string()) | {"format_version": FORMAT_VERSION}
        return json.dumps({key: value for key, value in index.items() if key != "_name_or_path"}, indent=2) + "\n"

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        """Write safetensors, configs and, unless the folder has one, a model card. Other options go to `hub.push`."""
        folder = Path(save_directory).expanduser()
        if not kwargs.pop("safe_serialization", True):
            raise ValueError("cvf checkpoints are always safetensors")
        if kwargs and not push_to_hub:
            raise TypeError(f"save_pretrained got options that need push_to_hub=True: {', '.join(kwargs)}")
        super().save_pretrained(str(folder))
        if not (card := folder / "README.md").exists():
            origin = Path(self.name_or_path or folder, "README.md")
            card.write_bytes(origin.read_bytes() if origin.exists() else hub.model_card(self, folder.name).encode())
        if push_to_hub:
            hub.push(folder, kwargs.pop("repo_id", folder.name), **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> str:
        """Publish this pipeline and return the commit's URL. Options go to `hub.push`."""
        with tempfile.TemporaryDirectory() as scratch:
            self.save_pretrained(folder := Path(scratch, repo_id.rpartition("/")[2]))
            return hub.push(folder, repo_id, **kwargs)

    @property
    def _interrupt(self) -> bool:
        """A callback sets this to stop early, as in diffusers. Each thread has its own."""
        return getattr(_calls, "interrupt", False)

    @_interrupt.setter
    def _interrupt(self, value: bool) -> None:
        _calls.interrupt = value

    def _collect(
        self,
        steps: Iterator[Step],
        count: int,
        output_type: str,
        callback: Callback | None,
        callback_inputs: Sequence[str] | None,
        keep: Sequence[str] = ("frames",),
    ) -> dict[str, Any]:
        """Run `count` steps, writing each straight into its place in the result."""
        names = self._callback_tensor_inputs if callback_inputs is None else callback_inputs
        if unknown := set(names) - set(self._callback_tensor_inputs):
            raise ValueError(f"a callback can ask for {self._callback_tensor_inputs}, not {sorted(unknown)}")
        kept: dict[str, Any] = {}
        self._interrupt, done = False, 0
        for done, step in zip(self.progress_bar(range(1, count + 1)), _without_gradients(steps)):
            if callback:
                changes = callback(self, done - 1, done, {name: step[name].clone() for name in names}) or {}
                with torch.inference_mode():
                    for name in changes.keys() & set(names):
                        step[name].copy_(changes[name])
            for name in keep:
                kind = output_type if name in ("frames", "warped", "hallucination") or output_type == "pt" else "np"
                if name not in kept:
                    kept[name] = _allocate(step[name], count, kind)
                _store(kept[name], done - 1, step[name], kind)
            if self._interrupt:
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


def check_options(output_type: str, **counts: object) -> None:
    """`counts` are whole numbers of at least 1, or None."""
    if output_type not in ("np", "pt", "pil"):
        raise ValueError(f"output_type must be 'np', 'pt' or 'pil', got {output_type!r}")
    for name, value in counts.items():
        if value is not None and (
            not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= _MAX_COUNT
        ):
            raise ValueError(f"{name} must be a whole number from 1 to {_MAX_COUNT:,}, got {value!r}")


def read_within_limit(source: MediaInput, last: int, frames_held: int, stills: bool = False) -> list[Clip]:
    """Read a batch, unless `frames_held` frames for each item are too many. Headers and shapes are judged first."""
    if files := input_files(source):
        check_result_size(frames_held * len(files), stored_pixels(files[0]))
    elif isinstance(source, np.ndarray | Tensor):
        batch, _, height, width, _ = as_videos(source, stills=stills).shape
        check_result_size(frames_held * batch, height * width)
    clips = read_batch(source, last, stills=stills)
    check_result_size(frames_held * len(clips), clips[0].frames[0, ..., 0].size)
    return clips


def input_files(source: MediaInput) -> list[Path]:
    items = source if isinstance(source, list | tuple) else [source]
    return [Path(item).expanduser().absolute() for item in items if isinstance(item, str | os.PathLike)]


def to_tracks(paths: Sequence[np.ndarray], size: Sequence[int], working: Sequence[int], device: torch.device) -> Tracks:
    """Turn `paths` `(T + 1, N, 2)` in the pixels of frames of `size` `(H, W)` into tracks at the `working` size."""
    count = max(path.shape[1] for path in paths)
    padded = np.stack([np.pad(path, ((0, 0), (0, count - path.shape[1]), (0, 0))) for path in paths])
    points = torch.tensor((padded + 0.5) * np.divide(working, size)[::-1], dtype=torch.float32, device=device)
    valid = torch.tensor([[index < path.shape[1] for index in range(count)] for path in paths], device=device)
    return Tracks(points[:, 0], (points[:, 1:] - points[:, :1]).clamp(-4 * max(working), 4 * max(working)), valid)
