"""Kannala and Brandt's model, as OpenCV has it."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, detached, even_series, is_tensor, namespace
from fisheyerec.geometry.lenses import UNNOTICEABLE, Lens
from fisheyerec.geometry.symmetric import SymmetricLens

FOLD_SAMPLES = 720
NEWTON_STEPS = 12


class Fisheye(SymmetricLens):
    """radius = theta (1 + k1 theta^2 + k2 theta^4 + ...): OpenCV's fisheye model, also past 90 degrees."""

    model = "opencv_fisheye"
    names, counts = ("k1", "k2", "k3", "k4"), (4,)

    @classmethod
    def fit(cls, lens: Lens, count: int) -> Self:
        """The focal length stays as it is, unless that costs accuracy."""
        theta, radius = lens.profile()
        result = cls.like(lens, fit_coefficients(theta, radius))
        if lens.shift_to(result) <= UNNOTICEABLE * lens.diagonal:
            return result
        zoom, *higher = fit_series(theta, radius, first_power=1, count=count + 1)
        return replace(result.zoomed(zoom), k=tuple(value / zoom for value in higher))

    def radius_at(self, theta: Array) -> Array:
        return theta * even_series(self.k, theta)

    def slope_at(self, theta: Array) -> Array:
        return _slope(self.k, theta)

    def fold_theta(self) -> Number:
        """Training compiles this and `theta_at`, so they use the slope's own formula, in few steps."""
        return _single_fold(tuple(self.k)) if all(type(k) is float for k in self.k) else _fold(self.k)

    def theta_at(self, radius: Array) -> Array:
        xp = namespace(radius)
        fixed, goal = replace(self, k=tuple(detached(k) for k in self.k)), detached(radius)
        fold = fixed.fold_theta()
        low, high = 0 * goal, 0 * goal + (float(fold) if isinstance(fold, float) else fold)
        reached = goal < fixed.radius_at(high)
        theta, rim = xp.minimum(2 * xp.atan(goal / 2), 0.9 * high), high
        for _ in range(NEWTON_STEPS):
            # Newton's method, kept inside a bracket because it overshoots near a fold.
            error = fixed.radius_at(theta) - goal
            low, high = xp.where(error < 0, theta, low), xp.where(error < 0, high, theta)
            step = theta - error / xp.clip(fixed.slope_at(theta), 1e-6, None)
            theta = xp.where((step >= low) & (step <= high), step, (low + high) / 2)
        # One more step, with the live parameters, carries the exact gradient.
        theta = theta - (self.radius_at(theta) - radius) / xp.clip(fixed.slope_at(theta), 1e-3, None)
        return xp.where(reached, theta, rim)


def _slope(k: tuple[Number, ...], theta: Array) -> Array:
    return even_series([(2 * index + 3) * value for index, value in enumerate(k)], theta)


def _fold(k: tuple[Number, ...]) -> Number:
    like: Number = k[0] if k else 0.0
    if is_tensor(like):
        theta = namespace(like).linspace(0, math.pi, FOLD_SAMPLES + 1, dtype=like.dtype, device=like.device)
    else:
        theta = np.linspace(0, math.pi, FOLD_SAMPLES + 1)
    theta = theta.reshape((-1,) + (1,) * getattr(like, "ndim", 0))
    xp = namespace(theta)
    return xp.amin(xp.where(_slope(k, theta) > 0, math.pi, theta - math.pi / FOLD_SAMPLES), 0)


_single_fold = lru_cache(maxsize=32)(_fold)


def fit_series(theta: np.ndarray, wanted: np.ndarray, first_power: int, count: int) -> tuple[float, ...]:
    """Return the `count` coefficients, of every second power from `first_power`, that best give `wanted` (N,)."""
    top, powers = theta.max(), first_power + 2 * np.arange(count)
    solution = np.linalg.lstsq((theta[:, None] / top) ** powers, wanted, rcond=None)[0]
    return tuple((solution / top**powers).tolist())


def fit_coefficients(theta: np.ndarray, radius: np.ndarray) -> tuple[float, ...]:
    """Return the four fisheye coefficients that best give `radius` (N,), in focal lengths, at `theta` (N,)."""
    return fit_series(theta, radius - theta, first_power=3, count=4)
