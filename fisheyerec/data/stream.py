"""Batches by sample number, from a synthesised set, from pairs, or made on the fly."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, default_collate
from tqdm import tqdm

from fisheyerec.data import fixed_set, pair_lenses
from fisheyerec.data.batch import Batch
from fisheyerec.data.config import DataConfig
from fisheyerec.data.fixed_set import is_synthesised_set
from fisheyerec.data.pairs import SPLIT_WORDS, PairSet
from fisheyerec.data.recipes import Recipes
from fisheyerec.data.synthesis import Synthesizer, collate
from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path

log = logging.getLogger(__name__)
Samples = Recipes | fixed_set.FixedSet | PairSet


class Stream:
    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        if config.size < 8 or config.size % 8:
            raise FisheyeError(f"data.size must be a multiple of 8, not {config.size}")
        if split not in SPLIT_WORDS:
            raise FisheyeError(f"unknown split {split!r}; choose from {', '.join(SPLIT_WORDS)}")
        self.config, self.device = config, device
        self.samples: Samples
        self.finish: Callable[..., Batch]
        own_split = "validation" if split == "test" else split  # only pairs come with a test split
        if is_synthesised_set(config.root):
            self.samples, self.finish = fixed_set.FixedSet(config, own_split, seed), fixed_set.to_batch
        elif config.protocol == "pairs":
            self.samples, self.finish = PairSet(config, split, seed), pair_lenses.to_batch
        else:
            self.samples, self.finish = Recipes(config, own_split, seed), Synthesizer(config, compiled).to(device)
        self.fixed = not isinstance(self.samples, Recipes)  # the samples are stored, so there are only so many
        self.stacks = _Batches(self.samples, default_collate if self.fixed else collate)

    @property
    def description(self) -> str:
        roots = [
            root for root in (self.config.root, self.config.protocol == "lenses" and self.config.panoramas) if root
        ]
        return " and ".join(map(str, roots)) or "built-in procedurally drawn scenes (no data.root was given)"

    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[tuple[list[str], Batch]]:
        """Yield the source names and the batch for each list of sample numbers."""
        loader: DataLoader = DataLoader(
            self.stacks,  # type: ignore[arg-type]
            batch_size=None,
            sampler=numbers,
            num_workers=self.config.workers,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # leaves the global generator, which dropout uses, alone
        )
        return map(self._finished, loader)

    def batch(self, numbers: Sequence[int]) -> Batch:
        """Make one batch in this process."""
        return self._finished(self.stacks[numbers])[1]

    def _finished(self, stacked: dict[str, Any]) -> tuple[list[str], Batch]:
        if "error" in stacked:
            raise FisheyeError(stacked["error"])
        names = stacked.pop("name")
        return names, self.finish({key: value.to(self.device, non_blocking=True) for key, value in stacked.items()})

    def available(self, count: int) -> int:
        return min(count, len(self.samples)) if self.fixed else count

    def file_names(self, count: int) -> list[str]:
        """Name the first `count` samples' pictures: as a synthesised set does, or after a pair's fisheye picture."""
        if isinstance(self.samples, PairSet):
            return self.samples.names()[:count]
        return [f"{number:06}" for number in range(self.available(count))]

    def first(self, count: int, batch_size: int) -> Iterator[tuple[list[str], Batch]]:
        """Yield the first `count` samples; of stored ones, no more than there are."""
        count = self.available(count)
        return self.batches([range(start, min(start + batch_size, count)) for start in range(0, count, batch_size)])


class _Batches:
    """Builds whole batches, and hands a data error back as text: a worker would wrap it in a traceback."""

    def __init__(self, samples: Samples, stack: Callable[..., dict[str, Any]]) -> None:
        self.samples, self.stack = samples, stack

    def __getitem__(self, numbers: Sequence[int]) -> dict[str, Any]:
        try:
            return self.stack([self.samples[number] for number in numbers])
        except FisheyeError as error:
            return {"error": str(error)}


def synthesize_set(config: DataConfig, root: Path, counts: dict[str, int], seed: int, device: torch.device) -> None:
    """Write `counts[split]` samples of each split. The folder appears only once it is complete."""
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise FisheyeError(f"{root}: already exists; choose another output_dir")
    if config.protocol == "pairs":
        raise FisheyeError("pairs are a fixed set already; give them to train or evaluate as they are")
    streams = {split: Stream(config, split, seed, device) for split in counts}
    log.info(f"Synthesising from {streams['training'].description}")
    with atomic_path(root) as scratch:
        splits = {}
        for split, count in counts.items():
            progress = tqdm(streams[split].first(count, 16), split, -(-count // 16), unit="batch", disable=None)
            splits[split] = fixed_set.write_split(scratch / split, progress)
        fixed_set.write_manifest(scratch, config, seed, splits)
