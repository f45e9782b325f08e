"""The seven numbers that calibration adjusts, and the lenses they stand for."""

import math
from dataclasses import dataclass

import numpy as np

from fisheyerec.geometry.conversion import shape_curve
from fisheyerec.geometry.lenses import Fisheye
from fisheyerec.geometry.tabulated import Tabulated

# With S the longer side: log(focal / S); the bulge (1/3 - k2/k1) S / focal, zero for a pinhole; two finer
# ripples of the radius, which stand for the higher coefficients; the centre's offset / S; log(fy / fx) / 2.
FOCAL, BULGE, RIPPLE5, RIPPLE7, SHIFT_X, SHIFT_Y, STRETCH = range(7)
COUNT = 7
CODE = [FOCAL, BULGE, SHIFT_X, SHIFT_Y]  # what the network predicts
THETAS = np.linspace(0, 2.6, 1041)


def shape_of(values: np.ndarray) -> float:
    """Return k2/k1."""
    return 1 / 3 - values[BULGE] * math.exp(values[FOCAL])


def zoomed(theta: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """Return the angles whose tangents are `scale` times larger."""
    return np.arctan2(scale * np.sin(theta), np.cos(theta))


@dataclass(frozen=True)
class Family:
    width: int
    height: int
    reach: float  # the largest radius that shows picture, in pixels

    @property
    def side(self) -> int:
        return max(self.width, self.height)

    def radii(self, values: np.ndarray) -> np.ndarray:
        """Return the radius in pixels at each of THETAS."""
        plain = self.side * math.exp(values[FOCAL]) * shape_curve(shape_of(values), THETAS)
        t = np.minimum(plain / self.reach, 1.1)
        u = t * t
        # Legendre polynomials, so that a ripple leaves the best two-coefficient lens where it was.
        fifth, seventh = t * (15 + u * (63 * u - 70)) / 8, t * (u * (315 + u * (429 * u - 693)) - 35) / 16
        return plain + self.reach * (values[RIPPLE5] * fifth + values[RIPPLE7] * seventh)

    def radial_derivatives(self, values: np.ndarray) -> np.ndarray:
        """Return how `radii` changes with each of the first four values, (4, T)."""
        here = self.radii(values)
        return np.stack([(self.radii(values + step) - here) / 1e-6 for step in 1e-6 * np.eye(COUNT)[:4]])

    def lens(self, values: np.ndarray) -> Tabulated:
        """Return the lens, up to its fold. Its radii are in pixels, so fx and fy hold only the stretch."""
        radii = self.radii(values)
        stop = max(int(np.append(np.diff(radii) <= 0, True).argmax()) + 1, 2)
        cx, cy = values[[SHIFT_X, SHIFT_Y]] * self.side + [(self.width - 1) / 2, (self.height - 1) / 2]
        stretch = math.exp(values[STRETCH])
        return Tabulated(
            self.width, self.height, 1 / stretch, stretch, cx, cy, thetas=THETAS[:stop], radii=radii[:stop]
        )

    def fisheye(self, values: np.ndarray, zoom: float) -> Fisheye:
        """Return the four-coefficient lens nearest to the `zoomed` one."""
        table = self.lens(values)
        radius = np.linspace(0, min(self.reach, table.radii[-1]), 60)[1:]
        theta = zoomed(table.theta_at(radius), zoom)
        powers = 2 * np.arange(5) + 1
        series = np.linalg.lstsq((theta[:, None] / theta[-1]) ** powers, radius, rcond=None)[0]
        focal, *rest = (series / theta[-1] ** powers).tolist()
        k = tuple(term / focal for term in rest)
        return Fisheye(self.width, self.height, focal * table.fx, focal * table.fy, float(table.cx), float(table.cy), k)

    def from_code(self, code: np.ndarray) -> np.ndarray:
        """Return the values whose lens is nearest to the network's two-coefficient one."""
        values = np.zeros(COUNT)
        values[CODE] = code
        wanted = self.side * math.exp(code[0]) * (THETAS + shape_of(values) * THETAS**3)
        used = np.logical_and.accumulate((wanted < 0.92 * self.reach) & (np.gradient(wanted) > 0) & (THETAS < 1.55))
        for _ in range(3):
            slopes = self.radial_derivatives(values)[:2, used].T
            values[:2] += np.linalg.lstsq(slopes, (wanted - self.radii(values))[used], rcond=None)[0].clip(-0.2, 0.2)
        return values
