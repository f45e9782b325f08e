"""Inverting a lens's law, such as the radius at an angle, which rises from zero until it folds back."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from fisheyerec.geometry.arrays import Array, Number, detached, is_tensor, namespace
from fisheyerec.geometry.lenses import Lens

Model = TypeVar("Model", bound=Lens)
Law = Callable[[Model, Array], Array]  # a method, before it is bound
FOLD_SAMPLES, TABLE_SAMPLES, BISECTIONS = 256, 4096, 24
SLOPE_SPAN, LEAST_SLOPE = 1e-4, 1e-3


def fold_of(lens: Model, law: Law[Model], limit: float) -> Number:
    """Return where `law` stops rising, or `limit`."""
    return _table(lens, law, limit)[0][-1].item() if _is_single(lens) else _search_fold(lens, law, limit)


def invert(lens: Model, law: Law[Model], limit: float, goal: Array) -> Array:
    """Return where `law` gives `goal`, differentiably; or the fold, if it never does."""
    xp, fold = namespace(goal), fold_of(lens, law, limit)
    if _is_single(lens) and not is_tensor(goal):
        arguments, values = _table(lens, law, limit)
        found, reached = np.interp(goal, values, arguments).astype(np.result_type(goal)), goal < values[-1]
    else:
        found, high = detached(0 * goal + 0 * fold), detached(0 * goal + fold)
        reached = goal < law(lens, high)
        for _ in range(BISECTIONS):
            middle = (found + high) / 2
            short = law(lens, middle) < goal
            found, high = xp.where(short, middle, found), xp.where(short, high, middle)
    # One Newton step makes it exact, and carries the gradient.
    value = law(lens, found)
    slope = detached(value - law(lens, found - SLOPE_SPAN)) / SLOPE_SPAN
    return xp.where(reached, found - (value - goal) / xp.clip(slope, LEAST_SLOPE, None), 0 * found + fold)


def _is_single(lens: Lens) -> bool:
    parameters = lens.fx, lens.fy, lens.cx, lens.cy, lens.skew, lens.skew_y, lens.max_theta_deg or 0, *lens.k
    return isinstance(lens.k, tuple) and all(isinstance(value, int | float) for value in parameters)


@lru_cache(maxsize=32)
def _table(lens: Model, law: Law[Model], limit: float) -> tuple[np.ndarray, np.ndarray]:
    arguments = np.linspace(0, _search_fold(lens, law, limit), TABLE_SAMPLES)
    return arguments, law(lens, arguments)


def _search_fold(lens: Model, law: Law[Model], limit: float) -> Array:
    """Look along the whole range, and then closely where it first fails to rise."""
    low = detached(0.0 * sum(lens.k, lens.fx))  # it has the batch's shape
    xp, span = namespace(low), limit
    options = {"dtype": low.dtype, "device": low.device} if is_tensor(low) else {}
    shares = xp.linspace(0, 1, FOLD_SAMPLES + 1, **options).reshape((-1,) + (1,) * len(getattr(low, "shape", ())))
    for _ in range(2):
        arguments = xp.clip(low + span * shares, None, limit)
        values = detached(law(lens, arguments))
        falls = ~(values[1:] >= values[:-1])
        last_risen = xp.amin(xp.where(falls, arguments[:-1], arguments[-1]), 0)
        low, span = xp.clip(last_risen - span / FOLD_SAMPLES, 0, None), 2 * span / FOLD_SAMPLES
    return low
