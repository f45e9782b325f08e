"""What defines a stream of samples. `configs/data/` holds the values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataConfig:
    protocol: str  # "paper", "lenses" or "pairs"
    root: str | None  # ADE20K, a folder of photos or of pairs, or a synthesised set
    panoramas: str | None
    size: int
    view_size: int  # the side of the ground truth
    photo_share: float  # of `lenses` samples, when there are panoramas too
    cache_gb: float  # the pool of decoded pictures on each process's device
    workers: int  # that decode pictures in the background
    snapshots: str | None = None  # ordinary photos with no labels, for `lenses`
