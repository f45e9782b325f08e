"""Output cameras other than the pinhole. Like lenses, they map rays to pixels and back, with validity."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, length, namespace
from fisheyerec.geometry.lenses import Intrinsics, Lens


def rotation_matrix(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """Return the (3, 3) matrix that takes a turned camera's rays to the original's. Angles are in degrees.

    Positive yaw looks right, positive pitch looks up, and positive roll turns the camera clockwise.
    """
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return about_y @ about_x @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Stereographic(Lens):
    """radius = 2 tan(theta / 2), which keeps shapes."""

    model: ClassVar[str] = "stereographic"

    def radius_at(self, theta: Array) -> Array:
        xp = namespace(theta)
        return 2 * xp.tan(xp.clip(theta, 0, self.fold_theta()) / 2)

    def theta_at(self, radius: Array) -> Array:
        return 2 * namespace(radius).atan(radius / 2)

    def fold_theta(self) -> Number:
        return math.radians(179.9)


@dataclass(frozen=True)
class Panoramic(Intrinsics):
    """x is longitude about the y axis. A subclass says what height a latitude gets."""

    def height_at(self, latitude: Array) -> Array:
        raise NotImplementedError

    def latitude_at(self, height: Array) -> Array:
        raise NotImplementedError

    def project(self, rays: Array) -> tuple[Array, Array]:
        """Map rays (..., 3) to pixels (..., 2) and validity (...)."""
        xp = namespace(rays)
        u, v = self.project_components(rays[..., 0], rays[..., 1], rays[..., 2])
        return xp.stack([u, v], -1), xp.isfinite(v)

    def project_components(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        """`project` on separate planes, a layout that compilers vectorise."""
        xp = namespace(x)
        return self.cx + self.fx * xp.atan2(x, z), self.cy + self.fy * self.height_at(xp.atan2(y, length(x, z)))

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        """Map pixels (..., 2) to unit rays (..., 3) and validity (...)."""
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


Camera = Lens | Panoramic
