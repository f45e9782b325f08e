"""What lets one formula serve NumPy arrays and PyTorch tensors, without importing PyTorch."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a PyTorch tensor
Number: TypeAlias = Any  # a float, or an Array that broadcasts against the points


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def namespace(*values: object) -> Any:
    """Return torch if any value is a tensor, else numpy; the calls made here are spelled alike in both."""
    for value in values:
        if is_tensor(value):
            return sys.modules["torch"]
    return np


def detached(value: Array) -> Array:
    return value.detach() if is_tensor(value) else value


def power_series(coefficients: Sequence[Number], x: Array) -> Array:
    """Return 1 + c1 x + c2 x^2 + ..."""
    total = 0 * x
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * x
    return 1 + total


def even_series(coefficients: Sequence[Number], x: Array) -> Array:
    """Return 1 + c1 x^2 + c2 x^4 + ..."""
    return power_series(coefficients, x * x)


def length(x: Array, y: Array) -> Array:
    """Return hypot(x, y), kept off zero so that dividing by it and its gradient are finite on the axis."""
    return (x * x + y * y + 1e-24) ** 0.5


def pixel_grid(width: int, height: int, like: Array = None) -> Array:
    """Return every pixel's (x, y) as (height, width, 2), with the type and device of `like` (default float64)."""
    xp = namespace(like)
    options = {"dtype": np.float64} if like is None else {"dtype": like.dtype, "device": like.device}
    return point_grid(xp.arange(width, **options), xp.arange(height, **options))


def point_grid(x: Array, y: Array) -> Array:
    """Return every pair of `x` (W,) and `y` (H,) as (H, W, 2)."""
    grid = namespace(x).empty((*y.shape, *x.shape, 2), dtype=x.dtype, device=x.device)
    grid[..., 0], grid[..., 1] = x, y[:, None]
    return grid


def maths(value: Number) -> Any:
    """Return the module whose `sin` and the like keep a parameter what it is: a float, or an array."""
    return math if isinstance(value, int | float) else namespace(value)


def outline(width: float, height: float, per_side: int) -> np.ndarray:
    """Return (4 per_side, 2) points along a frame's outermost pixel centres."""
    return _unit_outline(per_side) * (width - 1, height - 1)


@cache
def _unit_outline(per_side: int) -> np.ndarray:
    along, zero = np.linspace(0, 1, per_side), np.zeros(per_side)
    return np.stack([np.r_[along, along, zero, zero + 1], np.r_[zero, zero + 1, along, along]], 1)


def polar(rays: Array) -> tuple[Array, Array]:
    """Return the angles (...) of rays (..., 3) off the axis, and around it."""
    x, y, _, theta = off_axis(rays)
    return theta, namespace(rays).atan2(y, x)


def off_axis(rays: Array) -> tuple[Array, Array, Array, Array]:
    """Split rays (..., 3) into x, y, their distance from the optical axis and their angle from it, each (...)."""
    x, y = rays[..., 0], rays[..., 1]
    lateral = length(x, y)
    return x, y, lateral, namespace(rays).atan2(lateral, rays[..., 2])


def rays_at(theta: np.ndarray, turn: np.ndarray | float) -> np.ndarray:
    """Invert `polar`."""
    return np.stack(np.broadcast_arrays(np.sin(theta) * np.cos(turn), np.sin(theta) * np.sin(turn), np.cos(theta)), -1)
