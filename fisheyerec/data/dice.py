"""Random choices for many samples at once, on any device.

Each value is a hash of the seed, the sample's number and the choice's place in the order of asking. So a sample is the
same in any batch and any process, and there is no state to save.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

WORD = 2**32 - 1
MIXER = 0x45D9F3B  # small enough that a product with a word fits int64
BLOCK = 128  # values hashed at a time for each sample
Bound = float | Tensor


class Dice:
    """Every choice is (B, count, 1, 1), so that it broadcasts against images (B, C, H, W)."""

    def __init__(self, numbers: Tensor, seed: Sequence[int]) -> None:
        """`numbers` (B,) are the samples' numbers, on the device that the choices are wanted on."""
        first, second = np.random.SeedSequence(seed).generate_state(2).tolist()
        self.keys = _mix(_mix((numbers & WORD) ^ first) ^ (numbers >> 32) ^ second)[:, None]
        self.unused, self.hashed = torch.empty(len(numbers), 0, device=numbers.device), 0

    def uniform(self, low: Bound = 0.0, high: Bound = 1.0, count: int = 1) -> Tensor:
        """The ends themselves never come up."""
        if self.unused.shape[1] < count:
            places = torch.arange(self.hashed, self.hashed + BLOCK, device=self.keys.device)
            self.unused = ((_mix(self.keys ^ _mix(places + 1)) >> 9) + 0.5) / 2**23
            self.hashed += BLOCK
        values, self.unused = self.unused[:, :count], self.unused[:, count:]
        return low + (high - low) * values[..., None, None]

    def normal(self, mean: float = 0.0, deviation: Bound = 1.0, count: int = 1) -> Tensor:
        return mean + deviation * math.sqrt(2) * torch.erfinv(self.uniform(-1, 1, count))

    def log_uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), count).exp()

    def triangular(self, low: float, peak: float, high: float) -> Tensor:
        share, rising = self.uniform(), (peak - low) / (high - low)
        below = low + (peak - low) * (share / rising).sqrt()
        above = high - (high - peak) * ((1 - share) / (1 - rising)).sqrt()
        return torch.where(share < rising, below, above)

    def chance(self, probability: Bound, count: int = 1) -> Tensor:
        return self.uniform(count=count) < probability

    def sometimes(self, probability: Bound, value: Bound, otherwise: Bound = 0.0) -> Tensor:
        return torch.where(self.chance(probability), value, otherwise)

    def sign(self, count: int = 1) -> Tensor:
        return torch.where(self.chance(0.5, count), 1.0, -1.0)

    def among(self, *options: tuple[float, Bound]) -> Tensor:
        """Choose among (odds, value) pairs."""
        left = self.uniform(0, sum(odds for odds, _ in options))
        chosen = torch.zeros_like(left)
        for odds, value in options:
            chosen, left = torch.where(left >= 0, value, chosen), left - odds
        return chosen

    def pick(self, odds: Mapping[float, float]) -> Tensor:
        """Choose among the keys."""
        return self.among(*((weight, float(value)) for value, weight in odds.items()))

    def direction(self) -> Tensor:
        return functional.normalize(self.normal(count=3), dim=1)


def _mix(words: Tensor) -> Tensor:
    """Scramble 32-bit words, one to one."""
    for _ in range(2):
        words = ((words ^ (words >> 16)) * MIXER) & WORD
    return words ^ (words >> 16)
