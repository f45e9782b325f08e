"""A lens with no distortion."""

from typing import Self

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

    def fold_theta(self) -> Number:
        return WIDEST_PERSPECTIVE
