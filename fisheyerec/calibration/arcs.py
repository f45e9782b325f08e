"""The arcs that calibration works on: a picture's edges, less those that cannot be lines of the scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import find_arcs
from fisheyerec.calibration.guess import Guess

BLURS = (1.0, 1.7)  # fine edges are precise; coarse ones stay whole in noise and texture
PROFILE = np.array([-6, -2, 2, 6])  # pixels across an edge
LEAST_STEP = 2.5  # grey levels; the bands of a quantised gradient are lower
SCENE_MARGIN = 0.006  # in diagonals


@dataclass(frozen=True)
class Arcs:
    curves: Curves
    hints: np.ndarray  # (C,): the network's log odds that each is straight in the world, or zero

    def __len__(self) -> int:
        return len(self.curves)

    @classmethod
    def joined(cls, parts: list["Arcs"]) -> "Arcs":
        return cls(Curves.joined([part.curves for part in parts]), np.concatenate([part.hints for part in parts]))

    def select(self, keep: np.ndarray) -> "Arcs":
        return Arcs(self.curves.select(keep), self.hints[keep])

    def longest(self, count: int) -> "Arcs":
        return self.select(self.curves.among_longest(count))

    def grouped(self, group: np.ndarray) -> "Arcs":
        """Join arcs with equal `group` (C,), which counts from 0."""
        curves = self.curves.grouped(group)
        return Arcs(curves, np.bincount(group, self.hints * self.curves.counts) / curves.counts)

    def shifted(self, offset: tuple[float, float]) -> "Arcs":
        return Arcs(Curves(self.curves.points + offset, self.curves.counts), self.hints)


def scene_arcs(grey: np.ndarray, mask: np.ndarray | None, guess: Guess | None) -> list[Arcs]:
    """Return the arcs of a uint8 picture (H, W) at each of BLURS, within `mask` and the network's map of the scene."""
    height, width = grey.shape
    hint_map = np.zeros(grey.shape, np.float32)
    if guess and guess.scene is not None and guess.straight is not None:
        hint_map = guess.letterbox.crop(guess.straight, width, height)
        scene = (guess.letterbox.crop(guess.scene, width, height) > 0).astype(np.uint8) * 255
        kernel = np.ones((2 * round(SCENE_MARGIN * np.hypot(width, height)) + 1,) * 2, np.uint8)
        mask = cv2.erode(scene, kernel) & (255 if mask is None else mask)
    found = []
    for blur in BLURS:
        curves = find_arcs(grey, mask, blur)
        if len(curves):
            curves = curves.select(step_heights(grey, curves) > LEAST_STEP)
        if len(curves):
            found.append(Arcs(curves, curves.mean(sample(hint_map, curves.points))))
    return found


def step_heights(grey: np.ndarray, curves: Curves) -> np.ndarray:
    """Return the grey levels (C,) by which each curve stands out from the gradient that it lies in."""
    index, first = np.arange(len(curves.points)), curves.spread(curves.starts)
    last = first + curves.spread(curves.counts) - 1
    along = curves.points[np.minimum(index + 1, last)] - curves.points[np.maximum(index - 1, first)]
    across = along[:, ::-1] * [1, -1] / (np.linalg.norm(along, axis=1, keepdims=True) + 1e-9)
    profile = curves.mean(sample(grey.astype(np.float32), curves.points + PROFILE[:, None, None] * across))
    on_line = curves.mean(sample(grey.astype(np.float32), curves.points))
    before, step, after = np.diff(profile, axis=0)
    gradient = np.minimum(before * np.sign(step), after * np.sign(step)).clip(0)
    ridge = np.abs(on_line - (profile[1] + profile[2]) / 2)  # a thin line has one level on both sides
    return np.maximum(np.abs(step) - gradient, 2 * ridge)


def sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate (H, W) at points (..., 2)."""
    count, row = points[..., 0].size, 1024  # OpenCV limits the side of a map
    positions = np.resize(points.astype(np.float32), (-(-count // row), row, 2))
    sampled = cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return sampled.ravel()[:count].reshape(points.shape[:-1])
