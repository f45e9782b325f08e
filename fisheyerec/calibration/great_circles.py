"""A straight line's rays lie in one plane through the camera: on a great circle. This fits that plane to curves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.geometry.tabulated import Tabulated


class Across(NamedTuple):
    """How the image of a great circle passes each point (N,)."""

    pixels: np.ndarray  # of distance from it, per unit of normal . ray
    x: np.ndarray  # that distance's gradient, by the position in square pixels
    y: np.ndarray


class Sightings:
    """Points (N,) about the lens's centre, in square pixels, with their rays (3, N).

    Distances are in the picture's own pixels. In square ones, a stretch could shrink them and pass for a better fit.
    """

    def __init__(self, lens: Tabulated, x: np.ndarray, y: np.ndarray) -> None:
        self.lens = lens
        self.x, self.y, self.radius = x, y, np.sqrt(x * x + y * y) + 1e-9
        self.cos, self.sin = x / self.radius, y / self.radius
        theta, spacing = lens.theta_at(self.radius), lens.thetas[1]
        self.row = np.minimum((theta / spacing).astype(np.intp), len(lens.radii) - 2)  # of the lens's table
        self.past_row = theta / spacing - self.row
        self.lateral = np.sin(theta)
        self.rays = np.stack([self.lateral * self.cos, self.lateral * self.sin, np.cos(theta)])
        self.radians_per_pixel = (spacing / np.diff(lens.radii))[self.row]

    def across(self, normal: np.ndarray) -> Across:
        """Differentiate normal . ray by position, for each point's plane `normal` (3, N)."""
        cos, sin = self.cos, self.sin
        outward = self.rays[2] * (normal[0] * cos + normal[1] * sin) - self.lateral * normal[2]
        outward *= self.radians_per_pixel
        around = (normal[1] * cos - normal[0] * sin) * self.lateral / self.radius
        by_x, by_y = outward * cos - around * sin, outward * sin + around * cos
        pixels = 1 / np.sqrt(np.square(by_x / self.lens.fx) + np.square(by_y / self.lens.fy) + 1e-18)
        return Across(pixels, by_x * pixels, by_y * pixels)

    def feet(self, across: Across, distances: np.ndarray) -> "Sightings":
        """Return the nearest points on the great circles from which these points lie at `distances` (N,)."""
        lens = self.lens
        return Sightings(lens, self.x - distances * across.x / lens.fx**2, self.y - distances * across.y / lens.fy**2)


@dataclass(frozen=True)
class GreatCircles:
    normals: np.ndarray  # (C, 3)
    middles: np.ndarray  # (C, 3): the unit ray to the middle of each curve
    tangents: np.ndarray  # (C, 3): along the circle there
    sightings: Sightings
    across: Across
    distances: np.ndarray  # (N,): signed, in pixels


def fit_great_circles(curves: Curves, lens: Tabulated) -> GreatCircles:
    seen = Sightings(lens, (curves.points[:, 0] - lens.cx) / lens.fx, (curves.points[:, 1] - lens.cy) / lens.fy)
    normals, tangents, middles = np.moveaxis(np.linalg.eigh(curves.gram(seen.rays))[1], 2, 0)
    middles = middles * np.sign(np.einsum("ci,ic->c", middles, curves.sum(seen.rays)))[:, None]
    normal = curves.spread(normals.T)
    across = seen.across(normal)
    return GreatCircles(normals, middles, tangents, seen, across, (normal * seen.rays).sum(0) * across.pixels)
