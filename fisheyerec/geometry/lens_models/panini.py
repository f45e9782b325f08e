"""The Panini projection, which keeps verticals and lines through the middle straight in very wide views."""

import math

from fisheyerec.geometry.arrays import Array, Number, length, namespace
from fisheyerec.geometry.lenses import Lens

WIDEST_LONGITUDE = math.radians(170)


class Panini(Lens):
    """An upright cylinder, seen from its own back wall."""

    model = "panini"

    def fold_theta(self) -> Number:
        return WIDEST_LONGITUDE

    def project(self, rays: Array) -> tuple[Array, Array]:
        xp, (x, y, z) = namespace(rays), (rays[..., 0], rays[..., 1], rays[..., 2])
        level = length(x, z)
        return self.to_pixels(x, y, 2 / xp.clip(level + z, 1e-9, None)), z > level * math.cos(WIDEST_LONGITUDE)

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        xp, (x, y) = namespace(pixels), self.to_plane(pixels)
        z = 1 - x * x / 4
        norm = (x * x + y * y + z * z) ** 0.5
        return xp.stack([x / norm, y / norm, z / norm], -1), xp.abs(x) < 2 * math.tan(WIDEST_LONGITUDE / 2)
