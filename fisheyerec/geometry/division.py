"""The one-coefficient division model, which the paper's baselines estimate."""

from dataclasses import dataclass
from typing import ClassVar, Self

from fisheyerec.geometry.arrays import Array, Number, namespace
from fisheyerec.geometry.lenses import Lens

FIT_ANGLES = (0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Division(Lens):
    """tan(theta) = radius / (1 + k radius^2), with k <= 0. Changing fx and fy with k / fx^2 fixed only zooms."""

    model: ClassVar[str] = "division"

    @classmethod
    def centred(cls, width: int, height: int, coefficient: float) -> Self:
        """Return the lens whose `coefficient` is for radii in units of the longer side."""
        side = float(max(width, height))
        return cls(width, height, side, side, (width - 1) / 2, (height - 1) / 2, (coefficient,))

    def radius_at(self, theta: Array) -> Array:
        xp = namespace(theta)
        sin, cos = xp.sin(theta), xp.cos(theta)
        return 2 * sin / xp.clip(cos + xp.sqrt(cos * cos - 4 * self.k[0] * sin * sin), 1e-9, None)

    def theta_at(self, radius: Array) -> Array:
        return namespace(radius).atan2(radius, 1 + self.k[0] * radius * radius)

    def fold_theta(self) -> Number:
        return 3.0


def fit_division(k1: Array, k2: Array) -> Array:
    """Return the lambda (B,) that, with a free zoom, best straightens the lenses r = k1 theta + k2 theta^3."""
    xp = namespace(k1)
    radius = xp.stack([k1 * theta + k2 * theta**3 for theta in FIT_ANGLES])
    ratio = radius / xp.tan(xp.stack([0 * k1 + theta for theta in FIT_ANGLES]))  # = zoom (1 + lambda r^2)
    square = radius**2 - (radius**2).mean(0)
    slope = (square * ratio).sum(0) / (square**2).sum(0)
    return slope / (ratio.mean(0) - slope * (radius**2).mean(0))
