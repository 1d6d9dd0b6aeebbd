"""Score a pipeline, a function or saved predictions beside the baselines."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeGuard

import numpy as np
import torch
from torch import Tensor

from cvf.data.cache import Source
from cvf.data.layouts import read_layout
from cvf.evaluation import frechet
from cvf.evaluation.clips import MIN_SIDE, Clips
from cvf.evaluation.lpips import LPIPS
from cvf.evaluation.methods import Method, Prediction, PredictionFunction, task_of
from cvf.evaluation.predictions import SavedPredictions, Videos
from cvf.evaluation.report import Report
from cvf.evaluation.scoring import Networks, score
from cvf.evaluation.sharing import is_main_process, join_processes
from cvf.evaluation.ssim import VARIANTS
from cvf.extras import require
from cvf.media import Framing, Size, iter_frames
from cvf.media.arrays import array_to_rgb, as_videos
from cvf.media.suffixes import ARRAY_SUFFIXES
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.inputs import check_options
from cvf.presets import EvaluationProtocol, get_preset

Model = str | os.PathLike[str] | CVFPipeline | PredictionFunction | np.ndarray | Tensor

_DISTANCES = ("lpips", "fvd", "dino")
_RESERVED_NAMES = ("truth", "last seen", "copy", "damped flow", "rubber sheet", "black")


def evaluate(
    model: Model | None,
    data: Videos,
    *,
    predictions: Videos | Mapping[str, Videos] | None = None,
    preset: str | None = None,
    layout: str | None = None,
    split: str = "test",
    context: int | None = None,
    horizon: int | None = None,
    samples: int | None = None,
    steps: int | None = None,
    hedge: bool = False,
    clips: int | None = None,
    tracks: int | None = None,
    seed: int | None = None,
    size: Size | None = None,
    ssim: Literal["wang", "srvp", "openstl"] | None = None,
    keep_frozen: bool = False,
    distances: Sequence[str] = (),
    i3d: str | None = None,
    device: str | torch.device | None = None,
) -> Report:
    """Score `model` on `data`, under a preset's protocol: by default 5 -> 16 frames, or 1 -> 8 for an animator.

    Args:
        model: A pipeline or its name; a function from the context, uint8 `(T, H, W, 3)`, and the horizon to that many
            frames; an array of predictions; or None, to score only `predictions`.
        data: Whatever training reads, an array of videos, or a list of videos.
        predictions: For each video, the frames that follow its first `context`. A mapping names several sets of them.
        steps: The pipeline's `num_inference_steps`.
        hedge: A prediction pipeline's `hedge`.
        size: `(height, width)` to squash the videos to.
        keep_frozen: Also score clips in which the picture stands still, as a benchmark's layout always does.
        distances: Any of `"lpips"`, `"fvd"` and `"dino"`. Each downloads a network, unless `i3d` is the path of FVD's.
        device: For those networks. By default the pipeline's, or the CPU.
    """
    for module in ("scipy", "matplotlib"):
        require(module, "evaluate")
    join_processes()
    about = {"model": _describe(model), "data": _describe(data), "preset": preset, "split": split}
    named = _named(predictions, alone=model is None)
    if _is_saved(model):
        named, model = {"model": model} | named, None
    if isinstance(model, str | os.PathLike):
        model = CVFPipeline.from_pretrained(model)
    task_class = task_of(model)
    row = get_preset(preset or task_class.default_preset)
    layout = layout or row.layout
    sources = read_layout(os.fspath(data), layout, split) if isinstance(data, str | os.PathLike) else _in_memory(data)
    is_folder = isinstance(data, str | os.PathLike) and Path(data).expanduser().is_dir()
    is_benchmark = isinstance(data, str | os.PathLike) and layout not in (None, "folder")
    saved = {name: SavedPredictions(videos, sources, is_folder) for name, videos in named.items()}

    counts = {"context": context, "horizon": horizon, "samples": samples, "clips": clips, "tracks": tracks}
    check_options("np", steps=steps, **counts)
    changes = counts | {"num_inference_steps": steps, "seed": seed, "ssim": ssim}
    protocol = _protocol(row.protocol, changes, size)
    if saved and not preset:
        protocol = replace(protocol, horizon=horizon or next(iter(saved.values())).length())
        if not context and task_class is Prediction:
            protocol = replace(protocol, context=_evident_context(sources, protocol))
    task = task_class(protocol)

    models: dict[str, Method] = {}
    if hedge and not (isinstance(model, CVFPipeline) and task_class is Prediction):
        raise ValueError("hedge applies only to a pipeline that predicts")
    if isinstance(model, CVFPipeline):
        made = Prediction(protocol).pipeline(model, hedge=True) if hedge else task.pipeline(model)
        models["model"], device = made.method, device or model.device
        about |= made.settings | {"device": str(model.device), "dtype": str(model.dtype)}
    elif callable(model):
        models["model"] = Prediction(protocol).function(model)
    elif model is not None or not saved:
        raise TypeError(f"expected a pipeline, its name, a function or predictions, got {type(model).__name__}")
    for name, each in saved.items():
        if name in models or name in _RESERVED_NAMES:
            raise ValueError(f"the table has a row {name!r} of its own: give those predictions another name")
        models[name] = partial(each.future, framing=protocol.framing)

    networks = _load_networks(distances, protocol, i3d, torch.device(device or "cpu"))
    chosen = Clips(sources, protocol, keep_frozen=keep_frozen or is_benchmark, openings_only=bool(saved))
    report = score(models, task, chosen, networks, progress=True)
    if report is None or is_main_process():
        chosen.skipped.report(chosen.videos_read)  # raises if that is all of them
    assert report is not None
    report.protocol |= about | {"layout": layout, "keep_frozen": chosen.keep_frozen}
    report.protocol["predictions"] = {name: _describe(videos) for name, videos in named.items()}
    return report


def _is_saved(model: object) -> TypeGuard[Videos]:
    if isinstance(model, str | os.PathLike):
        return Path(model).suffix.lower() in ARRAY_SUFFIXES
    return isinstance(model, np.ndarray | Tensor)


def _named(predictions: Videos | Mapping[str, Videos] | None, alone: bool) -> dict[str, Videos]:
    if predictions is None or isinstance(predictions, Mapping):
        return dict(predictions or {})
    return {"model" if alone else "predictions": predictions}


def _describe(given: object) -> str | None:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    return None if given is None else getattr(given, "__name__", type(given).__name__)


def _in_memory(data: np.ndarray | Tensor | Sequence[Any]) -> list[Source]:
    def frames_of(video: np.ndarray | Tensor) -> Iterator[np.ndarray]:
        return (array_to_rgb(frame[None])[0] for frame in video)

    if isinstance(data, np.ndarray | Tensor):
        readers = [partial(frames_of, video) for video in as_videos(data)]  # type: ignore[type-var]
    elif not (readers := [partial(iter_frames, video) for video in data]):
        raise ValueError("the list of videos is empty")
    return [Source(f"video {index}", "", read) for index, read in enumerate(readers)]


def _protocol(protocol: EvaluationProtocol, changes: dict[str, Any], size: Size | None) -> EvaluationProtocol:
    protocol = replace(protocol, **{name: value for name, value in changes.items() if value is not None})
    if protocol.ssim not in VARIANTS:
        raise ValueError(f"unknown SSIM {protocol.ssim!r}; there are {', '.join(VARIANTS)}")
    if size is None:
        return protocol
    height, width = size
    check_options("np", height=height, width=width)
    if min(size) < MIN_SIDE:
        raise ValueError(f"scores need {MIN_SIDE} pixels each way, got the size {size}")
    return replace(protocol, framing=replace(protocol.framing or Framing(size), size=(height, width)))


def _evident_context(videos: Sequence[Source], protocol: EvaluationProtocol) -> int:
    """Predictions do not say what they were made from, and a wrong guess would score them against the wrong frames."""
    usual = (protocol.context, protocol.horizon)
    lengths = (sum(1 for _ in islice(video.frames(), protocol.horizon + max(usual) + 1)) for video in videos)
    rest = next((length - protocol.horizon for length in lengths if length > protocol.horizon), None)
    if rest is None or rest not in usual:
        raise ValueError("pass --context: how many of each video's first frames the predictions were made from")
    return rest


def _load_networks(
    distances: Sequence[str], protocol: EvaluationProtocol, i3d: str | None, device: torch.device
) -> Networks:
    if unknown := set(distances) - set(_DISTANCES):
        raise ValueError(f"unknown distance {min(unknown)!r}; there are {', '.join(_DISTANCES)}")
    features = {}
    if "fvd" in distances:
        if protocol.context + protocol.horizon < frechet.I3D_MIN_FRAMES:
            raise ValueError(f"FVD needs clips of at least {frechet.I3D_MIN_FRAMES} frames, context included")
        features["fvd"] = frechet.i3d_features(i3d, device)
    if "dino" in distances:
        features["dino"] = frechet.dino_features(device)
    return Networks(LPIPS(device) if "lpips" in distances else None, features)
