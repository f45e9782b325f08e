"""The baseline of Rong et al. (ACCV 2016): an AlexNet-sized classifier of one division-model coefficient."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fisheyerec.models.interface import LensNetwork


@dataclass(frozen=True)
class RongConfig:
    size: int
    bins: int
    range: list[float]  # of lambda, with radii in units of the image's side
    hidden: int


class RongNet(LensNetwork):
    config: RongConfig
    centres: Tensor

    def __init__(self, config: RongConfig) -> None:
        super().__init__()
        self.config = config
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride, pooled in [
            (3, 64, 11, 4, True),
            (64, 192, 5, 1, True),
            (192, 384, 3, 1, False),
            (384, 256, 3, 1, False),
            (256, 256, 3, 1, True),
        ]:
            layers += [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.BatchNorm2d(outputs), nn.ReLU()]
            layers += [nn.MaxPool2d(3, 2, 1)] if pooled else []
        self.layers = nn.Sequential(
            *layers,
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(256 * 4 * 4, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, config.bins),
        )
        self.register_buffer("centres", torch.linspace(config.range[0], config.range[1], config.bins), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        """Map RGB in 0..1 (B, 3, S, S) to logits over the bins (B, bins)."""
        return self.layers(4 * image - 2).float()

    def read(self, image: Tensor) -> dict[str, Tensor]:
        logits = self(image)
        return {"bins": logits, "division": (logits.softmax(1) * self.centres).sum(1)}
