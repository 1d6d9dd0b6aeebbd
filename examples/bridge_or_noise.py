"""Test Continuous Video Flow's claim that a bridge from the last latent needs fewer steps than a flow from noise.

python examples/bridge_or_noise.py --data mnist --output_dir runs/claim

It trains `latent-small` twice on digits that bounce at random, once each way, on the same batches and
autoencoder. Then it scores both at several numbers of steps, and plots them. Repeat the command to resume it.
See docs/papers.md.
"""

import json
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import train_cvf
import tyro
from matplotlib.figure import Figure
from torch import Tensor

from cvf import CVFPipeline
from cvf.data.layouts import read_layout
from cvf.evaluation.frechet import dino_features, frechet_distance
from cvf.evaluation.lpips import LPIPS
from cvf.evaluation.metrics import contrast, crps
from cvf.models.layered_denoiser import Evidence, LayeredDenoiser, LayeredMemory
from cvf.presets import PRESETS
from cvf.reporting import one_line_errors
from cvf.scheduler import CVFScheduler, CVFSchedulerOutput
from cvf.training.options import PredictorOptions

LAYOUT = "moving-mnist-random"
STEPS = (1, 2, 5, 10, 25)
CONTEXT, HORIZON = 10, 5
SAMPLES, CLIPS_AT_ONCE = 4, 8
JUDGED_FRAMES = 2  # the last ones, where futures differ most: LPIPS and DINO cost more than all the sampling
METRICS = {
    "lpips": "LPIPS",
    "crps": "CRPS, in grey levels",
    "dino": "DINO distance",
    "sharpness": "Sharpness (true: 1)",
}
SHOWN_STEPS, SHOWN_CLIPS = 5, 3


class NoiseScheduler(CVFScheduler):
    """Ordinary flow matching: `z_t = (1-t) noise + t z_next`, with Euler steps."""

    def add_noise(self, z_prev: Tensor, z_next: Tensor, noise: Tensor, t: Tensor) -> Tensor:
        return torch.lerp(noise, z_next, t.view(-1, 1, 1, 1))

    def loss_weight(self, t: Tensor) -> Tensor:
        """That of the error in the velocity `(z_next - z_t) / (1-t)`, under the bridge's cap."""
        return (1 - t).pow(-2).clamp(max=self.config.max_loss_weight)

    def step(
        self,
        model_output: Tensor,
        index: int,
        sample: Tensor,
        *,
        z_prev: Tensor,
        num_inference_steps: int,
        noise: Tensor | None = None,
        variance: Tensor | float = 0.0,
    ) -> CVFSchedulerOutput:
        # The first prediction ignores `z_t`, which is pure noise then, so that noise need not be drawn before now.
        z_t = sample if noise is None else noise
        return CVFSchedulerOutput(torch.lerp(z_t, model_output, 1 / (num_inference_steps - index)))


class NoiseDenoiser(LayeredDenoiser):
    """The same network, told how that `z_t` is made."""

    def evidence(self, z_t: Tensor, t: Tensor, memory: LayeredMemory) -> Evidence:
        return Evidence(z_t, 1 - t)


@dataclass(frozen=True)
class Options:
    data: str
    """A folder with MNIST's training and test digits."""
    output_dir: Path
    max_train_steps: int = 800
    """For each of the two models."""
    clips: int = 48
    threads: int | None = None


def train_both(options: Options) -> None:
    bridge = PRESETS["latent-small"]
    flow_parts = {"denoiser": ("NoiseDenoiser", {}), "scheduler": ("NoiseScheduler", {})}
    PRESETS["latent-from-noise"] = replace(bridge, parts=bridge.parts | flow_parts)
    shared = PredictorOptions(
        data=options.data,
        layout=LAYOUT,
        output_dir=options.output_dir,
        max_train_steps=options.max_train_steps,
        rollout_frames=3,
        resume_from_checkpoint="latest",
        threads=options.threads,
        dataloader_num_workers=0,
    )
    first, second = options.output_dir / "bridge", options.output_dir / "noise"
    train_cvf.main(replace(shared, preset="latent-small", output_dir=first))
    train_cvf.main(replace(shared, preset="latent-from-noise", output_dir=second, autoencoder=str(first)))


def load_samplers(folder: Path) -> dict[str, CVFPipeline]:
    return {
        "Bridge, our step": CVFPipeline.from_pretrained(folder / "bridge"),
        "Bridge, Algorithm 1": CVFPipeline.from_pretrained(
            folder / "bridge", scheduler=CVFScheduler(algorithm="paper")
        ),
        "Flow from noise": CVFPipeline.from_pretrained(folder / "noise"),
    }


def sample(pipe: CVFPipeline, contexts: np.ndarray, steps: int) -> np.ndarray:
    """uint8 `(clips, SAMPLES, HORIZON, H, W, 3)`."""
    pipe.set_progress_bar_config(disable=True)
    generator = torch.Generator().manual_seed(0)
    options = {"num_inference_steps": steps, "num_videos_per_prompt": SAMPLES, "generator": generator}
    batches = (contexts[start : start + CLIPS_AT_ONCE] for start in range(0, len(contexts), CLIPS_AT_ONCE))
    futures = np.concatenate([pipe(batch, HORIZON, output_type="uint8", **options).frames for batch in batches])
    return futures.reshape(len(contexts), SAMPLES, *futures.shape[1:])


class Judge:
    def __init__(self, true: np.ndarray) -> None:
        self.true, self.ends = true, true[:, -JUDGED_FRAMES:]
        self.lpips, self.dino = LPIPS(), dino_features(torch.device("cpu"))
        self.true_features = np.stack([self.dino(end) for end in self.ends])

    def __call__(self, futures: np.ndarray) -> dict[str, float]:
        ends = futures[:, 0, -JUDGED_FRAMES:]
        return {
            "lpips": float(self.lpips([ends[:, -1]], self.ends[:, -1]).mean()),
            "crps": float(np.mean([crps(list(samples), true) for samples, true in zip(futures, self.true)])),
            "dino": frechet_distance(np.stack([self.dino(end) for end in ends]), self.true_features),
            "sharpness": float(np.mean(contrast(ends[:, -1]) / contrast(self.ends[:, -1]))),
        }


def plot(scores: dict[str, dict[int, dict[str, float]]], shown: dict[str, np.ndarray], true: np.ndarray) -> Figure:
    """The scores against the steps, over the last frame of each sample of a few clips."""
    figure = Figure((12, 5.6), layout="constrained")
    upper, lower = figure.subfigures(2)
    for axes, (metric, title) in zip(upper.subplots(1, len(METRICS)), METRICS.items()):
        for name, by_steps in scores.items():
            axes.plot(STEPS, [by_steps[steps][metric] for steps in STEPS], "o-", label=name)
        axes.set(title=title, xlabel="Steps", xscale="log")
        axes.set_xticks(STEPS, map(str, STEPS))
        axes.minorticks_off()
    upper.axes[0].legend()

    pictures = {"True": true[:, None]} | {f"{name}, {SHOWN_STEPS} steps": made for name, made in shown.items()}
    panels = lower.subplots(1, len(pictures), width_ratios=[videos.shape[1] for videos in pictures.values()])
    for axes, (title, videos) in zip(panels, pictures.items()):
        framed = np.pad(videos[:SHOWN_CLIPS, :, -1], [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
        axes.imshow(np.vstack([np.hstack(list(row)) for row in framed]))
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def main(options: Options) -> None:
    sources = islice(read_layout(options.data, LAYOUT, "test"), options.clips)
    clips = np.stack([np.stack(list(source.frames())) for source in sources])
    contexts, true = clips[:, :CONTEXT], clips[:, CONTEXT : CONTEXT + HORIZON]
    judge = Judge(true)  # before training, so that a failed download does not wait for its end
    train_both(options)

    scores: dict[str, dict[int, dict[str, float]]] = {}
    shown = {}
    for name, pipe in load_samplers(options.output_dir).items():
        scores[name] = {}
        for steps in STEPS:
            futures = sample(pipe, contexts, steps)
            scores[name][steps] = judge(futures)
            print(f"{name}, {steps} steps:", ", ".join(f"{k} {v:.3f}" for k, v in scores[name][steps].items()))
            if steps == SHOWN_STEPS:
                shown[name] = futures
    (options.output_dir / "scores.json").write_text(json.dumps(scores, indent=2))
    plot(scores, shown, true).savefig(options.output_dir / "bridge-or-noise.png", dpi=90)


if __name__ == "__main__":
    with one_line_errors():
        main(tyro.cli(Options, use_underscores=True))
