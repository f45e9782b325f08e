"""Samples that are read from files, by worker processes."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from fisheyerec.data.batch import Batch, map_fields
from fisheyerec.data.protocols.base import Named, Samples
from fisheyerec.data.sources import epoch_positions
from fisheyerec.errors import FisheyeError

Item = TypeVar("Item")  # a named tuple of one sample's tensors


class Stored(Samples, Generic[Item]):
    """Training goes through the files in a new order every epoch."""

    fixed = True

    @abstractmethod
    def read(self, position: int) -> tuple[str, Item]:
        """Return the name and the content of the sample at `position` in the split."""

    @abstractmethod
    def finish(self, items: Item) -> Batch:
        """Turn stacked items, which are on the device, into a batch."""

    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[Named]:
        loader = DataLoader(
            _Stacks(self),
            batch_size=None,
            sampler=numbers,
            num_workers=self.config.workers,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # leaves the global generator, which dropout uses, alone
        )
        return map(self._finished, loader)

    def batch(self, numbers: Sequence[int]) -> Batch:
        return self._finished(_Stacks(self)[numbers])[1]

    def _finished(self, stack: tuple[list[str], Item] | str) -> Named:
        if isinstance(stack, str):
            raise FisheyeError(stack)
        names, items = stack
        return names, self.finish(map_fields(lambda field: field.to(self.device, non_blocking=True), items))


class _Stacks(Dataset[tuple[list[str], Item] | str]):
    """Reads whole batches, and hands a data error back as text: a worker would wrap it in a traceback."""

    def __init__(self, samples: Stored[Item]) -> None:
        self.samples = samples

    def __getitem__(self, numbers: Sequence[int]) -> tuple[list[str], Item] | str:
        samples = self.samples
        positions = epoch_positions(np.asarray(numbers), len(samples), samples.split, samples.seed)
        try:
            names, items = zip(*map(samples.read, positions.tolist()), strict=True)
        except FisheyeError as error:
            return str(error)
        return list(names), default_collate(list(items))
