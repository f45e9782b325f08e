"""Measuring differences between lenses as users feel them: by how much they bend straight lines."""

import math

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import Family
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.geometry.warp import in_frame

WIDEST_LINE = math.radians(85)  # a perspective view shows nothing beyond
TILTS, TURNS, POINTS, FEWEST_POINTS = np.array([0.1, 0.3, 0.5, 0.7]), np.arange(8) * math.pi / 4, 41, 8
STRIP = 0.2  # a frame this narrow would cut nearly every probe short


class Probes:
    """The images, through one lens, of straight lines that cross the picture. Bends are at a 1000 px diagonal."""

    def __init__(self, family: Family, parameters: np.ndarray) -> None:
        self.family, self.curves = family, _probe_curves(family, parameters)
        self.lines = fit_lines(self.curves, family, parameters)

    def bend_under(self, parameters: np.ndarray) -> float:
        """Return how bent another lens finds them."""
        lines = fit_lines(self.curves, self.family, parameters)
        return self._mean(lines.bow.value**2 + lines.wave.value**2)

    def expected_bend(self, covariance: np.ndarray) -> float:
        """Return how bent they are found by lenses that scatter about this one with `covariance` (7, 7)."""
        return self._mean(self.lines.bow.variance(covariance) + self.lines.wave.variance(covariance))

    def _mean(self, squares: np.ndarray) -> float:
        return float(np.sqrt(squares.clip(0)).mean()) * 1000 / self.family.diagonal


def _probe_curves(family: Family, parameters: np.ndarray) -> Curves:
    lens, box = family.lens(parameters), family.box
    widest = min(float(lens.theta_at(np.array(family.reach))), WIDEST_LINE, 0.95 * lens.fold_theta())
    tilt, turn = (grid.reshape(-1, 1) for grid in np.meshgrid(widest * TILTS, TURNS))
    nearest = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], -1)
    along = np.stack([-np.sin(turn), np.cos(turn), 0 * turn], -1)
    angle = np.linspace(-widest, widest, POINTS)[:, None]
    rays = nearest * np.cos(angle) + along * np.sin(angle)
    pixels = lens.project(rays)[0]
    framed = in_frame(pixels - (box.left, box.top), *box.size) | (min(box.size) < STRIP * family.side)
    seen = framed & (rays[..., 2] > math.cos(widest))
    curves = Curves.from_owners(pixels[seen], np.nonzero(seen)[0])
    return curves.select(curves.counts >= FEWEST_POINTS)
