"""Batches by sample number, from a synthesised set or made on the fly."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, default_collate
from tqdm import tqdm

from fisheyerec.data import fixed_set
from fisheyerec.data.batch import Batch
from fisheyerec.data.config import DataConfig
from fisheyerec.data.layouts import SET_MANIFEST
from fisheyerec.data.recipes import Recipes
from fisheyerec.data.synthesis import Synthesizer, collate
from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path

log = logging.getLogger(__name__)


class Stream:
    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        if config.size < 8 or config.size % 8:
            raise FisheyeError(f"data.size must be a multiple of 8, not {config.size}")
        self.config, self.device = config, device
        self.fixed = config.root is not None and (Path(config.root) / SET_MANIFEST).is_file()
        self.samples = (fixed_set.FixedSet if self.fixed else Recipes)(config, split, seed)
        self.finish: Callable[..., Batch] = (
            fixed_set.to_batch if self.fixed else Synthesizer(config, compiled).to(device)
        )

    @property
    def description(self) -> str:
        roots = [
            root for root in (self.config.root, self.config.protocol == "lenses" and self.config.panoramas) if root
        ]
        return " and ".join(map(str, roots)) or "built-in procedurally drawn scenes (no data.root was given)"

    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[tuple[list[str], Batch]]:
        """Yield the source names and the batch for each list of sample numbers."""
        loader: DataLoader = DataLoader(
            _Batches(self.samples, default_collate if self.fixed else collate),  # type: ignore[arg-type]
            batch_size=None,
            sampler=numbers,
            num_workers=self.config.workers,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # leaves the global generator, which dropout uses, alone
        )
        for stacked in loader:
            if "error" in stacked:
                raise FisheyeError(stacked["error"])
            names = stacked.pop("name")
            yield names, self.finish({key: value.to(self.device, non_blocking=True) for key, value in stacked.items()})

    def first(self, count: int, batch_size: int) -> Iterator[tuple[list[str], Batch]]:
        """Yield the first `count` samples; of a synthesised set, no more than it holds."""
        count = min(count, len(self.samples)) if self.fixed else count
        return self.batches([range(start, min(start + batch_size, count)) for start in range(0, count, batch_size)])


class _Batches:
    """Builds whole batches, and hands a data error back as text: a worker would wrap it in a traceback."""

    def __init__(self, samples: Recipes | fixed_set.FixedSet, stack: Callable[..., dict[str, Any]]) -> None:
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
    streams = {split: Stream(config, split, seed, device) for split in counts}
    log.info(f"Synthesising from {streams['training'].description}")
    with atomic_path(root) as scratch:
        splits = {}
        for split, count in counts.items():
            progress = tqdm(streams[split].first(count, 16), split, -(-count // 16), unit="batch", disable=None)
            splits[split] = fixed_set.write_split(scratch / split, progress)
        fixed_set.write_manifest(scratch, config, seed, splits)
