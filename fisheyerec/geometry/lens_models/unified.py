"""Models that put a ray on a sphere, and look at that from behind its middle.

They are written as in Usenko, Demmel and Cremers, "The Double Sphere Camera Model" (2018), and Mei and Rives (2007).
"""

from fisheyerec.geometry.arrays import Array, Number, even_series, length, namespace
from fisheyerec.geometry.decentred import DecentredLens, tangential
from fisheyerec.geometry.symmetric import SymmetricLens, divided


class Unified(SymmetricLens):
    model, names, counts, typical = "ucm", ("alpha",), (1,), (0.5,)

    def radius_at(self, theta: Array) -> Array:
        (alpha,), (sin, cos) = self.k, _sin_cos(theta)
        return divided(sin, alpha + (1 - alpha) * cos)


class ExtendedUnified(SymmetricLens):
    """An ellipsoid takes the sphere's place."""

    model, names, counts, typical = "eucm", ("alpha", "beta"), (2,), (0.5, 1.0)

    def radius_at(self, theta: Array) -> Array:
        (alpha, beta), (sin, cos) = self.k, _sin_cos(theta)
        return divided(sin, alpha * (abs(beta) * sin * sin + cos * cos + 1e-24) ** 0.5 + (1 - alpha) * cos)


class DoubleSphere(SymmetricLens):
    """The ray goes on to a second sphere, `xi` behind the first."""

    model, names, counts, typical = "double_sphere", ("xi", "alpha"), (2,), (-0.2, 0.6)

    def radius_at(self, theta: Array) -> Array:
        (xi, alpha), (sin, cos) = self.k, _sin_cos(theta)
        return divided(sin, alpha * length(sin, xi + cos) + (1 - alpha) * (xi + cos))


class Mei(DecentredLens):
    """One sphere, seen from `xi` behind its middle, and then radial and tangential distortion."""

    model, names, counts, typical = "mei", ("xi", "k1", "k2", "p1", "p2"), (5,), (1.0,)
    vectors = (("p2", "p1"),)

    def ideal_radius(self, theta: Array) -> Array:
        sin, cos = _sin_cos(theta)
        return divided(sin, cos + self.k[0])

    def gain(self, radius: Array) -> Number:
        _, k1, k2, _, _ = self.padded
        return even_series((k1, k2), radius)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        *_, p1, p2 = self.padded
        gain, (aside_x, aside_y) = self.gain(length(x, y)), tangential(x, y, p1, p2)
        return gain * x + aside_x, gain * y + aside_y


def _sin_cos(theta: Array) -> tuple[Array, Array]:
    return namespace(theta).sin(theta), namespace(theta).cos(theta)
