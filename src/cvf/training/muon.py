"""Muon (Jordan et al., 2024) for convolutions; `torch.optim.Muon` takes only matrices."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_MOMENTUM = 0.95
_ADAMW_RMS = 0.2  # the typical size of AdamW's updates, to which Muon's are scaled so that both share a rate


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonal updates for the `hidden` weights, and AdamW without decay for the `rest`.

    They are one optimiser because fp16's scaler unscales the gradients, and skips a bad step, once for each optimiser.
    """

    def __init__(
        self,
        hidden: Iterable[Tensor],
        rest: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        betas: tuple[float, float],
    ) -> None:
        groups = [{"params": hidden, "weight_decay": weight_decay}, {"params": rest, "betas": betas, "fused": True}]
        super().__init__(groups, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        hidden, rest = self.param_groups
        self._muon(hidden)
        self._adamw(rest)

    def _muon(self, group: dict[str, Any]) -> None:
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=_ADAMW_RMS * group["lr"] * max(update.shape) ** 0.5)

    def _adamw(self, group: dict[str, Any]) -> None:
        weights = [weight for weight in group["params"] if weight.grad is not None]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {
                    "step": torch.zeros((), device=weight.device),
                    "exp_avg": torch.zeros_like(weight),
                    "exp_avg_sq": torch.zeros_like(weight),
                }
        beta1, beta2 = group["betas"]
        adamw(
            params=weights,
            grads=[weight.grad for weight in weights],
            exp_avgs=[self.state[weight]["exp_avg"] for weight in weights],
            exp_avg_sqs=[self.state[weight]["exp_avg_sq"] for weight in weights],
            max_exp_avg_sqs=[],
            state_steps=[self.state[weight]["step"] for weight in weights],
            fused=True,
            amsgrad=False,
            beta1=beta1,
            beta2=beta2,
            lr=group["lr"],
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz iterations, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
