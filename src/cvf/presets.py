"""Every configuration that can be trained or scored by name: ours, and both papers' as printed."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from torch import Tensor, stack

from cvf.media import Framing


@dataclass(frozen=True)
class Recipe:
    """How to optimise. `ramp` holds the rate for half of the run and then lowers it linearly."""

    learning_rate: float
    train_batch_size: int
    max_train_steps: int
    lr_warmup_steps: int = 0
    optimizer: Literal["muon", "adamw"] = "adamw"
    schedule: Literal["ramp", "cosine", "constant"] = "constant"
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    ema_decay: float = 0.0
    max_grad_norm: float = float("inf")
    augment: bool = False
    loss_weights: dict[str, float] = field(default_factory=dict)

    def total_loss(self, terms: dict[str, Tensor]) -> Tensor:
        """The weighted sum of an objective's terms."""
        if unweighted := terms.keys() - self.loss_weights.keys():
            raise ValueError(f"the recipe's loss_weights lack {', '.join(sorted(unweighted))}")
        return stack([self.loss_weights[name] * term for name, term in terms.items()]).sum()


@dataclass(frozen=True)
class Protocol:
    """How to score. Without `clips`, the first window of every video is used; without `framing`, its own size."""

    context: int = 5
    horizon: int = 16
    samples: int = 1
    clips: int | None = None
    framing: Framing | None = None
    tracks: int = 10
    steps: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Preset:
    """`parts` gives each model's class and config, and `layout` the data set's reader, if it is a known one."""

    parts: dict[str, tuple[str, dict[str, Any]]]
    framing: Framing
    recipe: Recipe
    protocol: Protocol = field(default_factory=Protocol)
    layout: str | None = None
    default_steps: int = 1


_OURS = Recipe(1.5e-3, 9, 4000, 50, "muon", "ramp", (0.9, 0.98), 0.05, ema_decay=0.99, max_grad_norm=1.0, augment=True)
_PREDICTOR_LOSS = {
    "pixels": 1.0,
    "paint": 0.15,
    "flow": 0.3,
    "bending": 0.05,
    "doubt": 0.05,
    "bridge": 0.02,
    "sample_pixels": 1.0,
    "sample_paint": 0.05,
    "sample_flow": 0.2,
    "sample_bending": 0.065,
}
_ANIMATOR_LOSS = {
    "pixels": 1.5,
    "paint": 0.1,
    "flow": 0.4,
    "exact_pixels": 0.3,
    "exact_paint": 0.3,
    "exact_flow": 0.5,
    "doubt": 0.02,
    "grouping": 0.3,
}
FINE_TUNING = {"learning_rate": 5e-4, "max_train_steps": 600, "lr_warmup_steps": 20}
AUTOENCODER_RECIPE = Recipe(5e-4, 64, 100_000, 100, schedule="cosine", loss_weights={"pixels": 1.0})


def _cvf(layout: str, framing: Framing, window: int, context: int, horizon: int, samples: int = 1) -> Preset:
    kl = layout == "ucf101"
    autoencoder = (
        ("KLAutoencoder", {"pretrained": "stabilityai/sd-vae-ft-mse"})
        if kl
        else ("VGGAutoencoder", {"grey": framing.grey})
    )
    parts: dict[str, Any] = {
        "autoencoder": autoencoder,
        "denoiser": ("TransformerDenoiser", {"context_length": window}),
        "scheduler": ("CVFScheduler", {"algorithm": "paper", "noise_scale": 1.0}),
    }
    recipe = Recipe(5e-5, 64, 500_000, 10_000, schedule="cosine", weight_decay=0.01, loss_weights={"bridge": 1.0})
    return Preset(parts, framing, recipe, Protocol(context, horizon, samples, 256, framing), layout, default_steps=5)


def _hao(layout: str, size: tuple[int, int]) -> Preset:
    weights = {"pixels": 1.0, "paint": 0.01, "tracks": 0.0}
    recipe, framing = Recipe(5e-4, 32, 100_000, betas=(0.9, 0.99), loss_weights=weights), Framing(size)
    return Preset({"network": ("HaoNetwork", {})}, framing, recipe, Protocol(1, 8, 1, 256, framing), layout)


PRESETS = {
    "predict-small": Preset(
        {
            "autoencoder": ("MotionAutoencoder", {}),
            "denoiser": ("ConvDenoiser", {}),
            "scheduler": ("CVFScheduler", {"start_share": 0.5}),
        },
        Framing((192, 256)),
        replace(_OURS, loss_weights=_PREDICTOR_LOSS),
    ),
    "drag-small": Preset(
        {"network": ("TrajectoryNetwork", {})},
        Framing((192, 256)),
        replace(_OURS, learning_rate=1e-3, train_batch_size=8, max_train_steps=9000, loss_weights=_ANIMATOR_LOSS),
        Protocol(context=1, horizon=8),
    ),
    "paper-kth": _cvf("kth", Framing((64, 64), grey=True), window=4, context=10, horizon=30),
    "paper-bair-1": _cvf("bair", Framing((64, 64)), window=1, context=1, horizon=15, samples=100),
    "paper-bair-2": _cvf("bair", Framing((64, 64)), window=2, context=2, horizon=14, samples=100),
    "paper-h36m": _cvf("h36m", Framing((64, 64)), window=5, context=5, horizon=30),
    "paper-ucf101": _cvf("ucf101", Framing((128, 128), "bicubic"), window=5, context=5, horizon=16),
    "hao-kitti": _hao("kitti", (80, 256)),
    "hao-push": _hao("push", (208, 256)),
    "hao-ucf101": _hao("ucf101", (192, 256)),
}


def get_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise ValueError(f"unknown preset {name!r}; the presets are {', '.join(PRESETS)}")
    return PRESETS[name]
