"""Saving and loading weights: safetensors files that carry their own description, so nothing is unpickled."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.models.config import LensCoding, ModelConfig
from fisheyerec.models.custom import CustomConfig, CustomNet
from fisheyerec.models.network import FishEyeRecNet
from fisheyerec.models.rong import RongConfig, RongNet
from fisheyerec.models.settings import TARGET, from_settings
from fisheyerec.models.shipped import find_checkpoint
from fisheyerec.models.wide import WideConfig, WideNet

CHECKPOINT_VERSION = 1
Network = FishEyeRecNet | RongNet | WideNet | CustomNet


def build_network(description: dict[str, Any], base_weights: str | None = None) -> Network:
    """Build the network that a `configs/model/` file, or a checkpoint's copy of one, describes."""
    values = dict(description)
    if values.get("kind") == WideConfig.kind:
        values.pop("coding", None)  # the protocol's; this network has its own
        return WideNet(from_settings(WideConfig, values, "model."), base_weights)
    if "bins" in values and TARGET not in values:
        values.pop("coding", None)
        return RongNet(from_settings(RongConfig, values, "model."))
    coding = from_settings(LensCoding, values.pop("coding", {}), "model.coding.")
    if TARGET in values:
        target, size, saved = values.pop(TARGET), values.pop("size", None), values.pop("arguments", {})
        if size is None:
            raise FisheyeError("the setting model.size is missing; it is usually ${data.size}")
        return CustomNet(CustomConfig(target, size, coding, saved | values))
    return FishEyeRecNet(from_settings(ModelConfig, values | {"coding": coding}, "model."), base_weights)


def save_checkpoint(
    path: Path, network: Network, notes: dict[str, Any], extra: dict[str, Tensor] | None = None, half: bool = False
) -> None:
    """Write the weights, JSON `notes` on how they came about, and `extra` tensors such as optimiser state."""
    tensors = {f"network.{name}": value for name, value in network.state_dict().items()} | (extra or {})
    tensors = {
        name: (value.half() if half and value.is_floating_point() else value).detach().cpu().contiguous()
        for name, value in tensors.items()
    }
    description = {"version": CHECKPOINT_VERSION, "model": asdict(network.config), "notes": notes}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {"fisheyerec": json.dumps(description)}))


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return a checkpoint's description and all its tensors."""
    if not path.is_file():
        raise FisheyeError(f"{path}: no such checkpoint")
    try:
        with safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})["fisheyerec"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise FisheyeError(f"{path}: not a fisheyerec checkpoint, or a damaged one") from error
    if description["version"] != CHECKPOINT_VERSION:
        raise FisheyeError(f"{path}: checkpoint version {description['version']} needs a newer fisheyerec")
    return description, tensors


def with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def trained_protocol(description: dict[str, Any]) -> str:
    """Return the protocol that a checkpoint was trained on. Early ones tell only by the coding of their lens."""
    if "data" in description["notes"]:
        return str(description["notes"]["data"]["protocol"])
    return "paper" if description["model"].get("coding", {}).get("kind") == "linear" else "lenses"


def load_network(checkpoint: str | PathLike[str], device: torch.device | str = "cpu") -> Network:
    """Return a checkpoint's network in float32 and in evaluation mode.

    Args:
        checkpoint: a `.safetensors` file, or the shipped "compact" or "wide".
        device: where to put it.

    >>> network = load_network("outputs/train/best.safetensors")
    >>> network(batch.fisheye, batch.view()).rectified
    """
    path = find_checkpoint(checkpoint)
    description, tensors = read_checkpoint(path)
    network = build_network(description["model"])
    try:
        network.load_state_dict(with_prefix(tensors, "network."))
    except RuntimeError as error:
        raise FisheyeError(f"{path}: its weights do not fit its network; has the network's code changed?") from error
    return network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
