"""A run's checkpoint: writing it, resuming from it, and starting from another run's weights."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from fisheyerec.errors import FisheyeError
from fisheyerec.models.checkpoint import Network, read_checkpoint, save_checkpoint, with_prefix
from fisheyerec.training.config import TrainConfig

CHECKPOINT_NAME = "last.safetensors"


def save_run(path: Path, network: Network, optimizer: Optimizer, config: TrainConfig, facts: dict[str, Any]) -> None:
    state = {
        f"optimizer.{index}.{name}": value
        for index, values in optimizer.state_dict()["state"].items()
        for name, value in values.items()
    }
    save_checkpoint(path, network, facts | {"config": asdict(config)}, state)


def resume_run(path: Path, network: Network, optimizer: Optimizer, config: TrainConfig) -> dict[str, Any]:
    """Restore the weights and the optimiser, and return the checkpoint's notes."""
    description, tensors = read_checkpoint(path)
    before, now = _identity(description["notes"].get("config", {})), _identity(asdict(config))
    if changed := [name for name in now if now[name] != before[name]]:
        raise FisheyeError(
            f"{path}: belongs to a run with another {', '.join(changed)}; "
            "choose a new output_dir, with init_from=FILE to start from these weights"
        )
    network.load_state_dict(with_prefix(tensors, "network."))
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in with_prefix(tensors, "optimizer.").items():
        index, name = key.split(".")
        like = parameters[int(index)]
        # Fused optimisers pair state and weights by memory order, which a file does not keep.
        state.setdefault(int(index), {})[name] = torch.empty_like(like).copy_(value) if value.ndim else value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return description["notes"]


def _identity(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that make a run this run, and not a longer or a relocated one."""
    return {name: config.get(name) for name in ("model", "seed", "batch_size", "loss")} | {
        "protocol": config.get("data", {}).get("protocol"),
        "optimizer": config.get("optimizer", {}).get("name"),
    }


def load_initial_weights(path: Path, network: Network) -> None:
    description, tensors = read_checkpoint(path)
    if description["model"].get("coding") != asdict(network.config).get("coding"):
        raise FisheyeError(f"{path}: was trained on another protocol, so its outputs mean another lens")
    try:
        network.load_state_dict(with_prefix(tensors, "network."))
    except RuntimeError as error:
        raise FisheyeError(f"{path}: its weights do not fit this model config") from error
