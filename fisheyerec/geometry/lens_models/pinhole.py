"""A lens with no distortion."""

import math
from typing import Self

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, namespace
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.symmetric import WIDEST_PERSPECTIVE, SymmetricLens, tangent


class Pinhole(SymmetricLens):
    """radius = tan(theta)."""

    model, ordinary = "pinhole", True

    @classmethod
    def centred(cls, width: int, height: int, focal: Number) -> Self:
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def fit(cls, lens: Lens, count: int) -> Self:
        return cls.like(lens, ())

    def radius_at(self, theta: Array) -> Array:
        return tangent(theta)

    def theta_at(self, radius: Array) -> Array:
        return namespace(radius).atan(radius)

    def sight_lines(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.to_plane(pixels)
        planes = np.array([x, y, np.ones_like(x)])  # NumPy reads x, y and z fastest where each lies in one piece
        rays = planes.transpose(*range(1, planes.ndim), 0)
        return rays, x * x + y * y <= math.tan(self.max_theta()) ** 2

    def fold_theta(self) -> Number:
        return WIDEST_PERSPECTIVE
