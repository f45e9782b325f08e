"""The polynomial of Valeo's WoodScape data set."""

from fisheyerec.geometry.arrays import Array, power_series
from fisheyerec.geometry.symmetric import SymmetricLens


class WoodScape(SymmetricLens):
    """radius = theta + k2 theta^2 + k3 theta^3 + k4 theta^4. WoodScape's own are fx times these, and its k1 is fx."""

    model, names, counts = "woodscape", ("k2", "k3", "k4"), (3,)

    def radius_at(self, theta: Array) -> Array:
        return theta * power_series(self.k, theta)
