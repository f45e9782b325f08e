"""The scene parsing branch: a decoder, then a refinement that looks at the picture again."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from fisheyerec.models.blocks import convolution, deconvolution
from fisheyerec.models.config import ModelConfig


class Parsing(nn.Module):
    def __init__(self, config: ModelConfig, inputs: int) -> None:
        super().__init__()
        pairs = zip(pairwise([inputs, *config.decoder_widths]), config.decoder_upsampling, strict=True)
        self.decoder = nn.Sequential(
            *(nn.Sequential(convolution(a, b), deconvolution(b, b, factor)) for (a, b), factor in pairs),
            nn.Conv2d(config.decoder_widths[-1], config.classes, 1),
        )
        widths = [3 + config.classes, *config.refinement_widths]
        self.refinement = nn.Sequential(*(convolution(a, b) for a, b in pairwise(widths)))
        self.classifier = nn.Conv2d(widths[-1], config.classes, 1)

    def forward(self, image: Tensor, deep: Tensor) -> tuple[Tensor, Tensor]:
        """Map the image (B, 3, P, P) and the base's last stage to first logits and refined features, both P x P."""
        first = self.decoder(deep)
        return first, self.refinement(torch.cat([image.to(first.dtype), first], 1))
