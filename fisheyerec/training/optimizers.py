"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fisheyerec.errors import FisheyeError
from fisheyerec.training.config import OptimizerConfig


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised by Newton-Schulz iteration (Jordan et al., 2024). PyTorch's own takes no kernels."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, half: bool) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if half else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if "momentum" not in self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 0.08)
                update = self._orthogonalise(weight.grad.lerp(momentum, 0.92).flatten(1))
                size = 0.2 * math.sqrt(max(update.shape))  # makes the step as large as AdamW's
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)

    def _orthogonalise(self, matrix: Tensor) -> Tensor:
        tall = matrix.shape[0] > matrix.shape[1]
        x = ((matrix.T if tall else matrix) / (matrix.norm() + 1e-12)).to(self.dtype)
        for _ in range(4):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
        return x.T if tall else x


def build_optimizers(network: nn.Module, config: OptimizerConfig, half: bool) -> list[torch.optim.Optimizer]:
    """Return optimisers that cover the network. Each group's `factor` scales the scheduled learning rate."""

    def groups(parameters: dict[str, nn.Parameter]) -> list[dict[str, Any]]:
        chosen = [[p for name, p in parameters.items() if name.startswith("base.") == base] for base in (True, False)]
        return [{"params": p, "factor": f} for p, f in zip(chosen, (config.base_factor, 1.0), strict=True) if p]

    named = dict(network.named_parameters())
    if config.name == "adagrad":
        return [torch.optim.Adagrad(groups(named), weight_decay=config.weight_decay)]
    matrices = {name: p for name, p in named.items() if p.ndim > 1 and min(p.shape[:2]) >= 16}
    rest = torch.optim.AdamW(groups({n: p for n, p in named.items() if n not in matrices}), weight_decay=0, fused=True)
    if config.name == "adamw":
        return [torch.optim.AdamW(groups(matrices), weight_decay=config.weight_decay, fused=True), rest]
    if config.name == "muon":
        return [Muon(groups(matrices), config.weight_decay, half), rest]
    raise FisheyeError(f"unknown optimizer {config.name!r}; use adagrad, adamw or muon")


def learning_rate(config: OptimizerConfig, step: int, steps: int) -> float:
    if config.schedule == "steps":
        decay = 0.1 ** (step // config.decay_every)
    elif config.schedule == "linear":
        decay = 1 - step / steps
    else:
        raise FisheyeError(f"unknown schedule {config.schedule!r}; use steps or linear")
    return config.learning_rate * decay * min(1, (step + 1) / (config.warmup_steps + 1))
