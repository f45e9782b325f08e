"""The few numbers by which networks predict a lens and calibration adjusts one.

With S the picture's longer side, and a lens whose radius starts focal (theta + shape theta^3):

shape   1/3 for a pinhole, 1/12 stereographic, 0 equidistant, -1/24 equisolid, -1/6 orthographic.
bulge   (1/3 - shape) S / focal: how much lines bow in the picture. Zero for a pinhole, positive for barrel.
        It stands in for the shape because it changes little when only the zoom is wrong.
ripple  A small departure of the radius from the smooth curve of that shape, as a share of the picture's radius.
        Two ripples do the work of a real lens's higher coefficients.
shift   The optical centre's offset from the picture's middle, over S.
"""

import math
from typing import NamedTuple

import numpy as np

from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.arrays import Array, Number, namespace
from fisheyerec.geometry.symmetric import SymmetricLens

PINHOLE_SHAPE = 1 / 3
STEEPEST_TANGENT = 1.55  # radians


def bulge_of(focal: Number, shape: Number) -> Number:
    """Return the bulge of a lens whose `focal` length is in picture sides."""
    return (PINHOLE_SHAPE - shape) / focal


def shape_of(focal: Number, bulge: Number) -> Number:
    """Invert `bulge_of`."""
    return PINHOLE_SHAPE - bulge * focal


def shape_curve(shape: Number, theta: Array) -> Array:
    """Return the radius, in focal lengths, of the smooth lens whose series starts theta + shape theta^3.

    It is tan(rate theta) / rate or sin(rate theta) / rate, so it holds the pinhole and the classic types exactly.
    """
    xp, rate = namespace(theta), _rate(shape)
    tangent, sine = xp.tan(xp.clip(rate * theta, None, STEEPEST_TANGENT)), xp.sin(rate * theta)
    return (tangent * (shape > 0) + sine * (shape <= 0)) / rate


def shape_angle(shape: Number, radius: Array) -> Array:
    """Invert `shape_curve`. A radius that the curve never reaches gives the angle of its peak."""
    xp, rate = namespace(radius), _rate(shape)
    return (xp.atan(rate * radius) * (shape > 0) + xp.asin(xp.clip(rate * radius, None, 1)) * (shape <= 0)) / rate


def _rate(shape: Number) -> Number:
    return (3 * shape * (shape > 0) - 6 * shape * (shape < 0)) ** 0.5 + 1e-9


def fit_shape(theta: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the focal length and the shape (..., 1) whose curve best gives `radius` at rising `theta` (..., N)."""

    def least_squares(first: np.ndarray, second: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
        jacobian = np.stack([first, second], -2)
        solution = np.linalg.solve(jacobian @ jacobian.mT + 1e-12 * np.eye(2), jacobian @ wanted[..., None])
        return [solution[..., 0, :], solution[..., 1, :]]

    inner = np.s_[..., : theta.shape[-1] // 2]  # there the curve is still close to its first two terms
    focal, cubic = least_squares(theta[inner], theta[inner] ** 3, radius[inner])
    focal = np.maximum(focal, radius[..., :1] / theta[..., :1] / 2)
    shape = np.maximum(cubic / focal, -0.5)
    steepest = (0.97 * STEEPEST_TANGENT / theta[..., -1:]) ** 2 / 3
    for _ in range(4):  # Gauss-Newton
        shape = np.minimum(shape, steepest)
        curve = shape_curve(shape, theta)
        by_shape = focal * (shape_curve(shape + 1e-6, theta) - curve) / 1e-6
        log_change, shape_change = least_squares(focal * curve, by_shape, radius - focal * curve)
        focal, shape = focal * np.exp(log_change.clip(-0.3, 0.3)), shape + shape_change.clip(-0.1, 0.1)
    return focal, np.minimum(shape, steepest)


def ripple_curves(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two ripples' profiles at each `share` of the picture's radius.

    They are Legendre's polynomials of degree 5 and 7, so a ripple leaves the best focal length and shape as they are.
    """
    square = share * share
    fifth = share * (15 + square * (63 * square - 70)) / 8
    seventh = share * (square * (315 + square * (429 * square - 693)) - 35) / 16
    return fifth, seventh


class Shaped(SymmetricLens):
    """radius = shape_curve(k[0], theta)."""

    model = "shaped"

    def radius_at(self, theta: Array) -> Array:
        return shape_curve(self.k[0], theta)

    def theta_at(self, radius: Array) -> Array:
        return namespace(radius).clip(shape_angle(self.k[0], radius), None, self.fold_theta())

    def fold_theta(self) -> Number:
        return min(STEEPEST_TANGENT / _rate(self.k[0]), math.pi)


class LensCode(NamedTuple):
    """A smooth lens with square pixels, at any resolution."""

    log_focal: float  # log(focal / S)
    bulge: float
    shift_x: float
    shift_y: float

    @property
    def shape(self) -> float:
        return float(shape_of(math.exp(self.log_focal), self.bulge))

    def lens(self, width: int, height: int) -> Shaped:
        side = max(width, height)
        focal = side * math.exp(self.log_focal)
        cx, cy = (width - 1) / 2 + side * self.shift_x, (height - 1) / 2 + side * self.shift_y
        return Shaped(width, height, focal, focal, cx, cy, (self.shape,))

    def reframed(self, old: Box, new: Box) -> "LensCode":
        """Return the code of the same lens for another part of the frame."""
        ratio = max(old.size) / max(new.size)
        moved = np.subtract(old.middle, new.middle) / max(new.size) + ratio * np.array([self.shift_x, self.shift_y])
        return LensCode(self.log_focal + math.log(ratio), self.bulge / ratio, *moved.tolist())

    @classmethod
    def nearest(cls, lens: SymmetricLens, reach: float) -> "LensCode":
        """Return the code that best follows `lens` out to `reach` pixels from its centre, or to 90 degrees."""
        side, focal = max(lens.width, lens.height), math.sqrt(lens.fx * lens.fy)
        theta = np.linspace(0, min(float(lens.theta_at(np.array(reach / focal))), math.pi / 2), 25)[1:]
        focal, shape = (fitted.item() for fitted in fit_shape(theta, focal * lens.radius_at(theta)))
        shift_x, shift_y = (lens.cx - (lens.width - 1) / 2) / side, (lens.cy - (lens.height - 1) / 2) / side
        return cls(math.log(focal / side), bulge_of(focal / side, shape), shift_x, shift_y)
