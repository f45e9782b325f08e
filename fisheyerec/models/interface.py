"""What every network offers to calibration, evaluation and export."""

from typing import Protocol

from torch import Tensor, nn


class Config(Protocol):
    @property
    def size(self) -> int:
        """The side of the square input."""


class LensNetwork(nn.Module):
    config: Config  # a dataclass, saved beside the weights

    def read(self, image: Tensor) -> dict[str, Tensor]:
        """Map RGB in 0..1 (B, 3, S, S) to named outputs, which `models.outputs` lists and decodes."""
        raise NotImplementedError
