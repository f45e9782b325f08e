"""Many curves in one array, so that NumPy handles them all at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Curves:
    points: np.ndarray  # (N, 2), curve after curve
    counts: np.ndarray  # (C,)

    @classmethod
    def from_owners(cls, points: np.ndarray, owner: np.ndarray) -> "Curves":
        """Start a new curve wherever `owner` (N,) changes."""
        starts = np.flatnonzero(np.diff(owner, prepend=owner[:1] - 1))
        return cls(points, np.diff(starts, append=len(owner)))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def position(self) -> np.ndarray:
        """Each point's index within its curve."""
        return np.arange(len(self.points)) - self.starts[self.owner]

    @property
    def ends(self) -> np.ndarray:
        """The first and last point of each curve, (C, 2, 2)."""
        return self.points[np.stack([self.starts, self.starts + self.counts - 1], 1)]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Sum values (..., N) over each curve, giving (..., C)."""
        return np.add.reduceat(values, self.starts, -1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.counts

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts, -1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat values (..., C) for each curve's points, giving (..., N)."""
        return np.repeat(values, self.counts, -1)

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Sum the outer products of (A, N) and (B, N) over each curve, giving (C, A, B)."""
        return np.stack([self.sum(row * right) for row in left]).transpose(2, 0, 1)

    def select(self, keep: np.ndarray) -> "Curves":
        """Keep the curves where `keep` (C,) is true."""
        return Curves(self.points[self.spread(keep)], self.counts[keep])

    def longest(self, count: int) -> "Curves":
        keep = np.zeros(len(self), bool)
        keep[np.argsort(-self.counts, kind="stable")[:count]] = True
        return self.select(keep)

    def grouped(self, group: np.ndarray) -> "Curves":
        """Join curves with equal `group` (C,), in rising order of group."""
        owner = self.spread(group)
        order = np.argsort(owner, kind="stable")
        return Curves.from_owners(self.points[order], owner[order])

    def split(self) -> list[np.ndarray]:
        return np.split(self.points, self.starts[1:]) if len(self) else []
