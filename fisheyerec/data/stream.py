"""Batches by sample number, from a synthesised set, from pairs, or made on the fly."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from fisheyerec.data import fixed_set
from fisheyerec.data.batch import Batch
from fisheyerec.data.config import DataConfig
from fisheyerec.data.fixed_set import is_synthesised_set
from fisheyerec.data.pairs import SPLIT_WORDS
from fisheyerec.data.protocols import protocol_named
from fisheyerec.data.protocols.base import Named, Samples
from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path

log = logging.getLogger(__name__)


class Stream:
    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        if config.size < 8 or config.size % 8:
            raise FisheyeError(f"data.size must be a multiple of 8, not {config.size}")
        if split not in SPLIT_WORDS:
            raise FisheyeError(f"unknown split {split!r}; choose from {', '.join(SPLIT_WORDS)}")
        self.config, self.device = config, device
        self.protocol = protocol_named(config.protocol)
        kind = fixed_set.FixedSet if is_synthesised_set(config.root) else self.protocol
        self.samples: Samples = kind(config, split, seed, device, compiled)
        self.fixed = self.samples.fixed

    @property
    def description(self) -> str:
        folders = filter(None, self.samples.folders(self.config).values())
        return " and ".join(map(str, folders)) or "built-in procedurally drawn scenes (no data.root was given)"

    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[Named]:
        """Yield the source names and the batch for each list of sample numbers."""
        return self.samples.batches(numbers)

    def batch(self, numbers: Sequence[int]) -> Batch:
        """Make one batch in this thread."""
        return self.samples.batch(numbers)

    def available(self, count: int) -> int:
        return min(count, len(self.samples)) if self.fixed else count

    def file_names(self, count: int) -> list[str]:
        """Name the first `count` samples' pictures: as a synthesised set does, or after a pair's fisheye picture."""
        return self.samples.file_names(self.available(count))

    def first(self, count: int, batch_size: int) -> Iterator[Named]:
        """Yield the first `count` samples; of stored ones, no more than there are."""
        count = self.available(count)
        return self.batches([range(start, min(start + batch_size, count)) for start in range(0, count, batch_size)])


def synthesize_set(config: DataConfig, root: Path, counts: dict[str, int], seed: int, device: torch.device) -> None:
    """Write `counts[split]` samples of each split. The folder appears only once it is complete."""
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise FisheyeError(f"{root}: already exists; choose another output_dir")
    if protocol_named(config.protocol).fixed:
        raise FisheyeError("pairs are a fixed set already; give them to train or evaluate as they are")
    streams = {split: Stream(config, split, seed, device) for split in counts}
    log.info(f"Synthesising from {streams['training'].description}")
    with atomic_path(root) as scratch:
        splits = {}
        for split, count in counts.items():
            progress = tqdm(streams[split].first(count, 16), split, -(-count // 16), unit="batch", disable=None)
            splits[split] = fixed_set.write_split(scratch / split, progress)
        fixed_set.write_manifest(scratch, config, seed, splits)
