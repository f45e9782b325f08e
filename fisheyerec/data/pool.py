"""The source pictures that are on the device: as many as fit, with the next ones decoded in the background."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fisheyerec.data.batch import uploaded
from fisheyerec.data.sources import Source
from fisheyerec.data.texels import Placement

TEXELS_PER_GB = 2**28
MOST_OF_A_GPU = 1 / 3
HEADROOM = 1.15  # when a shelf must grow, so that it seldom does so again
ABSENT = -1


class Packed(NamedTuple):
    texels: np.ndarray  # int32 (H, W)
    edges: np.ndarray | None = None  # a panorama's, int32 (H / 2, W / 2); it is stored right after the texels
    axes: np.ndarray = np.eye(3)  # a panorama's rotation from a level world
    square_walls: bool = False


class Held(NamedTuple):
    """The source of each sample, in the pool."""

    place: Placement
    axes: Tensor  # (B, 3, 3)
    square_walls: Tensor  # (B, 1, 1, 1)


@dataclass(frozen=True)
class Shelf:
    """Sources of one kind, which take slots of one size."""

    sources: Sequence[Source]
    pack: Callable[[Source], Packed]
    slot_size: int  # in texels
    share: float = 1.0  # its claim on the pool, when not everything fits


class Pool:
    """Sources are numbered through all shelves. The least recently used one makes room for a new one.

    The pool takes `budget_gb`, and more only if the sources that are asked for together need more.
    """

    def __init__(self, shelves: Sequence[Shelf], budget_gb: float, device: torch.device) -> None:
        self.shelves, self.budget_gb, self.device = shelves, budget_gb, device
        self.sources = [source for shelf in shelves for source in shelf.sources]
        self.shelf_of = np.repeat(np.arange(len(shelves)), [len(shelf.sources) for shelf in shelves])
        if device.type == "cuda":
            budget_gb = min(budget_gb, MOST_OF_A_GPU * torch.cuda.get_device_properties(device).total_memory / 2**30)
        self.slot_counts = _share_out(shelves, budget_gb * TEXELS_PER_GB)
        self.texels = torch.empty(0, dtype=torch.int32, device=device)  # allocated on first use
        self.free_starts: list[list[int]] = []
        self.decoding: dict[int, Future[Packed]] = {}
        count = len(self.sources)
        self.start, self.last_used = np.full(count, ABSENT), np.zeros(count, int)
        self.height, self.width = np.zeros(count, int), np.zeros(count, int)
        self.axes, self.square_walls = np.zeros((count, 3, 3), np.float32), np.zeros(count, bool)

    def __reduce__(self) -> tuple[type["Pool"], tuple[Sequence[Shelf], float, torch.device]]:
        """A copy starts empty. PyTorch would let spawned workers share one buffer, and overwrite each other's slots."""
        return Pool, (self.shelves, self.budget_gb, self.device)

    def prefetch(self, wanted: np.ndarray, decoders: Executor) -> None:
        """Start decoding those of the sources `wanted` that are absent."""
        for source in self._absent(wanted):
            if source not in self.decoding or self.decoding[source].cancelled():
                self.decoding[source] = decoders.submit(self._decode, source)

    def hold(self, wanted: np.ndarray) -> None:
        """Bring the sources `wanted` to the device. They stay until the next call."""
        needed = np.bincount(self.shelf_of[np.unique(wanted)], minlength=len(self.shelves))
        if not self.free_starts or (needed > self.slot_counts).any():
            self._allocate(needed)
        self.last_used[wanted] = self.last_used.max() + 1
        for source in self._absent(wanted):
            job = self.decoding.pop(source, None)
            self._store(source, job.result() if job and not job.cancelled() else self._decode(source))

    def held(self, sources: np.ndarray) -> Held:
        """Say, on the device, where the `sources` (B,) of the last `hold` are."""
        start, height, width, square_walls = (
            torch.from_numpy(column[sources]).view(-1, 1, 1, 1)
            for column in (self.start, self.height, self.width, self.square_walls)
        )
        held = Held(Placement(start, height, width), torch.from_numpy(self.axes[sources]), square_walls)
        return uploaded(held, self.device)

    def _absent(self, wanted: np.ndarray) -> list[int]:
        return np.unique(wanted[self.start[wanted] == ABSENT]).tolist()

    def _decode(self, source: int) -> Packed:
        return self.shelves[self.shelf_of[source]].pack(self.sources[source])

    def _allocate(self, needed: np.ndarray) -> None:
        """Start empty, with at least the `needed` slots on each shelf."""
        self.free_starts, end = [], 0
        for index, shelf in enumerate(self.shelves):
            if needed[index] > self.slot_counts[index]:
                self.slot_counts[index] = min(math.ceil(HEADROOM * needed[index]), len(shelf.sources))
            self.free_starts.append([end + slot * shelf.slot_size for slot in range(self.slot_counts[index])])
            end += self.slot_counts[index] * shelf.slot_size
        self.start[:] = ABSENT
        del self.texels  # so that the old and the new buffer are never there together
        self.texels = torch.empty(end, dtype=torch.int32, device=self.device)

    def _store(self, source: int, packed: Packed) -> None:
        start = self._free_slot(self.shelf_of[source])
        parts = [part.ravel() for part in (packed.texels, packed.edges) if part is not None]
        content = torch.from_numpy(np.concatenate(parts))
        assert len(content) <= self.shelves[self.shelf_of[source]].slot_size
        self.texels[start : start + len(content)] = uploaded(content, self.device)
        self.start[source], (self.height[source], self.width[source]) = start, packed.texels.shape
        self.axes[source], self.square_walls[source] = packed.axes, packed.square_walls

    def _free_slot(self, shelf: int) -> int:
        if self.free_starts[shelf]:
            return self.free_starts[shelf].pop()
        present = np.flatnonzero((self.shelf_of == shelf) & (self.start != ABSENT))
        oldest = present[self.last_used[present].argmin()]
        start, self.start[oldest] = int(self.start[oldest]), ABSENT
        return start


def _share_out(shelves: Sequence[Shelf], texels: float) -> list[int]:
    """Return each shelf's number of slots. What a small shelf does not need goes to the others."""
    counts, shares = [0] * len(shelves), sum(shelf.share for shelf in shelves)
    by_need = sorted(enumerate(shelves), key=lambda one: len(one[1].sources) * one[1].slot_size / one[1].share)
    for index, shelf in by_need:
        counts[index] = min(len(shelf.sources), int(texels * shelf.share / shares / shelf.slot_size))
        texels, shares = texels - counts[index] * shelf.slot_size, shares - shelf.share
    return counts
