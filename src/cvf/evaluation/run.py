"""Score a pipeline beside the baselines."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

import cvf
from cvf.data.layouts import read_layout
from cvf.evaluation import baselines, frechet, metrics
from cvf.evaluation.clips import NamedClip, read_clips
from cvf.evaluation.report import Report, summarise
from cvf.evaluation.sharing import map_shared
from cvf.extras import require
from cvf.media import Framing, to_uint8
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.inputs import check_options
from cvf.presets import EvaluationProtocol, get_preset
from cvf.trajectories import extract_trajectories, positions

_EXAMPLES = 4
_PIXELS_AT_ONCE = 2**20


def evaluate(
    model: str | os.PathLike[str] | CVFPipeline,
    data: str | os.PathLike[str],
    *,
    preset: str | None = None,
    layout: str | None = None,
    split: str = "test",
    size: tuple[int, int] | None = None,
    distances: Sequence[str] = (),
    i3d: str | None = None,
    **changes: int | None,
) -> Report:
    """Score `model` on `data`, under a preset's protocol: by default 5 -> 16 frames, or 1 -> 8 for an animator.

    Args:
        size: `(height, width)` to squash the videos to.
        distances: Any of `"fvd"` and `"dino"`. Each downloads a network, unless `i3d` is the path of FVD's.
        changes: To the protocol's `context`, `horizon`, `samples`, `steps`, `clips`, `tracks` or `seed`.
    """
    for module in ("skimage", "scipy", "matplotlib"):
        require(module, "evaluate")
    pipe = model if isinstance(model, CVFPipeline) else CVFPipeline.from_pretrained(model)
    animates = isinstance(pipe, TrajectoryToVideoPipeline)
    row = get_preset(preset or ("drag-small" if animates else "predict-small"))
    given: dict[str, Any] = {name: value for name, value in changes.items() if value is not None}
    check_options("np", **{name: value for name, value in given.items() if name != "seed"})
    if "steps" in given:
        given["num_inference_steps"] = given.pop("steps")
    protocol = replace(row.protocol, **given)
    if size:
        check_options("np", height=size[0], width=size[1])
        protocol = replace(protocol, framing=replace(protocol.framing or Framing(size), size=tuple(size)))  # type: ignore[arg-type]
    if animates and (protocol.context, protocol.samples, protocol.num_inference_steps) != (1, 1, None):
        raise ValueError("an animator sees 1 frame and draws no samples: context, samples and steps do not apply")
    if unknown := set(distances) - {"fvd", "dino"}:
        raise ValueError(f"unknown distance {min(unknown)!r}; there are fvd and dino")
    if "fvd" in distances and protocol.context + protocol.horizon < frechet.I3D_MIN_FRAMES:
        raise ValueError(f"FVD needs clips of at least {frechet.I3D_MIN_FRAMES} frames, context included")

    sources = read_layout(os.fspath(data), layout or row.layout, split)
    features = {
        name: frechet.i3d_features(i3d, pipe.device) if name == "fvd" else frechet.dino_features(pipe.device)
        for name in distances
    }
    report = score_clips(pipe, read_clips(sources, protocol), protocol, features)
    named = os.fspath(model) if not isinstance(model, CVFPipeline) else type(model).__name__
    report.protocol |= {
        "model": named,
        "data": os.fspath(data),
        "preset": preset,
        "layout": layout or row.layout,
        "split": split,
    }
    return report


def score_clips(
    pipe: CVFPipeline,
    clips: Iterable[NamedClip],
    protocol: EvaluationProtocol,
    features: dict[str, frechet.Features] | None = None,
    progress: bool = True,
) -> Report:
    animates, features = isinstance(pipe, TrajectoryToVideoPipeline), features or {}
    if not animates and protocol.num_inference_steps is None:
        protocol = replace(protocol, num_inference_steps=pipe.steps_for(protocol.samples))
    rows: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    vectors: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    names: list[str] = []
    examples: list[dict[str, np.ndarray]] = []

    def score(numbered: tuple[int, NamedClip]) -> dict[str, Any]:
        number, (name, clip) = numbered
        context, true = clip[: protocol.context], clip[protocol.context :]
        if min(clip.shape[1:3]) < 11:
            raise ValueError(f"{name} is smaller than SSIM's window of 11 pixels")
        paths = _true_paths(clip, protocol) if animates else None
        made = _animate(pipe, clip[0], paths) if paths is not None else _predict(pipe, context, protocol, number)
        scores = {method: _scores(samples, true) for method, samples in made.items()}
        if paths is not None:
            for method, samples in made.items():
                scores[method]["point_error"] = metrics.point_error(clip[0], samples[0], paths)
        embedded = {
            (distance, method): [embed(np.concatenate([context, sample])) for sample in samples]
            for distance, embed in features.items()
            for method, samples in ({"truth": [true]} | made).items()
        }
        example = {"last seen": context[-1:], "truth": true} | {method: samples[0] for method, samples in made.items()}
        return {
            "name": name,
            "scores": scores,
            "vectors": embedded,
            "examples": [example] if number < _EXAMPLES else [],
        }

    bar = tqdm(clips, "Scoring", protocol.clips, disable=None if progress else True, leave=False)
    for result in map_shared(score, enumerate(bar)):
        names.append(result["name"])
        examples += result["examples"]
        for method, row in result["scores"].items():
            for metric, values in row.items():
                rows[method][metric].append(values)
        for key, found in result["vectors"].items():
            vectors[key] += found

    record = asdict(protocol) | {"clips": len(names), "clip_names": names, "cvf": cvf.__version__}
    record["steps"] = record.pop("num_inference_steps")
    record |= {"device": str(pipe.device), "dtype": str(pipe.dtype), "max_psnr": metrics.MAX_PSNR}
    if not animates:
        record["scheduler"] = {key: value for key, value in pipe.scheduler.config.items() if not key.startswith("_")}
    scores = {
        method: {metric: summarise(np.stack(values)) for metric, values in row.items()} for method, row in rows.items()
    }
    return Report(
        record, scores, {distance: _distances(vectors, distance, list(rows)) for distance in features}, examples
    )


def _scores(samples: Sequence[np.ndarray], true: np.ndarray) -> dict[str, np.ndarray]:
    """For each frame. The best sample is the one with the best mean over the clip, chosen for each metric."""
    scores = {}
    for metric in (metrics.psnr, metrics.ssim):
        values = np.stack([metric(sample, true) for sample in samples])
        scores[metric.__name__] = values.mean(0)
        if len(samples) > 1:
            scores[f"best_{metric.__name__}"] = values[values.mean(1).argmax()]
    return scores | {"crps": metrics.crps(samples, true), "sharpness": metrics.sharpness(samples[0], true)}


def _predict(pipe: Any, context: np.ndarray, protocol: EvaluationProtocol, clip: int) -> dict[str, list[np.ndarray]]:
    seeds = np.random.default_rng([protocol.seed, clip]).integers(2**62, size=protocol.samples).tolist()
    samples, at_once = [], max(1, min(32, _PIXELS_AT_ONCE // context[0, ..., 0].size))
    for start in range(0, len(seeds), at_once):
        generators = [torch.Generator().manual_seed(seed) for seed in seeds[start : start + at_once]]
        frames = pipe.stream(
            context,
            protocol.horizon,
            num_inference_steps=protocol.num_inference_steps,
            num_videos_per_prompt=len(generators),
            generator=generators,
            output_type="pt",
        )
        samples += list(np.stack([to_uint8(frame).reshape(-1, *context.shape[1:]) for frame in frames], 1))
    still, damped = baselines.copy_last(context[-1], protocol.horizon), baselines.damped_flow(context, protocol.horizon)
    return {"model": samples, "copy": [still], "damped flow": [damped]}


def _true_paths(clip: np.ndarray, protocol: EvaluationProtocol) -> np.ndarray:
    """Tracks of the real clip; where it has none, one pin in its middle."""
    found = extract_trajectories(
        clip, protocol.tracks, num_frames=protocol.horizon, min_displacement=0, seed=protocol.seed
    )
    return positions(
        [np.array(points) for points in found or [[(clip.shape[2] // 2, clip.shape[1] // 2)]]], protocol.horizon
    )


def _animate(pipe: Any, image: np.ndarray, paths: np.ndarray) -> dict[str, list[np.ndarray]]:
    frames = np.stack(
        [to_uint8(frame) for frame in pipe.stream(image, paths.swapaxes(0, 1), len(paths) - 1, output_type="pt")]
    )
    return {
        "model": [frames],
        "copy": [baselines.copy_last(image, len(frames))],
        "rubber sheet": [baselines.rubber_sheet(image, paths)],
    }


def _distances(vectors: dict[tuple[str, str], list[np.ndarray]], distance: str, methods: list[str]) -> dict[str, Any]:
    """Each method against the truth; and one half of the truth against the other, which shows what few clips cost."""
    true = np.stack(vectors[distance, "truth"])
    values = {method: frechet.frechet_distance(np.stack(vectors[distance, method]), true) for method in methods}
    floor = frechet.frechet_distance(true[::2], true[1::2]) if len(true) >= 4 else None
    return {
        "values": values,
        "real_floor": floor,
        "real_clips": len(true),
        "model_clips": len(vectors[distance, "model"]),
    }
