"""Between a network's four outputs and the lens that they stand for."""

import torch
from torch import Tensor, nn

from fisheyerec.geometry.coding import bulge_of, shape_of
from fisheyerec.models.config import LensCoding


class LensCoder(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, coding: LensCoding, size: int) -> None:
        super().__init__()
        self.kind, self.size = coding.kind, size
        self.register_buffer("mean", torch.tensor(coding.mean), persistent=False)
        self.register_buffer("scale", torch.tensor(coding.scale), persistent=False)

    def decode(self, outputs: Tensor) -> Tensor:
        """Map outputs (B, 4) to [k1, k2, u0, v0] (B, 4), in input pixels."""
        size = self.size
        first, second, du, dv = (self.mean + self.scale * outputs).unbind(1)
        if self.kind == "wide":
            first = first.exp()
            second = first * shape_of(first, second)
        return torch.stack([first * size, second * size, du * size + (size - 1) / 2, dv * size + (size - 1) / 2], 1)

    def encode(self, parameters: Tensor) -> Tensor:
        """Invert `decode`."""
        size = self.size
        first, second = parameters[:, 0] / size, parameters[:, 1] / size
        if self.kind == "wide":
            first, second = first.log(), bulge_of(first, second / first)
        code = torch.cat([first[:, None], second[:, None], (parameters[:, 2:] - (size - 1) / 2) / size], 1)
        return (code - self.mean) / self.scale
