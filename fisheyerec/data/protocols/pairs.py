"""`data=pairs`: fisheye pictures and their ground truth, with a lens fitted to each pair on the device."""

import os
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data.batch import Batch, Cues, TrueLens
from fisheyerec.data.config import DataConfig
from fisheyerec.data.pair_lenses import fit_lenses
from fisheyerec.data.pairs import choose_split, find_pairs
from fisheyerec.data.protocols.stored import Stored
from fisheyerec.data.random_lenses import PAPER_FOCAL
from fisheyerec.data.sources import resized_square
from fisheyerec.errors import FisheyeError


class Halves(NamedTuple):
    fisheye: Tensor  # uint8 (S, S, 3)
    target: Tensor  # uint8 (V, V, 3)


class PairsProtocol(Stored[Halves]):
    states_lens = False

    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        super().__init__(config, split, seed, device, compiled)
        if not config.root:
            raise FisheyeError("data=pairs needs data.root=FOLDER")
        self.pairs = choose_split(Path(config.root), find_pairs(Path(config.root)), split)

    def __len__(self) -> int:
        return len(self.pairs)

    def read(self, position: int) -> tuple[str, Halves]:
        fisheye, truth = self.pairs[position].load()
        halves = resized_square(fisheye, self.config.size), resized_square(truth, self.config.view_size)
        return str(self.pairs[position].fisheye), Halves(*map(torch.from_numpy, halves))

    def finish(self, items: Halves) -> Batch:
        fisheye, target = (half.permute(0, 3, 1, 2) / 255 for half in items)
        parameters, ones = fit_lenses(fisheye, target), fisheye.new_ones(len(fisheye))
        frame = torch.stack([ones, ones], 1) * fisheye.shape[-1]
        return Batch(
            fisheye=fisheye,
            labels=torch.zeros_like(fisheye[:, 0], dtype=torch.long),
            target=target,
            target_labels=torch.zeros_like(target[:, 0], dtype=torch.long),
            lens=TrueLens.from_parameters(parameters),
            frame=frame,
            parameters=parameters,
            view_focal=ones * PAPER_FOCAL * target.shape[-1],
            ray_weight=ones,
            picture=frame,
            cues=Cues.unknown(ones),
        )

    def file_names(self, count: int) -> list[str]:
        """Name each pair by its fisheye picture's path, less the suffix and the folders that all share."""
        paths = [pair.fisheye.absolute() for pair in self.pairs]
        shared = os.path.commonpath([path.parent for path in paths])
        return [path.relative_to(shared).with_suffix("").as_posix() for path in paths[:count]]
