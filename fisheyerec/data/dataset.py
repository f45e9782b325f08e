"""The samples as a PyTorch `Dataset`, for a training loop of one's own."""

from os import PathLike
from pathlib import Path

import torch
from torch.utils.data import Dataset

from fisheyerec.data.batch import Batch, rows_of
from fisheyerec.data.config import DataConfig
from fisheyerec.data.fixed_set import is_synthesised_set, read_manifest
from fisheyerec.data.stream import Stream

PHOTO_SHARE = 0.2
CACHE_GB = 1.0


class FisheyeDataset(Dataset[Batch]):
    """Fisheye pictures with their ground truth, labels and lens: the samples that `train` and `evaluate` see.

    An item is a `Batch` without its first dimension, so a `DataLoader` yields whole `Batch`es.

    Args:
        root: ADE20K, a folder of photos, a synthesised set or a folder of pairs. None draws built-in scenes.
        split: "training", "validation" or "test". Only pairs can have a test split that differs from validation.
        protocol: "paper", "lenses" or "pairs". Default: a synthesised set's own, and otherwise "paper".
        size: the side of the fisheye pictures. Default: a synthesised set's own, and otherwise 256.
        view_size: the side of the ground truth, for "lenses" and "pairs". Default: `size`.
        panoramas: a folder of panoramas, for "lenses".
        snapshots: a folder of ordinary photos with no labels, for "lenses".
        seed: decides the lenses and the order.

    >>> samples = FisheyeDataset("ADEChallengeData2016", size=128)
    >>> batch = next(iter(DataLoader(samples, batch_size=16)))
    >>> batch.fisheye.shape, batch.parameters.shape
    """

    def __init__(
        self,
        root: str | PathLike[str] | None = None,
        split: str = "training",
        *,
        protocol: str | None = None,
        size: int | None = None,
        view_size: int | None = None,
        panoramas: str | PathLike[str] | None = None,
        snapshots: str | PathLike[str] | None = None,
        seed: int = 0,
    ) -> None:
        folder = None if root is None else str(root)
        stored = read_manifest(Path(str(folder))) if is_synthesised_set(folder) else {}
        size = size or int(stored.get("size", 256))
        config = DataConfig(
            protocol=protocol or str(stored.get("protocol", "paper")),
            root=folder,
            panoramas=None if panoramas is None else str(panoramas),
            size=size,
            view_size=view_size or size,
            photo_share=PHOTO_SHARE,
            cache_gb=CACHE_GB,
            workers=0,
            snapshots=None if snapshots is None else str(snapshots),
        )
        self.stream, self.epoch = Stream(config, split, seed, torch.device("cpu")), 0

    def __len__(self) -> int:
        """One sample for each source picture."""
        return len(self.stream.samples)

    def __getitem__(self, index: int) -> Batch:
        number = self.epoch * len(self) + range(len(self))[index]
        return rows_of(self.stream.batch([number]), 0)

    def set_epoch(self, epoch: int) -> None:
        """Draw new lenses for the photos, as the paper does in training. Call it before iterating a `DataLoader`."""
        self.epoch = epoch
