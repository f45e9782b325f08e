"""The host's half of synthesis: for each sample number, a source picture and every random choice.

A sample depends only on the seed, the split and its number, never on the batch or the worker it falls in.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fisheyerec.data import random_lenses
from fisheyerec.data.appearance import draw_appearance
from fisheyerec.data.config import DataConfig
from fisheyerec.data.procedural import drawn_scenes
from fisheyerec.data.sources import Source, centre_square, epoch_position, find_panoramas, find_photos
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import Fisheye
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import rotation_matrix

PHOTO_WIDEST_DEG = 150
PHOTO_RAY_WEIGHT = 0.1  # a photo's own focal length is unknown, so it teaches straightness and little else
VIEW_HALF_ANGLE = math.radians(55)


class Recipes:
    def __init__(self, config: DataConfig, split: str, seed: int) -> None:
        if config.protocol not in ("paper", "lenses"):
            raise FisheyeError(f"unknown protocol {config.protocol!r}; use paper, lenses or pairs")
        if config.protocol == "paper" and config.panoramas and not config.root:
            raise FisheyeError("the paper protocol needs photos (data.root); panoramas serve data=lenses")
        self.config, self.split, self.seed = config, split, seed
        self.photos: Sequence[Source] = find_photos(Path(config.root), split) if config.root else []
        self.panoramas: Sequence[Source] = find_panoramas(Path(config.panoramas), split) if config.panoramas else []
        if not self.photos and not self.panoramas:
            self.photos, self.panoramas = drawn_scenes(split, False), drawn_scenes(split, True)
        self.cache: dict[tuple[Source, int], np.ndarray] = {}
        self.cached_bytes = 0

    def __len__(self) -> int:
        """The number of source pictures. Any sample number is valid."""
        return len(self.photos) + (len(self.panoramas) if self.config.protocol == "lenses" else 0)

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, self.split == "training", index])
        return self._paper(rng, index) if self.config.protocol == "paper" else self._lenses(rng)

    def _paper(self, rng: np.random.Generator, index: int) -> dict[str, Any]:
        size = self.config.size
        position = epoch_position(index, len(self.photos), self.split, self.seed)
        source, focal, centre = self.photos[position], random_lenses.PAPER_FOCAL * size, (size - 1) / 2
        lens = random_lenses.draw_paper_lens(rng, size)
        return _lens_fields(lens, size, 1.0, 1.0) | {
            "name": source.name,
            "texels": self._texels(source, size, square=True),
            "to_source": [[focal, 0, centre], [0, focal, centre], [0, 0, 1]],
            "view_focal": focal,
        }

    def _lenses(self, rng: np.random.Generator) -> dict[str, Any]:
        size = self.config.size
        panorama = bool(self.panoramas) and (not self.photos or rng.random() >= self.config.photo_share)
        framings = random_lenses.FRAMINGS if panorama else {"ordinary": 0.35, "full": 0.65}
        framing = random_lenses.pick(rng, framings)
        while True:
            lens = random_lenses.draw_camera_lens(rng, size, framing, 220 if panorama else PHOTO_WIDEST_DEG)
            rays, valid = _outline_rays(lens)
            angles = np.minimum(np.arccos(rays[:, 2]), lens.max_theta())
            if lens.max_theta_deg or (valid.all() and (panorama or angles.max() < 1.4)):
                break
        sources = self.panoramas if panorama else self.photos
        source = sources[int(rng.integers(len(sources)))]
        if panorama:
            # About one texel per pixel at the centre, jittered so that sharpness does not give the lens away.
            texels = self._texels(source, 2 ** round(math.log2(math.pi * lens.fx * rng.uniform(1.1, 1.7))))
            to_source = _draw_orientation(rng)
        else:
            texels = self._texels(source, round(1.3 * size))
            to_source = _draw_crop(rng, rays, texels.shape[1], texels.shape[0])
        return (
            _lens_fields(lens, size, angles.max(), 1.0 if panorama else PHOTO_RAY_WEIGHT)
            | draw_appearance(rng, lens, angles.max(), panorama)
            | {
                "name": source.name,
                "texels": texels,
                "to_source": to_source,
                "panorama": panorama,
                "rim_radius": lens.radius_at(angles.max()),
                "view_focal": inscribed_focal(lens, self.config.view_size),
            }
        )

    def _texels(self, source: Source, side: int, square: bool = False) -> np.ndarray:
        """Return the source with `side` as its short side, as int32 (H, W) whose bytes are R, G, B and label."""
        if (source, side) in self.cache:
            return self.cache[source, side]
        image, labels = source.load()
        labels = np.zeros(image.shape[:2], np.uint8) if labels is None else labels
        short = min(labels.shape)
        if square:
            image, labels = centre_square(image), centre_square(labels)
        scale = side / short if square else min(side / short, 1)
        shape = round(labels.shape[1] * scale), round(labels.shape[0] * scale)
        image = cv2.resize(image, shape, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        packed = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
        packed[..., 3] = cv2.resize(labels, shape, interpolation=cv2.INTER_NEAREST_EXACT)
        texels = packed.view(np.int32)[..., 0]
        if self.cached_bytes + texels.nbytes <= self.config.cache_gb * 2**30:
            self.cache[source, side] = texels
            self.cached_bytes += texels.nbytes
        return texels


def _lens_fields(lens: Fisheye, size: int, theta_limit: float, ray_weight: float) -> dict[str, Any]:
    """Describe a lens whose frame is centred in a square canvas."""
    lens = replace(lens, cx=lens.cx + (size - lens.width) / 2, cy=lens.cy + (size - lens.height) / 2)
    return {
        "lens": [lens.fx, lens.fy, lens.cx, lens.cy, *lens.k, lens.max_theta_deg or 180],
        "frame": [lens.width, lens.height],
        "parameters": random_lenses.paper_parameters(lens, min(0.92 * theta_limit, 1.55)),
        "ray_weight": ray_weight,
    }


def inscribed_focal(lens: Lens, view_size: int) -> float:
    """Return the focal length of the `lenses` protocol's view, which reaches the nearest edge of the picture."""
    nearest = min(np.arccos(_outline_rays(lens)[0][:, 2]).min(), lens.max_theta())
    return view_size / 2 / math.tan(min(nearest, VIEW_HALF_ANGLE))


def _outline_rays(lens: Lens) -> tuple[np.ndarray, np.ndarray]:
    """Return the rays (8, 3) of the frame's corners and of the points where it comes nearest to the axis."""
    xs, ys = (-1, lens.cx, lens.width), (-1, lens.cy, lens.height)
    return lens.unproject(np.array([(x, y) for i, x in enumerate(xs) for j, y in enumerate(ys) if (i, j) != (1, 1)]))


def _draw_orientation(rng: np.random.Generator) -> np.ndarray:
    """Return a (3, 3) map from camera rays to panorama rays."""
    pitch = [rng.normal(0, 14), rng.uniform(-60, -10), rng.uniform(-90, 90)][rng.choice(3, p=[0.55, 0.3, 0.15])]
    roll = [0.0, float(90 * rng.integers(4)), rng.uniform(0, 360)][rng.choice(3, p=[0.7, 0.2, 0.1])] + rng.normal(0, 4)
    # Mirroring the world or making it taller gives a new scene whose lines are still straight and square.
    world = np.diag([rng.choice([-1, 1]), math.exp(rng.normal(0, 0.12)), 1])
    return world @ rotation_matrix(rng.uniform(0, 360), pitch, roll)


def _draw_crop(rng: np.random.Generator, outline: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return a homography (3, 3) from rays to a photo's pixels that keeps the `outline` rays inside the photo."""
    turn = np.diag([rng.choice([-1, 1]), 1, 1]) @ rotation_matrix(0, 0, rng.normal(0, 3))
    plane = (outline @ turn.T)[:, :2] / outline[:, 2:]
    low, high, room = plane.min(0), plane.max(0), np.array([width, height]) - 3
    focal = (room / (high - low)).min() * rng.uniform(0.8, 1)
    cx, cy = 1 - focal * low + rng.random(2) * (room - focal * (high - low))
    return np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]]) @ turn
