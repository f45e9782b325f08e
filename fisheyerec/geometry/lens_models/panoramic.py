"""Cameras that see all around."""

import math

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, length, namespace
from fisheyerec.geometry.lenses import Lens


class Panoramic(Lens):
    """x is longitude about the y axis. A subclass says what height a latitude gets."""

    def height_at(self, latitude: Array) -> Array:
        raise NotImplementedError

    def latitude_at(self, height: Array) -> Array:
        raise NotImplementedError

    def fold_theta(self) -> Number:
        return math.pi

    @property
    def fov_deg(self) -> float:
        """The angle across the width."""
        return min(math.degrees(self.width / self.fx), 360)

    @property
    def sees_all(self) -> bool:
        return self.fov_deg > 359 and bool(self.latitude_at(np.array(self.height / 2 / self.fy)) > math.radians(89))

    def project(self, rays: Array) -> tuple[Array, Array]:
        xp = namespace(rays)
        u, v = self.project_components(rays[..., 0], rays[..., 1], rays[..., 2])
        return xp.stack([u, v], -1), xp.isfinite(v)

    def project_components(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        """`project` on separate planes, a layout that compilers vectorise."""
        xp = namespace(x)
        return self.cx + self.fx * xp.atan2(x, z), self.cy + self.fy * self.height_at(xp.atan2(y, length(x, z)))

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        xp = namespace(pixels)
        longitude = (pixels[..., 0] - self.cx) / self.fx
        latitude = self.latitude_at((pixels[..., 1] - self.cy) / self.fy)
        level = xp.cos(latitude)
        rays = xp.stack([level * xp.sin(longitude), xp.sin(latitude), level * xp.cos(longitude)], -1)
        return rays, (xp.abs(longitude) <= math.pi + 1e-6) & (xp.abs(latitude) <= math.pi / 2 + 1e-6)


class Equirectangular(Panoramic):
    model = "equirectangular"

    def height_at(self, latitude: Array) -> Array:
        return latitude

    def latitude_at(self, height: Array) -> Array:
        return height


class Cylindrical(Panoramic):
    model = "cylindrical"

    def height_at(self, latitude: Array) -> Array:
        return namespace(latitude).tan(latitude)

    def latitude_at(self, height: Array) -> Array:
        return namespace(height).atan(height)


class Mercator(Panoramic):
    model = "mercator"

    def height_at(self, latitude: Array) -> Array:
        xp = namespace(latitude)
        return xp.asinh(xp.tan(latitude))

    def latitude_at(self, height: Array) -> Array:
        xp = namespace(height)
        return 2 * xp.atan(xp.tanh(height / 2))


def is_sphere(lens: Lens) -> bool:
    """Say whether a picture is what 360 viewers take: equirectangular, and whole."""
    return isinstance(lens, Equirectangular) and lens.sees_all and abs(lens.width / lens.height - 2) < 0.01
