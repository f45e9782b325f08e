"""Lenses whose elements or sensor are a little off their axis."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, detached, is_tensor, length, namespace, off_axis
from fisheyerec.geometry.inversion import fold_of, invert
from fisheyerec.geometry.lenses import Lens

NEWTON_STEPS, DIFFERENCE, LONGEST_STEP = 8, 1e-4, 0.2
TOLERANCE, FLOAT32_TOLERANCE = 1e-9, 2e-6  # in focal lengths


@dataclass(frozen=True)
class DecentredLens(Lens):
    """A ray first lands on an ideal plane, by a symmetric law. That plane is then distorted."""

    widest: ClassVar[float] = math.pi
    vectors: ClassVar[tuple[tuple[str, str], ...]] = ()  # coefficients that turn with the picture, as x and y do

    def ideal_radius(self, theta: Array) -> Array:
        raise NotImplementedError

    def gain(self, radius: Array) -> Number:
        """Return the symmetric part of the distortion, as a factor on the ideal `radius`."""
        return 1.0

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the whole distortion of points on the ideal plane, `gain` included."""
        raise NotImplementedError

    def radius_at(self, theta: Array) -> Array:
        """Return the symmetric part of the whole law."""
        radius = self.ideal_radius(theta)
        return radius * self.gain(radius)

    def fold_theta(self) -> Number:
        return fold_of(self, type(self).radius_at, self.widest)

    def project(self, rays: Array) -> tuple[Array, Array]:
        x, y, lateral, theta = off_axis(rays)
        scale = self.ideal_radius(theta) / lateral
        return self.to_pixels(*self.distort(scale * x, scale * y)), theta <= self.max_theta()

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        xp, (u, v) = namespace(pixels), self.to_plane(pixels)
        radius = length(u, v)
        rough_theta = detached(invert(self, type(self).radius_at, self.widest, radius))
        scale = self.ideal_radius(rough_theta) / radius
        x, y, solved = self._undistort(u, v, detached(scale * u), detached(scale * v), rough_theta < self.fold_theta())
        x, y = xp.where(solved, x, detached(scale * u)), xp.where(solved, y, detached(scale * v))
        ideal = length(x, y)
        theta = invert(self, type(self).ideal_radius, self.widest, ideal)
        scale = xp.sin(theta) / ideal
        rays = xp.stack([scale * x, scale * y, xp.cos(theta)], -1)
        return rays, solved & (theta < self.max_theta()) & (ideal <= self.ideal_radius(theta) * (1 + 1e-5) + 1e-9)

    def _undistort(self, u: Array, v: Array, x: Array, y: Array, hopeful: Array) -> tuple[Array, Array, Array]:
        """Solve distort(x, y) = (u, v) by Newton's method, differentiably, and say where that worked."""
        xp = namespace(u)
        tolerance = (TOLERANCE if u.itemsize == 8 else FLOAT32_TOLERANCE) * (1 + length(u, v))
        for _ in range(NEWTON_STEPS):
            x, y = detached(x), detached(y)
            here_u, here_v = self.distort(x, y)
            error_u, error_v = here_u - u, here_v - v
            solved = length(error_u, error_v) < tolerance
            if not is_tensor(u) and (solved | ~hopeful).all():  # on a GPU, asking would cost more than going on
                break
            (u_by_x, v_by_x), (u_by_y, v_by_y) = (
                (detached(moved_u - here_u) / DIFFERENCE, detached(moved_v - here_v) / DIFFERENCE)
                for moved_u, moved_v in (self.distort(x + DIFFERENCE, y), self.distort(x, y + DIFFERENCE))
            )
            determinant = xp.clip(u_by_x * v_by_y - u_by_y * v_by_x, 1e-6, None)
            x = x - xp.clip((v_by_y * error_u - u_by_y * error_v) / determinant, -LONGEST_STEP, LONGEST_STEP)
            y = y - xp.clip((u_by_x * error_v - v_by_x * error_u) / determinant, -LONGEST_STEP, LONGEST_STEP)
        return x, y, solved

    def turned(self, turn: np.ndarray) -> Self:
        named = dict(zip(self.names, self.padded, strict=True))
        for pair in self.vectors:
            named.update(zip(pair, (turn @ [named[name] for name in pair]).tolist(), strict=True))
        count = next(count for count in self.counts if count >= len(self.k))
        return replace(super().turned(turn), k=tuple(named.values())[:count])


def tangential(x: Array, y: Array, p1: Number, p2: Number) -> tuple[Array, Array]:
    """Return Conrady's decentring terms."""
    square, along = x * x + y * y, 2 * (p2 * x + p1 * y)
    return p2 * square + along * x, p1 * square + along * y
