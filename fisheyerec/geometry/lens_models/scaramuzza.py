"""Scaramuzza's model, from OCamCalib."""

from fisheyerec.geometry.arrays import Array, Number, namespace, power_series
from fisheyerec.geometry.inversion import fold_of, invert
from fisheyerec.geometry.symmetric import SymmetricLens

LARGEST_RADIUS = 8.0  # in focal lengths


class Scaramuzza(SymmetricLens):
    """The ray at a radius r has the lateral part r and the forward part 1 + a1 r + a2 r^2 + ..."""

    model, names, counts = "scaramuzza", tuple(f"a{power}" for power in range(1, 17)), (4, 6)

    def _unfolded_theta(self, radius: Array) -> Array:
        return namespace(radius).atan2(radius, power_series(self.k, radius))

    def radius_at(self, theta: Array) -> Array:
        return invert(self, Scaramuzza._unfolded_theta, LARGEST_RADIUS, theta)

    def theta_at(self, radius: Array) -> Array:
        fold = fold_of(self, Scaramuzza._unfolded_theta, LARGEST_RADIUS)
        return self._unfolded_theta(namespace(radius).where(radius < fold, radius, 0 * radius + fold))

    def fold_theta(self) -> Number:
        theta = self._unfolded_theta(fold_of(self, Scaramuzza._unfolded_theta, LARGEST_RADIUS))
        return float(theta) if isinstance(theta, float) else theta
