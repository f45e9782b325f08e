"""Granting a zoom to a method that cannot know it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fisheyerec.geometry.lens_models import Division


def best_zoom(lens: Division, error: Callable[[Division], float], near_focal: float) -> Division:
    """Return the lens of equal straightening, and a focal length within twice `near_focal`, with the least error."""

    def with_focal(focal: float) -> Division:
        return replace(lens, fx=focal, fy=focal, k=(lens.k[0] * (focal / lens.fx) ** 2,))

    return with_focal(best_focal(lambda focal: error(with_focal(focal)), near_focal))


def best_focal(error: Callable[[float], float], near_focal: float) -> float:
    """Return the focal length, within twice `near_focal`, with the least error."""
    for spread, count in ((0.7, 15), (0.08, 9), (0.015, 7)):
        near_focal = min((near_focal * np.exp(np.linspace(-spread, spread, count))).tolist(), key=error)
    return near_focal
