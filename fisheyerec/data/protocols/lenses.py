"""`data=lenses`: what real cameras make of panoramas and photos."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from fisheyerec.data import texels
from fisheyerec.data.batch import Batch, uploaded
from fisheyerec.data.config import DataConfig
from fisheyerec.data.painter import sensor
from fisheyerec.data.painter.camera import WIDEST_VIEW
from fisheyerec.data.painter.painting import Draws, draw, paint
from fisheyerec.data.painter.scenery import Subject
from fisheyerec.data.panorama_lines import find_axes, find_lines
from fisheyerec.data.pool import Packed, Shelf
from fisheyerec.data.procedural import drawn_scenes
from fisheyerec.data.protocols.pooled import Pooled
from fisheyerec.data.rota import Rota
from fisheyerec.data.sources import Source, find_panoramas, find_photos
from fisheyerec.geometry.lenses import Lens

# Sources are kept no larger than this, in canvas sides: a panorama's height, and a photo's longer side.
PANORAMA_HEIGHT, PHOTO_SIDE, TALLEST_PANORAMA = 3.2, 1.6, 2048
# Training chooses among so many sources at a time, and swaps one of them after so many samples.
PANORAMA_ROTA, PHOTO_ROTA = (192, 256), (1024, 16)
LARGEST_SITE, SITE_EXPONENT = 40, -0.35  # a large site repeats itself, so each of its panoramas counts for less


class LensesProtocol(Pooled[Draws]):
    has_cues = True
    square_frames = False
    revision = 1

    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        super().__init__(config, split, seed, device, compiled)
        self.noise = sensor.noise_table(config.size).to(device)

    @classmethod
    def folders(cls, config: DataConfig) -> dict[str, str | None]:
        snapshots = {"snapshots": config.snapshots} if config.snapshots else {}
        return {"root": config.root, "panoramas": config.panoramas} | snapshots

    @classmethod
    def own_settings(cls, config: DataConfig) -> dict[str, object]:
        return {"photo_share": config.photo_share}

    @classmethod
    def view_focal(cls, lens: Lens, view_size: int) -> float:
        """The view reaches the nearest edge of the picture."""
        nearest = np.arccos(lens.edge_rays()[:, 2]).min()
        return float(view_size / 2 / np.tan(min(nearest, WIDEST_VIEW)))

    def find_sources(self) -> list[Shelf]:
        config, split = self.config, self.split
        self.panoramas: Sequence[Source] = find_panoramas(Path(config.panoramas), split) if config.panoramas else []
        self.photos: Sequence[Source] = find_photos(Path(config.root), split) if config.root else []
        self.snapshots: Sequence[Source] = find_photos(Path(config.snapshots), split) if config.snapshots else []
        if not (self.panoramas or self.photos or self.snapshots):
            self.panoramas, self.photos = drawn_scenes(split, True), drawn_scenes(split, False)
        self.panorama_height = min(2 * round(PANORAMA_HEIGHT * config.size / 2), TALLEST_PANORAMA)
        self.photo_side = round(PHOTO_SIDE * config.size)
        with_edges = 2 * self.panorama_height**2 * 5 // 4
        return [
            Shelf(self.panoramas, self._pack_panorama, with_edges, share=3),
            Shelf([*self.photos, *self.snapshots], self._pack_photo, self.photo_side**2),
        ]

    def _pack_panorama(self, panorama: Source) -> Packed:
        image, labels = panorama.load()
        height = max(min(self.panorama_height, len(image) // 2 * 2), 2)
        packed = texels.pack(image, labels, 2 * height, height)
        lines = find_lines(cv2.cvtColor(packed[..., None].view(np.uint8), cv2.COLOR_RGBA2GRAY))
        return Packed(packed, lines.edges.astype(np.int32), *find_axes(lines))

    def _pack_photo(self, photo: Source) -> Packed:
        image, labels = photo.load()
        scale = min(self.photo_side / max(image.shape[:2]), 1)
        width, height = (max(round(side * scale), 4) for side in image.shape[1::-1])
        return Packed(texels.pack(image, labels, width, height))

    @cached_property
    def rotas(self) -> tuple[Rota, Rota, Rota]:
        """Of the panoramas, the photos and the snapshots."""
        sites = [Path(panorama.name).parent for panorama in self.panoramas]
        crowd = Counter(sites)
        weights = np.array([min(crowd[site], LARGEST_SITE) ** SITE_EXPONENT for site in sites])
        seed = self.seed if self.split == "training" else None
        photos, snapshots = (Rota(np.ones(len(kind)), *PHOTO_ROTA, seed) for kind in (self.photos, self.snapshots))
        return Rota(weights, *PANORAMA_ROTA, seed), photos, snapshots

    def choose_sources(self, numbers: np.ndarray) -> np.ndarray:
        """Each sample has the source that it shows, and another for a wedge of the view or for reflections."""
        kind, origin, first, second = self.dice(numbers, on_host=True).uniform(count=4).flatten(1).numpy().T
        panoramas, photos, snapshots = self.rotas
        photo_share = (self.config.photo_share if self.panoramas else 1) if self.photos or self.snapshots else 0
        snapshot_share = (0.5 if self.photos else 1) if self.snapshots else 0
        photo = np.where(
            origin < snapshot_share, len(self.photos) + snapshots.choose(numbers, first), photos.choose(numbers, first)
        )
        shown = np.where(kind < photo_share, len(self.panoramas) + photo, panoramas.choose(numbers, first))
        return np.stack([shown, panoramas.choose(numbers, second) if self.panoramas else shown])

    def draw(self, numbers: np.ndarray, sources: np.ndarray) -> Draws:
        shown, other = sources
        photo, snapshot = (
            uploaded(torch.from_numpy(shown >= first).view(-1, 1, 1, 1), self.device)
            for first in (len(self.panoramas), len(self.panoramas) + len(self.photos))
        )
        subject = Subject(self.pool.held(shown), self.pool.held(other), photo, snapshot)
        return draw(self.dice(numbers), subject, self.config.size, self.config.view_size)

    def paint(self, buffer: Tensor, draws: Draws) -> Batch:
        return paint(buffer, draws, self.noise, self.config.size, self.config.view_size)
