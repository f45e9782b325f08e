"""Barrel and pincushion distortion, in the picture's own units."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, even_series
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.symmetric import WIDEST_PERSPECTIVE, SymmetricLens, divided, tangent


class Radial(SymmetricLens):
    """Barrel (K1 > 0) or pincushion (K1 < 0): a pinhole's pixel p lands at c + (p - c) / (1 + K1 r^2 + ...).

    r = |p - c| / R, where R is half the diagonal. The focal length does not change the warp; it says which
    rays the pixels are, and is R where nobody measured it.
    """

    model, ordinary, widest = "radial", True, WIDEST_PERSPECTIVE
    names, counts = tuple(f"K{number}" for number in range(1, 33)), (2, 3)

    @classmethod
    def centred(cls, width: int, height: int, k: tuple[Number, ...]) -> Self:
        half = math.hypot(width, height) / 2
        return cls(width, height, half, half, (width - 1) / 2, (height - 1) / 2, tuple(k), focal_assumed=True)

    @classmethod
    def fit(cls, lens: Lens, count: int) -> Self:
        theta, radius = lens.profile()
        ideal = np.tan(np.minimum(theta, 1.55))
        powers = (ideal * 2 * lens.focal / lens.diagonal)[:, None] ** (2 * np.arange(count) + 2)
        weight = radius**2 / ideal  # turns an error in the divisor into pixels
        k = np.linalg.lstsq(powers * weight[:, None], (ideal / radius - 1) * weight, rcond=None)[0]
        return cls.like(lens, tuple(k.tolist()))

    def radius_at(self, theta: Array) -> Array:
        ideal = tangent(theta)
        return divided(ideal, even_series(self.k, ideal * (2 * self.fx / self.diagonal)))

    def stretched(self, width: int, height: int) -> Self:
        return self._with_my_rays(super().stretched(width, height))

    def turned(self, turn: np.ndarray) -> Self:
        return self._with_my_rays(super().turned(turn))

    def _with_my_rays(self, lens: Self) -> Self:
        """r is measured in fx over the diagonal, so the coefficients must follow a change of that."""
        ratio = (self.fx / self.diagonal) / (lens.fx / lens.diagonal)
        return replace(lens, k=tuple(k * ratio ** (2 * index + 2) for index, k in enumerate(self.k)))
