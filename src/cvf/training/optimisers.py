"""A recipe's optimiser and learning rate."""

import math

import torch
from torch import nn

from cvf.models.blocks import Conv, Head
from cvf.presets import Recipe
from cvf.training.muon import Muon


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """AdamW; or Muon for the hidden convolutions, with AdamW and no decay for the rest."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(
            trained, recipe.learning_rate, recipe.betas, weight_decay=recipe.weight_decay, fused=True
        )
    hidden = {module.weight for module in model.modules() if isinstance(module, Conv) and not isinstance(module, Head)}
    return Muon(
        hidden=[weight for weight in trained if weight in hidden],
        rest=[weight for weight in trained if weight not in hidden],
        lr=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        betas=recipe.betas,
    )


def set_learning_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate


def learning_rate(recipe: Recipe, step: int) -> float:
    """The rate of step number `step`, counted from 0."""
    if step < recipe.lr_warmup_steps:
        return recipe.learning_rate * (step + 1) / recipe.lr_warmup_steps
    done = (step - recipe.lr_warmup_steps) / (recipe.max_train_steps - recipe.lr_warmup_steps)
    factor = {"constant": 1, "ramp": min(1, 2 * (1 - done)), "cosine": (1 + math.cos(math.pi * done)) / 2}
    return recipe.learning_rate * factor[recipe.schedule]
