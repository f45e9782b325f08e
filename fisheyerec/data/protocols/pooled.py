"""Samples that are drawn and painted on the device, from sources that lie there."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from fisheyerec.data.batch import Batch, map_fields, rows_of, uploaded
from fisheyerec.data.config import DataConfig
from fisheyerec.data.dice import Dice
from fisheyerec.data.pool import Pool, Shelf
from fisheyerec.data.protocols.base import Named, Samples

Draws = TypeVar("Draws")  # a nested named tuple of tensors (B, ...)
ROUND = 2048  # training samples drawn at once on a GPU, where drawing few takes as long as drawing many
CPU_PIXELS = 1 << 16  # painted at once on a CPU, so that the working arrays stay small
MOST_DECODERS = 8


class Round(NamedTuple):
    """Batches whose sources are brought to the device, and whose choices are drawn, together."""

    sizes: list[int]
    numbers: np.ndarray  # (N,)
    sources: np.ndarray  # (sources of a sample, N), by their numbers in the pool


class Pooled(Samples, Generic[Draws]):
    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        super().__init__(config, "validation" if split == "test" else split, seed, device, compiled)
        self.pool = Pool(self.find_sources(), config.cache_gb, device)
        self.names = np.array([source.name for source in self.pool.sources], object)
        # A CPU's rounding depends on a value's place in its array, so there a resumed run must draw batch by batch.
        self.round_size = ROUND if device.type != "cpu" and self.split == "training" else 1
        self.painter: Callable[[Tensor, Draws], Batch] = self.paint
        if compiled:
            self.painter = torch.compile(self.paint, fullgraph=True)

    @abstractmethod
    def find_sources(self) -> list[Shelf]: ...

    @abstractmethod
    def choose_sources(self, numbers: np.ndarray) -> np.ndarray:
        """Return `Round.sources`. This one choice is made on the host, which must know what to decode."""

    @abstractmethod
    def draw(self, numbers: np.ndarray, sources: np.ndarray) -> Draws:
        """Make every other random choice of a round whose sources are in the pool."""

    @abstractmethod
    def paint(self, buffer: Tensor, draws: Draws) -> Batch:
        """Make the samples from the pool's `buffer` of texels. It is one graph, with nothing from the host."""

    def __len__(self) -> int:
        return len(self.names)

    def dice(self, numbers: np.ndarray, on_host: bool = False) -> Dice:
        """The host's dice and the device's are independent."""
        counted = torch.from_numpy(numbers)
        seed = [self.seed, self.split == "training", on_host]
        return Dice(counted if on_host else uploaded(counted, self.device), seed)

    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[Named]:
        decoders = ThreadPoolExecutor(self.config.workers or min(os.cpu_count() or 1, MOST_DECODERS))
        rounds = map(self._plan, self._grouped(numbers))
        try:
            current = next(rounds, None)
            while current:
                self.pool.prefetch(current.sources, decoders)
                self.pool.hold(current.sources)
                if following := next(rounds, None):
                    self.pool.prefetch(following.sources, decoders)
                yield from self._play(current)
                current = following
        finally:
            decoders.shutdown(cancel_futures=True)

    def batch(self, numbers: Sequence[int]) -> Batch:
        only = self._plan([numbers])
        self.pool.hold(only.sources)
        return next(self._play(only))[1]

    def _grouped(self, batches: Iterable[Sequence[int]]) -> Iterator[list[Sequence[int]]]:
        group: list[Sequence[int]] = []
        for numbers in batches:
            group.append(numbers)
            if sum(map(len, group)) >= self.round_size:
                yield group
                group = []
        if group:
            yield group

    def _plan(self, batches: list[Sequence[int]]) -> Round:
        numbers = np.concatenate(batches).astype(np.int64)
        return Round([len(batch) for batch in batches], numbers, self.choose_sources(numbers))

    def _play(self, planned: Round) -> Iterator[Named]:
        draws, start = map_fields(Tensor.contiguous, self.draw(planned.numbers, planned.sources)), 0
        if self.compiled:
            torch._dynamo.mark_dynamic(self.pool.texels, 0)  # the pool may grow
        for size in planned.sizes:
            rows, start = slice(start, start + size), start + size
            yield self.names[planned.sources[0, rows]].tolist(), self._painted(rows_of(draws, rows), size)

    @torch.no_grad()
    def _painted(self, draws: Draws, count: int) -> Batch:
        if self.device.type != "cpu":
            return self.painter(self.pool.texels, draws)
        step = max(CPU_PIXELS // self.config.size**2, 1)
        parts = [self.painter(self.pool.texels, rows_of(draws, slice(at, at + step))) for at in range(0, count, step)]
        return map_fields(lambda *fields: torch.cat(fields), *parts)
