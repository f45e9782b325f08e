"""What every protocol offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import torch

from fisheyerec.data.batch import Batch
from fisheyerec.data.config import DataConfig
from fisheyerec.data.random_lenses import PAPER_FOCAL
from fisheyerec.geometry.lenses import Lens

Named = tuple[list[str], Batch]  # a batch, after the names of its samples' sources


class Samples(ABC):
    """Numbered samples. Each depends only on the seed, the split and its number, never on its batch or process."""

    fixed: ClassVar[bool] = False  # the samples are stored, so there are only so many
    states_lens: ClassVar[bool] = True  # the lens is the true one, and not fitted at an unknown zoom
    shows_outline: ClassVar[bool] = False  # a photo's outline shows against black, and gives the lens away
    has_cues: ClassVar[bool] = False  # `Batch.cues` is filled
    square_frames: ClassVar[bool] = True
    revision: ClassVar[int] = 0  # rises when the same settings come to give other test samples

    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        self.config, self.split, self.seed, self.device, self.compiled = config, split, seed, device, compiled

    @abstractmethod
    def __len__(self) -> int:
        """The number of source pictures. Any sample number is valid."""

    @abstractmethod
    def batches(self, numbers: Iterable[Sequence[int]]) -> Iterator[Named]:
        """Yield a batch for each list of sample numbers, decoding ahead."""

    @abstractmethod
    def batch(self, numbers: Sequence[int]) -> Batch:
        """Make one batch in this thread."""

    def file_names(self, count: int) -> list[str]:
        """Name the first `count` samples' pictures."""
        return [f"{number:06}" for number in range(count)]

    @classmethod
    def folders(cls, config: DataConfig) -> dict[str, str | None]:
        """Return the folders that the protocol reads, by their settings' names."""
        return {"root": config.root}

    @classmethod
    def own_settings(cls, config: DataConfig) -> dict[str, object]:
        """Return what decides its samples besides the folders and sizes."""
        return {}

    @classmethod
    def view_focal(cls, lens: Lens, view_size: int) -> float:
        """Return the focal length of the ground truth's view for a picture taken with `lens`."""
        return PAPER_FOCAL * view_size
