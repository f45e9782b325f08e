"""Lenses that are the same all around their axis."""

import math
from dataclasses import dataclass
from typing import ClassVar

from fisheyerec.geometry.arrays import Array, Number, length, namespace, off_axis
from fisheyerec.geometry.inversion import fold_of, invert
from fisheyerec.geometry.lenses import Lens

WIDEST_PERSPECTIVE = math.radians(89.99)


@dataclass(frozen=True)
class SymmetricLens(Lens):
    """A model need only say how far from the centre a ray lands."""

    widest: ClassVar[float] = math.pi  # the angle up to which `radius_at` means anything

    def radius_at(self, theta: Array) -> Array:
        """Return the distance from the centre, in focal lengths, of rays `theta` radians off the axis."""
        raise NotImplementedError

    def theta_at(self, radius: Array) -> Array:
        """Invert `radius_at`. A radius that no ray reaches gives the fold angle."""
        return invert(self, type(self).radius_at, self.widest, radius)

    def fold_theta(self) -> Number:
        return fold_of(self, type(self).radius_at, self.widest)

    def project(self, rays: Array) -> tuple[Array, Array]:
        x, y, lateral, theta = off_axis(rays)
        return self.to_pixels(x, y, self.radius_at(theta) / lateral), theta <= self.max_theta()

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        xp, (x, y) = namespace(pixels), self.to_plane(pixels)
        radius = length(x, y)
        theta = self.theta_at(radius)
        scale = xp.sin(theta) / radius
        limit = self.max_theta()
        limit = xp.full((), limit, dtype=radius.dtype, device=radius.device) if isinstance(limit, float) else limit
        return xp.stack([scale * x, scale * y, xp.cos(theta)], -1), radius <= self.radius_at(limit)


def tangent(theta: Array) -> Array:
    """Return a pinhole's radius, which stays finite at 90 degrees and beyond."""
    xp = namespace(theta)
    return xp.tan(xp.clip(theta, None, WIDEST_PERSPECTIVE))


def divided(top: Array, bottom: Array) -> Array:
    """Divide, and stay finite at a model's pole."""
    xp = namespace(bottom)
    return top / xp.where(xp.abs(bottom) < 1e-9, 1e-9, bottom)
