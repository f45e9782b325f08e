"""The four ideal fisheye types, and naming a lens after the nearest."""

import math
from collections.abc import Callable

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models.fisheye import Fisheye, fit_coefficients
from fisheyerec.geometry.lens_models.panoramic import Panoramic
from fisheyerec.geometry.lenses import Lens

CLASSIC_TYPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "equidistant": lambda theta: theta,
    "equisolid": lambda theta: 2 * np.sin(theta / 2),
    "stereographic": lambda theta: 2 * np.tan(theta / 2),
    "orthographic": np.sin,
}


def classic_lens(kind: str, fov_deg: float, width: int, height: int, circular: bool = False) -> Fisheye:
    """Return a centred ideal lens with `fov_deg` across the diagonal, or across a circle filling the short side."""
    if kind not in CLASSIC_TYPES:
        raise FisheyeError(f"unknown lens type {kind!r}; choose from {', '.join(CLASSIC_TYPES)}")
    limit = {"orthographic": 180, "stereographic": 270}.get(kind, 360)
    if not 1 <= fov_deg <= limit:
        raise FisheyeError(f"the field of view of a {kind} lens must be from 1 to {limit} degrees, not {fov_deg:g}")
    theta = np.linspace(0, math.radians(fov_deg) / 2, 201)[1:]
    radius = CLASSIC_TYPES[kind](theta)
    focal = float((min(width, height) if circular else math.hypot(width, height)) / 2 / radius[-1])
    k, circle = fit_coefficients(theta, radius), fov_deg / 2 if circular else None
    return Fisheye(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, k, circle)


def lens_type(lens: Lens) -> str:
    """Name a lens: undistorted, barrel, pincushion, the nearest classic fisheye type, or its panoramic projection."""
    if isinstance(lens, Panoramic) or not lens.fittable:
        return lens.model.replace("_", " ")
    theta = np.linspace(0, min(lens.frame_theta, math.pi / 2), 33)[1:]
    radius = lens.mean_radius(theta)
    if lens.ordinary:
        return "undistorted" if not any(lens.k) else "barrel" if radius[-1] < math.tan(theta[-1]) else "pincushion"
    return min(CLASSIC_TYPES, key=lambda kind: np.std(radius / CLASSIC_TYPES[kind](theta)))
