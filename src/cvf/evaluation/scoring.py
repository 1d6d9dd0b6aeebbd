"""Score methods on clips, and sum the scores up in a report."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from tqdm.auto import tqdm

import cvf
from cvf.evaluation import frechet, metrics
from cvf.evaluation.clips import Clips, Place, ScoredClip
from cvf.evaluation.lpips import LPIPS
from cvf.evaluation.methods import Animation, Method, Prediction, black
from cvf.evaluation.report import Report, summarise
from cvf.evaluation.sharing import is_main_process
from cvf.evaluation.ssim import ssim
from cvf.media.framing import shrink_quickly
from cvf.media.writing import fitted_size

_EXAMPLES, _EXAMPLE_SIDE = 4, 480  # clips that are kept to be looked at, and their longest side
_SUMMED = ("mse", "mae")  # over a frame's channels too, of which grey data has one


@dataclass(frozen=True)
class Networks:
    """The downloaded networks that were asked for."""

    lpips: LPIPS | None = None
    features: dict[str, frechet.Features] = field(default_factory=dict)


@dataclass
class _Scored:
    """One clip's results."""

    place: Place
    name: str
    grey: bool
    black_error: float
    scores: dict[str, dict[str, np.ndarray]]  # by method and metric, for each frame
    vectors: dict[str, dict[str, list[np.ndarray]]]  # by method and distance, for each sample
    example: dict[str, np.ndarray] | None


def score(
    models: Mapping[str, Method], task: Prediction | Animation, clips: Clips, networks: Networks, progress: bool
) -> Report | None:
    """Score `models` beside the task's baselines; None if there is no clip. Every process calls this."""
    with tqdm(
        desc="Scoring", unit=" clips", disable=None if progress and is_main_process() else True, leave=False
    ) as bar:
        scorer = _Scorer({**models, **task.baselines()}, task, networks, bar)
        scored = clips.map(scorer)
        if not scored:
            return None
        # Rare, so the clips are read again for it rather than scored against black every time.
        if sum(clip.black_error for clip in scored) < sum(clip.scores["copy"]["mse"].mean() for clip in scored):
            again = clips.map_at(_Scorer({"black": black}, task, networks, bar), [clip.place for clip in scored])
            for clip, more in zip(scored, again, strict=True):
                clip.scores |= more.scores
                clip.vectors |= more.vectors
    return _report(scored, task, list(networks.features))


class _Scorer:
    def __init__(self, methods: dict[str, Method], task: Prediction | Animation, networks: Networks, bar: tqdm) -> None:
        self.methods, self.task, self.networks, self.bar = methods, task, networks, bar
        self.has_example = False

    def __call__(self, clip: ScoredClip) -> _Scored:
        made = {name: method(clip) for name, method in self.methods.items()}
        vectors = {
            name: {
                distance: [embed(np.concatenate([clip.context, sample])) for sample in samples]
                for distance, embed in self.networks.features.items()
            }
            for name, samples in ({"truth": [clip.future]} | made).items()
        }
        example = None
        if clip.place.number < _EXAMPLES or not self.has_example:
            firsts = {name: samples[0] for name, samples in made.items() if name not in ("copy", "black")}
            shown = {"last seen": clip.context[-1:], "truth": clip.future} | firsts
            example, self.has_example = {name: _small_copy(frames) for name, frames in shown.items()}, True
        self.bar.update()
        return _Scored(
            place=clip.place,
            name=clip.name,
            grey=all(map(metrics.is_grey, clip.future)),
            black_error=metrics.squared_error(black(clip)[0], clip.future).mean(),
            scores=self._scores(clip, made),
            vectors=vectors,
            example=example,
        )

    def _scores(self, clip: ScoredClip, made: dict[str, list[np.ndarray]]) -> dict[str, dict[str, np.ndarray]]:
        """For each frame. The best sample is the one with the best mean over the clip, chosen for each metric."""
        true, videos = clip.future, [sample for samples in made.values() for sample in samples]
        squared = np.stack([metrics.squared_error(video, true) for video in videos])
        table = {
            "psnr": metrics.psnr_of(squared / true[0].size),
            "ssim": ssim(videos, true, self.task.protocol.ssim),
            "mse": squared,
            "mae": np.stack([metrics.absolute_error(video, true) for video in videos]),
        }
        if self.networks.lpips:
            table["lpips"] = self.networks.lpips(videos, true)
        true_contrast, first, scores = metrics.contrast(true), 0, {}
        for name, samples in made.items():
            own = {metric: values[first : first + len(samples)] for metric, values in table.items()}
            first += len(samples)
            row = {metric: values.mean(0) for metric, values in own.items()}
            if len(samples) > 1:
                row |= {f"best_{metric}": own[metric][own[metric].mean(1).argmax()] for metric in ("psnr", "ssim")}
            row["crps"] = metrics.crps(samples, true)
            row["sharpness"] = metrics.contrast(samples[0]) / true_contrast
            scores[name] = row | self.task.own_scores(clip, samples[0])
        return scores


def _report(scored: list[_Scored], task: Prediction | Animation, distances: list[str]) -> Report:
    channels = 1 if all(clip.grey for clip in scored) else 3
    scores: dict[str, dict[str, dict[str, Any]]] = {}
    for method, row in scored[0].scores.items():
        values = {metric: np.stack([clip.scores[method][metric] for clip in scored]) for metric in row}
        values |= {metric: values[metric] * channels / 3 for metric in _SUMMED}
        scores[method] = {metric: summarise(by_clip) for metric, by_clip in values.items()}
    protocol = asdict(task.protocol) | {"clips": len(scored), "clip_names": [clip.name for clip in scored]}
    protocol["steps"] = protocol.pop("num_inference_steps")
    protocol |= {"channels": channels, "max_psnr": metrics.MAX_PSNR, "cvf": cvf.__version__}
    examples = [clip.example for clip in scored if clip.example][:_EXAMPLES]
    return Report(protocol, scores, {name: _distances(scored, name, list(scores)) for name in distances}, examples)


def _distances(scored: list[_Scored], distance: str, methods: list[str]) -> dict[str, Any]:
    """Each method against the truth; and one half of the truth against the other, which shows what few clips cost."""
    vectors = {
        method: np.stack([vector for clip in scored for vector in clip.vectors[method][distance]])
        for method in ("truth", *methods)
    }
    true = vectors["truth"]
    return {
        "values": {method: frechet.frechet_distance(vectors[method], true) for method in methods},
        "real_floor": frechet.frechet_distance(true[::2], true[1::2]) if len(true) >= 4 else None,
        "real_clips": len(true),
        "model_clips": len(vectors[methods[0]]),
    }


def _small_copy(frames: np.ndarray) -> np.ndarray:
    size = fitted_size((frames.shape[1], frames.shape[2]), _EXAMPLE_SIDE)
    return np.stack([shrink_quickly(frame, size) for frame in frames])
