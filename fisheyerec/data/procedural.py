"""Built-in scenes with labels: rooms and streets made of boxes, drawn by ray casting."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Equirectangular, Pinhole
from fisheyerec.geometry.rotations import rotation_matrix

WALL, BUILDING, SKY, FLOOR, CEILING, ROAD, WINDOW, CABINET, CAR = 1, 2, 3, 4, 6, 7, 9, 11, 21  # ADE20K's numbers
SCENES = {"training": 400, "validation": 40}


@dataclass(frozen=True)
class DrawnScene:
    seed: int
    panorama: bool

    @property
    def name(self) -> str:
        return f"drawn-{self.seed}"

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        if self.panorama:
            camera = Equirectangular(768, 384, 384 / np.pi, 384 / np.pi, 383.5, 191.5)
            return draw_scene(camera.unproject(pixel_grid(768, 384))[0], self.seed)
        rng = np.random.default_rng([self.seed, 1])
        rays = Pinhole.centred(320, 320, 200).unproject(pixel_grid(320, 320))[0]
        return draw_scene(rays @ rotation_matrix(rng.uniform(0, 360), rng.normal(0, 10), rng.normal(0, 3)).T, self.seed)


def drawn_scenes(split: str, panorama: bool) -> list[DrawnScene]:
    first = 0 if split == "training" else SCENES["training"]
    return [DrawnScene(first + i, panorama) for i in range(SCENES[split])]


def draw_scene(rays: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return what rays (H, W, 3) see from the origin: RGB (H, W, 3) and labels (H, W), both uint8."""
    rng = np.random.default_rng(seed)
    outdoors = rng.random() < 0.4
    reach = 3 if outdoors else 1
    low, high = -rng.uniform([2, 1, 2], [5, 2, 5]) * reach, rng.uniform([2, 1.2, 2], [5, 1.8, 5]) * [reach, 1, reach]
    rays = np.moveaxis(np.where(np.abs(rays) < 1e-9, 1e-9, rays), -1, 0).astype(np.float32)

    def crossings(corner: np.ndarray) -> np.ndarray:
        return corner.astype(np.float32)[:, None, None] / rays

    exits = np.maximum(crossings(low), crossings(high))
    depth, axis = exits.min(0), exits.argmin(0)
    top, side, bottom = (SKY, BUILDING, ROAD) if outdoors else (CEILING, WALL, FLOOR)
    labels = np.where(axis != 1, side, np.where(rays[1] > 0, bottom, top))
    for _ in range(4):
        angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(1.7, 2.6) * reach
        centre, half = np.array([np.cos(angle), 0, np.sin(angle)]) * distance, rng.uniform(0.3, 0.9, 3)
        centre[1] = high[1] - half[1]
        near, far = crossings(centre - half), crossings(centre + half)
        entries = np.minimum(near, far)
        entry = entries.max(0)
        hit = (entry > 0) & (entry < np.maximum(near, far).min(0)) & (entry < depth)
        depth, axis = np.where(hit, entry, depth), np.where(hit, entries.argmax(0), axis)
        labels[hit] = CAR if outdoors else CABINET
    x, y, z = rays * depth
    period = rng.uniform(0.7, 1.6, 2) * (1 + outdoors)
    u, v = np.where(axis == 0, z, x) / period[0] % 1, np.where(axis == 1, z, y) / period[1] % 1
    labels[(labels == side) & (np.abs(u - 0.5) < 0.28) & (np.abs(v - 0.5) < 0.3) & (y < 0.6)] = WINDOW
    seams = ((u < 0.06) | (v < 0.06)) & np.isin(labels, [FLOOR, CEILING, ROAD])
    colours = rng.uniform(70, 240, (CAR + 1, 1)) + rng.normal(0, 22, (CAR + 1, 3))
    colours[SKY], colours[WINDOW] = (150, 190, 240), colours[side] * 0.3 + (10, 25, 45)
    shade = np.array([0.75, 1.0, 0.9])[axis] * np.where(seams, 0.5, 1)
    return np.clip(colours[labels] * shade[..., None], 0, 255).astype(np.uint8), labels.astype(np.uint8)
