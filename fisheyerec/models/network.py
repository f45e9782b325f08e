"""FishEyeRecNet: the parts, composed."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.models.base import STRIDE, Base
from fisheyerec.models.config import ModelConfig
from fisheyerec.models.estimator import Estimator
from fisheyerec.models.interface import LensNetwork
from fisheyerec.models.parsing import Parsing
from fisheyerec.models.rectification_layer import RectificationLayer, lens_from_parameters

UNSTATED_SPREAD = (0.15, 0.2, 0.015, 0.015)  # for a network that predicts none


class Estimate(NamedTuple):
    """What the network reads from a picture. P = S / `FishEyeRecNet.stride`."""

    lens: Tensor  # (B, 4): k1, k2, u0, v0 in input pixels
    outputs: Tensor  # (B, 4 or 8): the estimator's raw outputs
    first_parsing: Tensor | None  # (B, classes, P, P) logits
    parsing_features: Tensor | None  # (B, 16, P, P)


class Prediction(NamedTuple):
    lens: Tensor
    outputs: Tensor
    rectified: Tensor  # (B, 3, view height, view width)
    first_parsing: Tensor | None
    parsing: Tensor | None  # (B, classes, P, P) logits; channel c is label c + 1
    rectified_parsing: Tensor | None  # (B, classes, view height / stride, view width / stride)


class FishEyeRecNet(LensNetwork):
    config: ModelConfig

    def __init__(self, config: ModelConfig, base_weights: str | None = None) -> None:
        super().__init__()
        if config.size % STRIDE or config.size < 2 * STRIDE:
            raise FisheyeError(f"the image size must be a multiple of {STRIDE} from 64 up, not {config.size}")
        self.config = config
        self.stride = STRIDE // math.prod(config.decoder_upsampling)
        if config.tap_stride < self.stride:
            raise FisheyeError(f"model.tap_stride must be {self.stride} or more, as the parsing's stride is")
        self.base = Base(str(config.base), config.tap_stride, base_weights)
        self.parsing = Parsing(config, self.base.deep_width) if config.parsing else None
        self.estimator = Estimator(config, self.stride, self.base.tap_width, self.base.deep_width)
        self.rectification = RectificationLayer()

    def estimate(self, image: Tensor) -> Estimate:
        """Read the lens from RGB images in 0..1 (B, 3, S, S), without rectifying anything."""
        image, tap, deep = self.base(image)
        if self.stride > 1:
            image = functional.avg_pool2d(image, self.stride)
        first, features = self.parsing(image, deep) if self.parsing else (None, None)
        outputs = self.estimator(image, tap, deep, features)
        return Estimate(self.estimator.decode(outputs[:, :4]), outputs, first, features)

    def read(self, image: Tensor) -> dict[str, Tensor]:
        lens, outputs, _, features = self.estimate(image)
        if self.config.uncertainty and self.config.coding.kind == "wide":
            spread = torch.exp(outputs[:, 4:] - 1) * self.estimator.scale
        else:
            spread = 0 * lens + lens.new_tensor(UNSTATED_SPREAD)
        parsing = {"parsing": self.parsing.classifier(features)} if self.parsing else {}
        return {"lens": lens, "spread": spread} | parsing

    def forward(self, image: Tensor, view: Pinhole) -> Prediction:
        """Estimate the lens of images (B, 3, S, S), and rectify them and their parsing into `view`."""
        lens, outputs, first, features = self.estimate(image)
        rectified = self.rectification(image, lens, view)
        if self.parsing is None:
            return Prediction(lens, outputs, rectified, None, None, None)
        # Sampling commutes with the 1x1 classifier, so warp the few features and not the many logits.
        batch = lens_from_parameters(lens, self.config.size, self.config.size)
        warped = self.rectification(
            features, batch, view.resized(view.width // self.stride, view.height // self.stride)
        )
        classify = self.parsing.classifier
        return Prediction(lens, outputs, rectified, first, classify(features), classify(warped))
