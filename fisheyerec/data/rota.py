"""Choosing sources so that neighbouring samples need only a few of them, whatever the pool's size."""

import numpy as np

WEIGHT_STEPS = 1000  # whole weights add up exactly


class Rota:
    """The sources stand in a shuffled ring. A sample chooses from a window of it, which creeps along.

    Args:
        weights: (N,), how often each source is chosen.
        window: the sources to choose from at a time.
        samples_per_move: after so many samples, one source leaves the window and the next one enters.
        seed: decides the ring's order. With None, as for validation, every sample chooses from all sources.
    """

    def __init__(self, weights: np.ndarray, window: int, samples_per_move: int, seed: int | None) -> None:
        count = len(weights)
        self.order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
        self.window, self.samples_per_move = count if seed is None else min(window, count), samples_per_move
        twice_around = np.tile(np.round(WEIGHT_STEPS * weights[self.order]).astype(np.int64), 2)
        self.weight_before = np.concatenate([[0], twice_around.cumsum()])

    def choose(self, numbers: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return a source (B,) for the samples `numbers`, by random `shares` in 0..1. With no sources, zeros."""
        if not (count := len(self.order)):
            return np.zeros_like(numbers)
        first = numbers // self.samples_per_move % count
        low, high = self.weight_before[first], self.weight_before[first + self.window]
        place = np.searchsorted(self.weight_before, low + shares * (high - low), side="right") - 1
        return self.order[place % count]
