"""Devernay and Faugeras's FOV model."""

from fisheyerec.geometry.arrays import Array, maths, namespace
from fisheyerec.geometry.symmetric import SymmetricLens


class FieldOfView(SymmetricLens):
    """radius = atan(2 tan(theta) tan(omega / 2)) / omega, which is a pinhole where omega is zero."""

    model, names, counts, typical = "fov", ("omega",), (1,), (0.9,)

    def radius_at(self, theta: Array) -> Array:
        xp, omega = namespace(theta), (self.k[0] ** 2 + 1e-12) ** 0.5
        return xp.atan2(2 * maths(omega).tan(omega / 2) * xp.sin(theta), xp.cos(theta)) / omega
