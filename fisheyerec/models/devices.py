"""Choosing a device, and the precision that suits it."""

import torch

from fisheyerec.errors import FisheyeError


def choose_device(name: str = "auto") -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise FisheyeError(f"unknown device {name!r}; use cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise FisheyeError(f"device {name} was asked for, and this machine has no such CUDA device")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware computes in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled and has_bfloat16(device))


def full_precision(device: torch.device) -> torch.autocast:
    """Suspend `mixed_precision`. It also takes the meta device, which autocast itself refuses."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False)


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} thread(s)"
