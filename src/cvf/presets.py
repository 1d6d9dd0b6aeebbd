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
class EvaluationProtocol:
    """How to score. Without `clips`, the first window of every video is used; without `framing`, its own size."""

    context: int = 5
    horizon: int = 16
    samples: int = 1
    clips: int | None = None
    framing: Framing | None = None
    tracks: int = 10
    num_inference_steps: int | None = None
    seed: int = 0
    ssim: Literal["wang", "srvp", "openstl"] = "wang"  # whose variant


@dataclass(frozen=True)
class Stage:
    """The training of a preset's autoencoder alone."""

    objective: str
    recipe: Recipe
    in_same_run: bool = False  # whether it is short enough for the denoiser's run to begin with it


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Models, and how to train and score them."""

    parts: dict[str, tuple[str, dict[str, Any]]]  # each model's class and config
    objective: str  # a key of `cvf.training.tasks.TASKS`
    recipe: Recipe
    framing: Framing
    protocol: EvaluationProtocol = field(default_factory=EvaluationProtocol)
    layout: str | None = None  # the data set's reader, if it is a known one
    num_inference_steps: int = 1  # the trained pipeline's default
    frozen_autoencoder: bool = False  # whether the denoiser trains on an autoencoder that is trained already
    stage_1: Stage | None = None  # how to train that autoencoder, unless it is somebody else's

    def for_stage_1(self) -> "Preset":
        if not self.stage_1:
            raise ValueError("this preset has no autoencoder to train on its own: it is for another training script")
        return replace(self, objective=self.stage_1.objective, recipe=self.stage_1.recipe)


_PREDICTOR_LOSS = {
    "pixels": 1.0,
    "structure": 1.0,
    "flow": 0.3,
    "bending": 0.03,
    "doubt": 0.05,
    "bridge": 0.02,
    "hedged_pixels": 0.3,
    "paint": 0.01,
    "sample_pixels": 1.0,
    "sample_flow": 0.2,
    "sample_bending": 0.03,
}
_QUIET_BRIDGE = 0.01  # working pixels a frame. With so little noise, any number of steps draws the same sample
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

_PREDICTOR_RECIPE = Recipe(
    learning_rate=1e-3,
    train_batch_size=12,
    max_train_steps=3400,
    lr_warmup_steps=50,
    optimizer="muon",
    schedule="ramp",
    betas=(0.9, 0.98),
    weight_decay=0.05,
    ema_decay=0.99,
    max_grad_norm=1.0,
    augment=True,
    loss_weights=_PREDICTOR_LOSS,
)
_ANIMATOR_RECIPE = replace(_PREDICTOR_RECIPE, train_batch_size=8, max_train_steps=9000, loss_weights=_ANIMATOR_LOSS)
_LAYERED_RECIPE = replace(
    _PREDICTOR_RECIPE,
    learning_rate=5e-3,
    train_batch_size=8,
    max_train_steps=4500,
    lr_warmup_steps=20,
    weight_decay=0.02,
    augment=False,  # what grows does not grow backwards, and a zoom moves the walls
    loss_weights={"bridge": 0.05, "rollout": 3.0, "path": 1.0, "step": 0.1},
)
_SPATIAL_RECIPE = replace(
    _LAYERED_RECIPE,
    max_train_steps=2000,
    loss_weights={"pixels": 100.0, "sliding": 30.0, "anchor": 3.0},
)
_STAGE_1_RECIPE = Recipe(
    learning_rate=5e-4,
    train_batch_size=64,
    max_train_steps=100_000,
    lr_warmup_steps=100,
    schedule="cosine",
    loss_weights={"pixels": 1.0},
)
_STAGE_2_RECIPE = Recipe(
    learning_rate=5e-5,
    train_batch_size=64,
    max_train_steps=500_000,
    lr_warmup_steps=10_000,
    schedule="cosine",
    weight_decay=0.01,
    loss_weights={"bridge": 1.0},
)
_HAO_RECIPE = Recipe(
    learning_rate=5e-4,
    train_batch_size=32,
    max_train_steps=100_000,
    betas=(0.9, 0.99),
    loss_weights={"pixels": 1.0, "paint": 0.01, "tracks": 0.0},
)
_PAPERS_CLIPS = 256


def _cvf(layout: str, framing: Framing, window: int, context: int, horizon: int, samples: int = 1) -> Preset:
    autoencoder: tuple[str, dict[str, Any]]
    if layout == "ucf101":
        autoencoder, stage_1 = ("KLAutoencoder", {"pretrained": "stabilityai/sd-vae-ft-mse"}), None
    else:
        autoencoder, stage_1 = (
            ("VGGAutoencoder", {"grey": framing.grey, "gated": True}),
            Stage("autoencoder", _STAGE_1_RECIPE),
        )
    return Preset(
        parts={
            "autoencoder": autoencoder,
            "denoiser": ("TransformerDenoiser", {"context_length": window}),
            "scheduler": ("CVFScheduler", {"algorithm": "paper", "noise_scale": 1.0}),
        },
        objective="latent",
        recipe=_STAGE_2_RECIPE,
        framing=framing,
        # SSIM as in the methods that it compares with: MCVD's is Wang et al.'s, and SRVP has no results on UCF101.
        protocol=EvaluationProtocol(
            context,
            horizon,
            samples,
            clips=_PAPERS_CLIPS,
            framing=framing,
            ssim="wang" if layout == "ucf101" else "srvp",
        ),
        layout=layout,
        num_inference_steps=5,
        frozen_autoencoder=True,
        stage_1=stage_1,
    )


def _hao(layout: str, size: tuple[int, int]) -> Preset:
    return Preset(
        parts={"network": ("HaoNetwork", {"spot_radius": 0.15})},
        objective="hao",
        recipe=_HAO_RECIPE,
        framing=Framing(size),
        protocol=EvaluationProtocol(context=1, horizon=8, clips=_PAPERS_CLIPS, framing=Framing(size)),
        layout=layout,
    )


PRESETS = {
    "predict-small": Preset(
        parts={
            "autoencoder": ("MotionAutoencoder", {"softening": 3.0}),
            "denoiser": ("ConvDenoiser", {"widths": [48, 64, 64], "precise": True, "noise_scale": _QUIET_BRIDGE}),
            "scheduler": ("CVFScheduler", {"start_share": 0.5, "noise_scale": _QUIET_BRIDGE}),
        },
        objective="motion",
        recipe=_PREDICTOR_RECIPE,
        framing=Framing((192, 256)),
    ),
    "drag-small": Preset(
        parts={"network": ("TrajectoryNetwork", {})},
        objective="trajectory",
        recipe=_ANIMATOR_RECIPE,
        framing=Framing((192, 256)),
        protocol=EvaluationProtocol(context=1, horizon=8),
    ),
    "latent-small": Preset(
        parts={
            "autoencoder": ("SpatialAutoencoder", {}),
            "denoiser": ("LayeredDenoiser", {}),
            "scheduler": ("CVFScheduler", {}),
        },
        objective="layered",
        recipe=_LAYERED_RECIPE,
        framing=Framing((64, 64)),
        protocol=EvaluationProtocol(
            context=10, horizon=10, clips=_PAPERS_CLIPS, framing=Framing((64, 64)), ssim="openstl"
        ),
        frozen_autoencoder=True,
        stage_1=Stage("spatial_autoencoder", _SPATIAL_RECIPE, in_same_run=True),
    ),
    "drag-outlines": Preset(
        parts={"network": ("TrajectoryNetwork", {})},
        objective="outline",
        recipe=replace(
            _ANIMATOR_RECIPE,
            learning_rate=1e-3,
            train_batch_size=8,
            max_train_steps=1500,
            loss_weights={"cross_entropy": 1.0, "overlap": 1.0},
        ),
        framing=Framing((192, 192)),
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
