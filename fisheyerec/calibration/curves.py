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

    @classmethod
    def joined(cls, parts: list["Curves"]) -> "Curves":
        points, counts = [np.zeros((0, 2))], [np.zeros(0, int)]
        return cls(
            np.concatenate(points + [p.points for p in parts]), np.concatenate(counts + [p.counts for p in parts])
        )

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

    @cached_property
    def middles(self) -> np.ndarray:
        """The mean point of each curve, (C, 2)."""
        return self.mean(self.points.T).T

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length (C,) of the even, straight stroke that spreads as far as each curve does."""
        return np.sqrt(12 * self.mean(np.square(self.points.T - self.spread(self.middles.T)).sum(0)))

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

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """Return `products(rows, rows)`, in half the time."""
        gram = np.empty((len(rows), len(rows), len(self)))
        for index, row in enumerate(rows):
            gram[index, index:] = gram[index:, index] = self.sum(row * rows[index:])
        return gram.transpose(2, 0, 1)

    def select(self, keep: np.ndarray) -> "Curves":
        """Keep the curves where `keep` (C,) is true."""
        return Curves(self.points[self.spread(keep)], self.counts[keep])

    def among_longest(self, count: int) -> np.ndarray:
        """Say which curves (C,) are the `count` with the most points."""
        keep = np.zeros(len(self), bool)
        keep[np.argsort(-self.counts, kind="stable")[:count]] = True
        return keep

    def longest(self, count: int) -> "Curves":
        return self.select(self.among_longest(count))

    def grouped(self, group: np.ndarray) -> "Curves":
        """Join curves with equal `group` (C,), in rising order of group."""
        owner = self.spread(group)
        order = np.argsort(owner, kind="stable")
        return Curves.from_owners(self.points[order], owner[order])

    def split(self) -> list[np.ndarray]:
        return np.split(self.points, self.starts[1:]) if len(self) else []
