"""The optimiser and its learning-rate schedule."""

import torch
from torch import nn

from fisheyerec.errors import FisheyeError
from fisheyerec.training.config import OptimizerConfig

PLATEAU, PLATEAU_FLOOR = 0.3, 0.01  # the share of the run at the full rate, and of the rate at the end


def build_optimizer(network: nn.Module, config: OptimizerConfig) -> torch.optim.Optimizer:
    """Each group's `factor` scales the scheduled learning rate. Biases and norms do not decay."""
    members: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            factor = config.base_factor if name.startswith("base.") else 1.0
            members.setdefault((factor, config.weight_decay * (parameter.ndim > 1)), []).append(parameter)
    groups = [{"params": group, "factor": factor, "weight_decay": decay} for (factor, decay), group in members.items()]
    if config.name == "adagrad":
        return torch.optim.Adagrad(groups)
    if config.name == "adamw":
        return torch.optim.AdamW(groups, betas=(0.9, config.beta2), fused=True)
    raise FisheyeError(f"unknown optimizer {config.name!r}; use adagrad or adamw")


def learning_rate(config: OptimizerConfig, step: int, steps: int) -> float:
    if config.schedule == "steps":
        decay = 0.1 ** (step // config.decay_every)
    elif config.schedule == "linear":
        decay = 1 - step / steps
    elif config.schedule == "plateau":
        decay = min(1, max((1 - step / steps) / (1 - PLATEAU), PLATEAU_FLOOR))
    else:
        raise FisheyeError(f"unknown schedule {config.schedule!r}; use steps, linear or plateau")
    return config.learning_rate * decay * min(1, (step + 1) / (config.warmup_steps + 1))
