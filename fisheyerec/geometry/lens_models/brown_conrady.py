"""OpenCV's standard model, which ROS calls plumb_bob or rational_polynomial, and Kalibr radtan."""

from dataclasses import replace
from typing import Self

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, even_series, length, maths
from fisheyerec.geometry.decentred import DecentredLens, tangential
from fisheyerec.geometry.symmetric import WIDEST_PERSPECTIVE, divided, tangent

RATIONAL, PRISM, TILT = 5, 8, 12  # where those coefficients start


class BrownConrady(DecentredLens):
    """A pinhole's plane, with radial and tangential distortion; then a divisor, a thin prism and a tilted sensor."""

    model, ordinary, widest = "brown_conrady", True, WIDEST_PERSPECTIVE
    names = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "tau_x", "tau_y")
    counts, vectors = (4, 5, 8, 12, 14), (("p2", "p1"), ("s1", "s3"), ("s2", "s4"))

    def ideal_radius(self, theta: Array) -> Array:
        return tangent(theta)

    def gain(self, radius: Array) -> Number:
        k1, k2, _, _, k3, k4, k5, k6 = self.padded[:PRISM]
        gain = even_series((k1, k2, k3), radius)
        return divided(gain, even_series((k4, k5, k6), radius)) if len(self.k) > RATIONAL else gain

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        _, _, p1, p2, *_, s1, s2, s3, s4, tau_x, tau_y = self.padded
        radius, (aside_x, aside_y) = length(x, y), tangential(x, y, p1, p2)
        gain = self.gain(radius)
        x, y = gain * x + aside_x, gain * y + aside_y
        if len(self.k) > PRISM:
            square = radius * radius
            x, y = x + square * (s1 + s2 * square), y + square * (s3 + s4 * square)
        return _tilted(x, y, tau_x, tau_y) if len(self.k) > TILT else (x, y)

    def turned(self, turn: np.ndarray) -> Self:
        """A quarter turn of a tilted sensor is exact but for a slight shear, which bends no line."""
        lens, (tau_x, tau_y) = super().turned(turn), self.padded[TILT:]
        towards_x, towards_y = (turn @ [tau_y, -tau_x]).tolist()
        return replace(lens, k=(*lens.k[:TILT], -towards_y, towards_x)) if len(lens.k) > TILT else lens


def _tilted(x: Array, y: Array, tau_x: Number, tau_y: Number) -> tuple[Array, Array]:
    (sin_x, cos_x), (sin_y, cos_y) = ((maths(tau).sin(tau), maths(tau).cos(tau)) for tau in (tau_x, tau_y))
    depth = sin_y * x - cos_y * sin_x * y + cos_y * cos_x
    return divided(cos_x * x, depth), divided(cos_y * y - sin_x * sin_y * x, depth)
