"""Fisheyes with tangential and thin-prism terms, as COLMAP has them."""

from fisheyerec.geometry.arrays import Array, Number, even_series, length
from fisheyerec.geometry.decentred import DecentredLens, tangential


class ThinPrismFisheye(DecentredLens):
    """The further terms act on the equidistant plane, beside the radial ones."""

    model, names, counts = "thin_prism_fisheye", ("k1", "k2", "p1", "p2", "k3", "k4", "sx1", "sy1"), (8,)
    vectors = (("p2", "p1"), ("sx1", "sy1"))

    def ideal_radius(self, theta: Array) -> Array:
        return theta

    def gain(self, radius: Array) -> Number:
        k1, k2, _, _, k3, k4, _, _ = self.padded
        return even_series((k1, k2, k3, k4), radius)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        _, _, p1, p2, _, _, sx1, sy1 = self.padded
        radius, (aside_x, aside_y) = length(x, y), tangential(x, y, p1, p2)
        gain, square = self.gain(radius), radius * radius
        return gain * x + aside_x + sx1 * square, gain * y + aside_y + sy1 * square


class Fisheye624(DecentredLens):
    """Six radial terms, and after them two tangential and four of a prism. Project Aria's cameras use it."""

    model, counts = "fisheye624", (12,)
    names = ("k0", "k1", "k2", "k3", "k4", "k5", "p0", "p1", "s0", "s1", "s2", "s3")
    vectors = (("p0", "p1"), ("s0", "s2"), ("s1", "s3"))

    def ideal_radius(self, theta: Array) -> Array:
        return theta * even_series(self.k[:6], theta)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        *_, p0, p1, s0, s1, s2, s3 = self.padded
        square, (aside_x, aside_y) = x * x + y * y, tangential(x, y, p1, p0)
        return x + aside_x + square * (s0 + s1 * square), y + aside_y + square * (s2 + s3 * square)
