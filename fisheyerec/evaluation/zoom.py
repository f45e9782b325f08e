"""Granting a zoom to a baseline whose model has none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fisheyerec.geometry.lens_models import Division


def best_zoom(lens: Division, error: Callable[[Division], float], near_focal: float) -> Division:
    """Return the lens of equal straightening, and a focal length within twice `near_focal`, with the least error."""

    def with_focal(focal: float) -> Division:
        return replace(lens, fx=focal, fy=focal, k=(lens.k[0] * (focal / lens.fx) ** 2,))

    for spread, count in ((0.7, 15), (0.08, 9), (0.015, 7)):
        focals = (near_focal * np.exp(np.linspace(-spread, spread, count))).tolist()
        near_focal = min(focals, key=lambda focal: error(with_focal(focal)))
    return with_focal(near_focal)
