"""A run's checkpoint: writing it, resuming from it, and starting from another run's weights."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from fisheyerec.data.fingerprint import data_identity
from fisheyerec.errors import FisheyeError
from fisheyerec.models.checkpoint import Network, read_checkpoint, save_checkpoint, with_prefix
from fisheyerec.models.shipped import find_checkpoint
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.step import Stepper

CHECKPOINT_NAME = "last.safetensors"
LIVE = "live."
# Changing these makes a run longer, faster or differently logged, and leaves its result as it is, but for rounding.
FREE_SETTINGS = {
    *("output_dir", "steps", "max_minutes", "device", "compile", "channels_last", "data.workers", "data.cache_gb"),
    *("log_every", "checkpoint_every", "validate_every", "validation_samples"),
}


def save_run(path: Path, stepper: Stepper, config: TrainConfig, facts: dict[str, Any]) -> None:
    state = {
        f"optimizer.{index}.{name}": value
        for index, values in stepper.optimizer.state_dict()["state"].items()
        for name, value in values.items()
    }
    if stepper.average:  # the average is the checkpoint's network, and resuming needs the live weights too
        state |= {LIVE + name: value for name, value in stepper.network.state_dict().items()}
    save_checkpoint(path, stepper.result, facts | {"config": asdict(config)}, state)


def resume_run(path: Path, stepper: Stepper, config: TrainConfig) -> dict[str, Any]:
    """Restore the weights and the optimiser, and return the checkpoint's notes."""
    description, tensors = read_checkpoint(path)
    if changed := _changed_settings(description["notes"], config):
        raise FisheyeError(
            f"{path}: belongs to a run with another {', '.join(changed)}; "
            "choose a new output_dir, with init_from=FILE to start from these weights"
        )
    stepper.result.load_state_dict(with_prefix(tensors, "network."))
    if stepper.average:
        stepper.network.load_state_dict(with_prefix(tensors, LIVE))
    optimizer = stepper.optimizer
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in with_prefix(tensors, "optimizer.").items():
        index, name = key.split(".")
        like = parameters[int(index)]
        # Fused optimisers pair state and weights by memory order, which a file does not keep.
        state.setdefault(int(index), {})[name] = torch.empty_like(like).copy_(value) if value.ndim else value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return description["notes"]


def _changed_settings(notes: dict[str, Any], config: TrainConfig) -> list[str]:
    """Name the settings in which the run that left these `notes` differs from `config`."""
    # Building the saved config gives it the default of any setting that is newer than the run.
    saved = asdict(TrainConfig.from_dict(notes["config"])) if "config" in notes else {}
    before, now = _flattened(saved), _flattened(asdict(config))
    if "data" in notes:  # data may move, so its content is compared rather than its path
        before |= _flattened({"data": notes["data"]})
        now |= _flattened({"data": data_identity(config.data)})
    return sorted(name for name in (before.keys() | now.keys()) - FREE_SETTINGS if before.get(name) != now.get(name))


def _flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in settings.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def load_initial_weights(checkpoint: str, network: Network) -> None:
    path = find_checkpoint(checkpoint)
    description, tensors = read_checkpoint(path)
    if description["model"].get("coding") != asdict(network.config).get("coding"):
        raise FisheyeError(
            f"{path}: is another network or was trained on another protocol, so its outputs mean another lens"
        )
    try:
        network.load_state_dict(with_prefix(tensors, "network."))
    except RuntimeError as error:
        raise FisheyeError(f"{path}: its weights do not fit this model config") from error
