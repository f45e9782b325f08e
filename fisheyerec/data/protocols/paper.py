"""`data=paper`: a photo's centre square, seen through a random lens of the paper's model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.data import texels
from fisheyerec.data.batch import Batch, Cues, TrueLens, uploaded
from fisheyerec.data.pool import Packed, Shelf
from fisheyerec.data.procedural import drawn_scenes
from fisheyerec.data.protocols.pooled import Pooled
from fisheyerec.data.random_lenses import PAPER_FOCAL, PAPER_SCALE, PAPER_SHAPE, PAPER_SHIFT
from fisheyerec.data.sources import Source, centre_square, classes_only, epoch_positions, find_photos
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import pixel_grid

RAY_GRID = 129  # rays are smooth, so they are solved on a grid and interpolated
OUTSIDE = -9  # a position in no photo
RANGES = ((-PAPER_SHIFT, PAPER_SHIFT), (-PAPER_SHIFT, PAPER_SHIFT), PAPER_SCALE, PAPER_SHAPE)


class PaperDraws(NamedTuple):
    photo: texels.Placement
    lens: TrueLens
    parameters: Tensor  # (B, 4)


class PaperProtocol(Pooled[PaperDraws]):
    shows_outline = True

    def find_sources(self) -> list[Shelf]:
        config = self.config
        if (config.panoramas or config.snapshots) and not config.root:
            raise FisheyeError("the paper protocol needs photos (data.root); panoramas and snapshots serve data=lenses")
        photos = find_photos(Path(config.root), self.split) if config.root else drawn_scenes(self.split, False)
        return [Shelf(photos, self._pack, config.size**2)]

    def _pack(self, photo: Source) -> Packed:
        image, labels = photo.load()
        labels = None if labels is None else centre_square(labels)
        return Packed(texels.pack(centre_square(image), labels, self.config.size, self.config.size))

    def choose_sources(self, numbers: np.ndarray) -> np.ndarray:
        return epoch_positions(numbers, len(self), self.split, self.seed)[None]

    def draw(self, numbers: np.ndarray, sources: np.ndarray) -> PaperDraws:
        size, shares = self.config.size, self._shares(numbers).unbind(1)
        du, dv, scale, shape = (low + (high - low) * share for (low, high), share in zip(RANGES, shares, strict=True))
        k1, middle = scale * PAPER_FOCAL * size, (size - 1) / 2
        parameters = torch.stack([k1, k1 * shape, middle + du * size, middle + dv * size], 1)
        lens = TrueLens(*(field.float() for field in TrueLens.from_parameters(parameters)))
        return PaperDraws(self.pool.held(sources[0]).place, lens, parameters.float())

    def _shares(self, numbers: np.ndarray) -> Tensor:
        """Return where in each of RANGES a sample's lens lies, as float64 (B, 4)."""
        if self.split == "training":
            return self.dice(numbers).uniform(count=len(RANGES)).flatten(1).double()
        # Published scores are on these very lenses, so they stay with NumPy's generator.
        shares = [np.random.default_rng([self.seed, 0, number]).random(len(RANGES)) for number in numbers.tolist()]
        return uploaded(torch.from_numpy(np.stack(shares)), self.device)

    def paint(self, buffer: Tensor, draws: PaperDraws) -> Batch:
        size, ones = self.config.size, torch.ones_like(draws.lens.fx)
        focal, middle = PAPER_FOCAL * size, (size - 1) / 2
        x, y, z = _rays(draws.lens, size).split(1, 1)
        column, row = (torch.where(z > 1e-3, (focal * along + middle * z) / z, OUTSIDE) for along in (x, y))
        fisheye, labels = texels.sample(buffer, draws.photo, column, row, wrap=False)
        photo = buffer[draws.photo.start + torch.arange(size**2, device=buffer.device).view(size, size)]
        frame = torch.stack([ones, ones], 1) * size
        return Batch(
            fisheye=fisheye,
            labels=classes_only(labels)[:, 0].long(),
            target=texels.colour_of(photo) / 255,
            target_labels=classes_only(texels.label_of(photo))[:, 0].long(),
            lens=draws.lens,
            frame=frame,
            parameters=draws.parameters,
            view_focal=ones * focal,
            ray_weight=ones,
            picture=frame,
            cues=Cues.unknown(ones),
        )


def _rays(lens: TrueLens, size: int) -> Tensor:
    """Return every pixel's ray (B, 3, S, S)."""
    nodes = min(RAY_GRID, size)
    coarse, _ = lens.batched(size).unproject(pixel_grid(nodes, nodes, lens.fx)[None] * ((size - 1) / (nodes - 1)))
    return functional.interpolate(coarse.permute(0, 3, 1, 2).contiguous(), size, mode="bilinear", align_corners=True)
