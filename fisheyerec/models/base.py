"""The pretrained base network."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from fisheyerec.errors import FisheyeError

STRIDE = 32


class Base(nn.Module):
    """`weights` is "imagenet" (downloaded from Hugging Face), a local file, or None for random ones."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, tap_stride: int, weights: str | None) -> None:
        super().__init__()
        local = weights not in (None, "imagenet")
        if local and not Path(str(weights)).is_file():
            raise FisheyeError(f"{weights}: no such file of base weights")
        try:
            self.stages = timm.create_model(
                name,
                pretrained=weights is not None,
                features_only=True,
                pretrained_cfg_overlay={"file": weights} if local else None,
            )
        except OSError as error:
            raise FisheyeError(f"cannot download timm/{name}; give a local file as base_weights=FILE") from error
        info, normalisation = self.stages.feature_info, self.stages.pretrained_cfg
        self.tap = info.reduction().index(tap_stride)  # type: ignore[union-attr, operator]
        self.tap_width, self.deep_width = (info.channels()[i] for i in (self.tap, -1))  # type: ignore[union-attr, operator]
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, torch.tensor(normalisation[key]).view(3, 1, 1), persistent=False)  # type: ignore[index]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map RGB in 0..1 (B, 3, S, S) to the normalised image, the tapped stage and the last stage."""
        image = (image - self.mean) / self.deviation
        features = self.stages(image)
        return image, features[self.tap], features[-1]
