"""The pretrained base network."""

from difflib import get_close_matches
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.errors import FisheyeError

STRIDE = 32
SUITABLE = "use a convolutional network, such as resnet50, vgg16 or convnext_tiny"


class HardGelu(nn.Module):
    """GELU with a linear gate: close enough to fine-tune from, and free of the error function."""

    def forward(self, x: Tensor) -> Tensor:
        return x * functional.hardsigmoid(2 * x)


class Base(nn.Module):
    """`weights` is "imagenet" (downloaded from Hugging Face), a local file, or None for random ones."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, tap_stride: int, weights: str | None) -> None:
        super().__init__()
        stages: Any = load_stages(name, weights)
        _check_stages(name, stages.feature_info.reduction(), getattr(stages, "output_fmt", "NCHW"), tap_stride)
        self.stages = _faster_convnext(name, stages) if name.startswith("convnext") else stages
        self.tap = stages.feature_info.reduction().index(tap_stride)
        self.tap_width, self.deep_width = (stages.feature_info.channels()[i] for i in (self.tap, -1))
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, torch.tensor(stages.pretrained_cfg[key]).view(3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map RGB in 0..1 (B, 3, S, S) to the normalised image, the tapped stage and the last stage."""
        image = (image - self.mean) / self.deviation
        features = self.stages(image)
        return image, features[self.tap], features[-1]


def load_stages(name: str, weights: str | None, **options: float) -> nn.Module:
    """Build the timm model `name`, which returns its stages' features. `weights` is as for `Base`."""
    local = weights not in (None, "imagenet")
    if local and not Path(str(weights)).is_file():
        raise FisheyeError(f"{weights}: no such file of base weights")
    _check_name(name)
    try:
        create = partial(timm.create_model, pretrained_cfg_overlay={"file": weights} if local else None)
        return create(name, bool(weights), features_only=True, **options)  # type: ignore[arg-type]
    except OSError as error:
        raise FisheyeError(f"cannot download timm/{name}; give a local file as base_weights=FILE") from error
    except (RuntimeError, SafetensorError, UnpicklingError) as error:
        reason = " ".join(str(error).split())[:150]
        raise FisheyeError(f"cannot build model.base={name} with base_weights={weights}: {reason}") from error


def _check_name(name: str) -> None:
    """Refuse what the name alone rules out, before any download."""
    if ":" in name:  # a hub's or a folder's model, which timm does not list
        return
    if not timm.is_model(name):
        similar = get_close_matches(name.partition(".")[0], timm.list_models(), 3)
        raise FisheyeError(
            f"model.base={name} is not a timm model" + f"; similar are {', '.join(similar)}" * bool(similar)
        )
    if timm.get_pretrained_cfg_value(name.partition(".")[0], "fixed_input_size"):
        raise FisheyeError(f"model.base={name} takes only one input size; {SUITABLE}")


def _check_stages(name: str, strides: list[int], layout: str, tap_stride: int) -> None:
    if strides[-1] != STRIDE or layout != "NCHW":
        raise FisheyeError(f"model.base={name} does not end in a (B, C, H, W) map at stride {STRIDE}; {SUITABLE}")
    if tap_stride not in strides:
        raise FisheyeError(f"model.tap_stride must be one of {name}'s strides, {strides}, not {tap_stride}")


def _faster_convnext(name: str, original: nn.Module) -> nn.Module:
    """The same weights with linear layers, a cheap gate and fixed depthwise kernels, which a CPU trains faster."""
    faster = timm.create_model(name, features_only=True, conv_mlp=False, act_layer=HardGelu)
    faster.load_state_dict({key: original.state_dict()[key].view_as(like) for key, like in faster.state_dict().items()})
    for layer in faster.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.requires_grad_(False)
    return faster
