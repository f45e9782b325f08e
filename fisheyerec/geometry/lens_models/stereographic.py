"""The projection that keeps shapes."""

import math

from fisheyerec.geometry.arrays import Array, Number, namespace
from fisheyerec.geometry.symmetric import SymmetricLens, tangent


class Stereographic(SymmetricLens):
    """radius = 2 tan(theta / 2)."""

    model = "stereographic"

    def radius_at(self, theta: Array) -> Array:
        return 2 * tangent(theta / 2)

    def theta_at(self, radius: Array) -> Array:
        return 2 * namespace(radius).atan(radius / 2)

    def fold_theta(self) -> Number:
        return math.radians(179.9)
