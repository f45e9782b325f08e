"""The one-coefficient division model, which the paper's baselines estimate, and COLMAP has."""

from typing import Self

from fisheyerec.geometry.arrays import Array, Number, maths, namespace
from fisheyerec.geometry.symmetric import SymmetricLens

WIDEST = 3.0
FIT_ANGLES = (0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 1.0)


class Division(SymmetricLens):
    """tan(theta) = radius / (1 + k radius^2). Changing fx and fy with k / fx^2 fixed only zooms."""

    model, names, counts, typical = "division", ("k",), (1,), (-0.2,)

    @classmethod
    def centred(cls, width: int, height: int, coefficient: float) -> Self:
        """Return the lens whose `coefficient` is for radii in units of the longer side."""
        side = float(max(width, height))
        return cls(width, height, side, side, (width - 1) / 2, (height - 1) / 2, (coefficient,))

    def radius_at(self, theta: Array) -> Array:
        xp = namespace(theta)
        sin, cos = xp.sin(theta), xp.cos(theta)
        return 2 * sin / xp.clip(cos + xp.sqrt(xp.clip(cos * cos - 4 * self.k[0] * sin * sin, 1e-24, None)), 1e-9, None)

    def theta_at(self, radius: Array) -> Array:
        return namespace(radius).atan2(radius, 1 + self.k[0] * radius * radius)

    def fold_theta(self) -> Number:
        """A barrel lens sees nearly all around; a pincushion folds where the root above is zero."""
        (k,) = self.k
        return WIDEST * (k < 0) + maths(k).atan(1 / (2 * (abs(k) + 1e-8) ** 0.5)) * (k >= 0)


def fit_division(k1: Array, k2: Array) -> Array:
    """Return the lambda (B,) that, with a free zoom, best straightens the lenses r = k1 theta + k2 theta^3."""
    xp = namespace(k1)
    radius = xp.stack([k1 * theta + k2 * theta**3 for theta in FIT_ANGLES])
    ratio = radius / xp.tan(xp.stack([0 * k1 + theta for theta in FIT_ANGLES]))  # = zoom (1 + lambda r^2)
    square = radius**2 - (radius**2).mean(0)
    slope = (square * ratio).sum(0) / (square**2).sum(0)
    return slope / (ratio.mean(0) - slope * (radius**2).mean(0))
