"""The distortion parameter estimator."""

import torch
from torch import Tensor, nn

from fisheyerec.models.base import STRIDE
from fisheyerec.models.blocks import convolution, deconvolution
from fisheyerec.models.coder import LensCoder
from fisheyerec.models.config import ModelConfig


class Estimator(LensCoder):
    def __init__(self, config: ModelConfig, stride: int, tap_width: int, deep_width: int) -> None:
        super().__init__(config.coding, config.size)
        self.from_tap = deconvolution(tap_width, config.tap_width, config.tap_stride // stride)
        self.from_image = nn.Conv2d(3, 3, 3, padding=1)
        width = config.tap_width + 3 + (config.refinement_widths[-1] if config.parsing else 0)
        self.pairs = nn.ModuleList()
        self.deep_pair = None
        widths = config.estimator_widths
        for first, second, pooling in zip(widths[::2], widths[1::2], config.estimator_pooling, strict=True):
            if config.deep_tap and stride == STRIDE and self.deep_pair is None:
                self.deep_pair, width = len(self.pairs), width + deep_width
            pool = nn.MaxPool2d(pooling, ceil_mode=True) if pooling > 1 else nn.Identity()
            self.pairs.append(nn.Sequential(convolution(width, first), convolution(first, second), pool))
            width, stride = second, stride * pooling
        self.hidden = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.AdaptiveAvgPool2d(config.grid),
            nn.Flatten(),
            nn.Linear(width * config.grid**2, config.hidden),
            nn.ReLU(inplace=True),
        )
        self.output = nn.Linear(config.hidden, 8 if config.uncertainty else 4)
        nn.init.normal_(self.output.weight, std=1e-3)  # start at the mean lens
        nn.init.zeros_(self.output.bias)

    def forward(self, image: Tensor, tap: Tensor, deep: Tensor, parsing: Tensor | None) -> Tensor:
        """Return float32 outputs (B, 4), or (B, 8) with the log of each one's expected absolute error."""
        x = torch.cat([self.from_tap(tap), self.from_image(image), *([] if parsing is None else [parsing])], 1)
        for index, pair in enumerate(self.pairs):
            x = pair(torch.cat([x, deep.to(x.dtype)], 1) if index == self.deep_pair else x)
        x = self.hidden(x)
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):  # bfloat16 would quantise the lens
            return self.output(x.float())
