"""The seven parameters that calibration adjusts, and the lenses that they stand for.

`geometry.coding` defines the bulge, the ripples and the shift. The stretch is log(fy / fx) / 2.
"""

import math
from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.linearised import Linearised
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.coding import LensCode, bulge_of, fit_shape, ripple_curves, shape_curve, shape_of
from fisheyerec.geometry.lens_models import Fisheye
from fisheyerec.geometry.lens_models.fisheye import fit_series
from fisheyerec.geometry.tabulated import Tabulated

LOG_FOCAL, BULGE, RIPPLE5, RIPPLE7, SHIFT_X, SHIFT_Y, STRETCH = range(7)
COUNT = 7
RADIAL = [LOG_FOCAL, BULGE, RIPPLE5, RIPPLE7]  # these shape the radius
CODE = [LOG_FOCAL, BULGE, SHIFT_X, SHIFT_Y]  # a `LensCode`
CENTRE = [SHIFT_X, SHIFT_Y]
THETAS = np.linspace(0, 2.6, 521)
RIPPLES_END = 1.1  # in reaches; the polynomials soar beyond


def from_code(code: LensCode, stretch: float = 0) -> np.ndarray:
    parameters = np.zeros(COUNT)
    parameters[CODE], parameters[STRETCH] = code, stretch
    return parameters


def shapes(parameters: np.ndarray) -> np.ndarray:
    """Map parameters (..., 7) to the shapes (...) of their lenses."""
    return shape_of(np.exp(parameters[..., LOG_FOCAL]), parameters[..., BULGE])


def zoomed(theta: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """Return the angles whose tangents are `scale` times larger."""
    return np.arctan2(scale * np.sin(theta), np.cos(theta))


@dataclass(frozen=True)
class Family:
    """All the lenses for one frame."""

    width: int
    height: int
    box: Box  # the part of the frame that holds picture
    reach: float  # the largest radius that shows picture, in pixels

    @property
    def side(self) -> float:
        return max(self.box.size)

    @property
    def diagonal(self) -> float:
        return math.hypot(*self.box.size)

    def radii(self, parameters: np.ndarray) -> np.ndarray:
        """Map parameters (..., 7) to the radius in pixels (..., T) at each of THETAS."""
        focal = self.side * np.exp(parameters[..., [LOG_FOCAL]])
        smooth = focal * shape_curve(shapes(parameters)[..., None], THETAS)
        fifth, seventh = ripple_curves(np.minimum(smooth / self.reach, RIPPLES_END))
        return smooth + self.reach * (parameters[..., [RIPPLE5]] * fifth + parameters[..., [RIPPLE7]] * seventh)

    def radial_jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """Return the derivatives (4, T) of `radii` by the RADIAL parameters."""
        return Linearised.by_differences(self.radii, parameters).jacobian.T[RADIAL]

    def lens(self, parameters: np.ndarray) -> Tabulated:
        """Return the lens, up to its fold. Its radii are in pixels, so fx and fy hold only the stretch."""
        radii = self.radii(parameters)
        stop = max(int(np.append(np.diff(radii) <= 0, True).argmax()) + 1, 2)
        cx, cy = (parameters[CENTRE] * self.side + self.box.middle).tolist()
        stretch = math.exp(parameters[STRETCH])
        return Tabulated(
            self.width, self.height, 1 / stretch, stretch, cx, cy, thetas=THETAS[:stop], radii=radii[:stop]
        )

    def zoom(self, parameters: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Return the parameters (S, 7) that come nearest to this lens `zoomed` by each of `scales` (S,)."""
        table = self.lens(parameters)
        radius = np.linspace(0, min(self.reach, table.radii[-1]), 25)[1:]
        theta = zoomed(table.theta_at(radius), scales[:, None])
        focal, shape = fit_shape(theta, np.broadcast_to(radius, theta.shape))
        leftover = (radius - focal * shape_curve(shape, theta)) / self.reach
        result = np.tile(parameters, (len(scales), 1))
        result[:, [LOG_FOCAL]] = np.log(focal / self.side)
        result[:, [BULGE]] = bulge_of(focal / self.side, shape)
        result[:, [RIPPLE5, RIPPLE7]] = leftover @ np.linalg.pinv(np.stack(ripple_curves(radius / self.reach)))
        return result

    def fisheye(self, parameters: np.ndarray, scale: float) -> Fisheye:
        """Return the four-coefficient lens nearest to this one `zoomed` by `scale`."""
        table = self.lens(parameters)
        radius = np.linspace(0, min(self.reach, table.radii[-1]), 60)[1:]
        focal, *higher = fit_series(zoomed(table.theta_at(radius), scale), radius, first_power=1, count=5)
        k = tuple(term / focal for term in higher)
        return Fisheye(self.width, self.height, focal * table.fx, focal * table.fy, table.cx, table.cy, k)
