"""Conversion between lens models, the classic fisheye types, and lenses as plain dicts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Box, Confidence, Fisheye, Lens, Pinhole, Radial
from fisheyerec.geometry.orientation import ORIENTATIONS

LENS_VERSION = 1
MODELS: dict[str, type[Lens]] = {kind.model: kind for kind in (Fisheye, Pinhole, Radial)}
CLASSIC_TYPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "equidistant": lambda theta: theta,
    "equisolid": lambda theta: 2 * np.sin(theta / 2),
    "stereographic": lambda theta: 2 * np.tan(theta / 2),
    "orthographic": np.sin,
}
MAX_CONVERSION_ERROR = 1e-3  # of the diagonal


def fit_series(theta: np.ndarray, wanted: np.ndarray, first_power: int, count: int) -> tuple[float, ...]:
    """Return the `count` coefficients, of every second power from `first_power`, that best give `wanted` (N,)."""
    top, powers = theta.max(), first_power + 2 * np.arange(count)
    solution = np.linalg.lstsq((theta[:, None] / top) ** powers, wanted, rcond=None)[0]
    return tuple((solution / top**powers).tolist())


def fit_coefficients(theta: np.ndarray, radius: np.ndarray) -> tuple[float, ...]:
    """Return the four fisheye coefficients that best give `radius` (N,), in focal lengths, at `theta` (N,)."""
    return fit_series(theta, radius - theta, first_power=3, count=4)


def frame_theta(lens: Lens) -> float:
    """Return the widest angle that the picture shows, in radians."""
    return float(lens.corner_thetas().max())


def convert(lens: Lens, model: str) -> Lens:
    """Return `lens` in another model. Refuses when that would move a pixel by over 0.1% of the diagonal."""
    if model not in MODELS:
        raise FisheyeError(f"unknown lens model {model!r}; choose from {', '.join(MODELS)}")
    if lens.model == model:
        return lens
    theta = np.linspace(0, frame_theta(lens), 201)[1:]
    radius = lens.radius_at(theta)
    result = MODELS[model](**{**vars(lens), "k": ()})
    if model == Fisheye.model:
        return replace(result, k=fit_coefficients(theta, radius))  # the common currency, so never refused
    for count in (2, 3) if model == Radial.model else (0,):
        if count:
            tangent = np.tan(np.minimum(theta, 1.55))
            powers = (tangent * 2 * lens.fx / lens.diagonal)[:, None] ** (2 * np.arange(count) + 2)
            weight = radius**2 / tangent  # turns an error in the divisor into pixels
            k = np.linalg.lstsq(powers * weight[:, None], (tangent / radius - 1) * weight, rcond=None)[0]
            result = replace(result, k=tuple(float(value) for value in k))
        if np.abs(result.radius_at(theta) - radius).max() * lens.fx <= MAX_CONVERSION_ERROR * lens.diagonal:
            return result
    raise FisheyeError(f"the {model} model cannot express this {lens.fov_deg:.0f} degree {lens.model} lens")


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
    """Name a lens: undistorted, barrel, pincushion, or the nearest classic fisheye type."""
    if isinstance(lens, Pinhole):
        return "undistorted"
    theta = np.linspace(0, min(frame_theta(lens), math.pi / 2), 33)[1:]
    radius = lens.radius_at(theta)
    if isinstance(lens, Radial):
        return "barrel" if radius[-1] < math.tan(theta[-1]) else "pincushion"
    return min(CLASSIC_TYPES, key=lambda kind: np.std(radius / CLASSIC_TYPES[kind](theta)))


def lens_to_dict(lens: Lens, model: str | None = None) -> dict[str, Any]:
    lens = convert(lens, model or lens.model)
    content: dict[str, Any] = {"version": LENS_VERSION, "model": lens.model, "width": lens.width, "height": lens.height}
    content |= {name: float(getattr(lens, name)) for name in ("fx", "fy", "cx", "cy")}
    if not isinstance(lens, Pinhole):
        padding = 4 - len(lens.k) if isinstance(lens, Fisheye) else 0
        content["k"] = [float(value) for value in lens.k] + [0.0] * padding
    if lens.max_theta_deg is not None:
        content["max_theta_deg"] = float(lens.max_theta_deg)
    if lens.focal_assumed:
        content["focal_assumed"] = True
    if lens.picture_box:
        content["picture_box"] = [float(edge) for edge in lens.picture_box]
    if lens.orientation:
        content["orientation"] = lens.orientation
    if lens.confidence:
        stated = {name: value for name, value in asdict(lens.confidence).items() if value is not None}
        content["confidence"] = stated | {"fov_interval_deg": list(lens.confidence.fov_interval_deg)}
    return content


def lens_from_dict(content: Mapping[str, Any]) -> Lens:
    """Build a lens from a lens file's content. Unknown keys are ignored."""
    version, model = content.get("version", 1), content.get("model")
    if version != LENS_VERSION:
        raise FisheyeError(f"lens version {version!r} is not supported; this release reads version {LENS_VERSION}")
    if not isinstance(model, str) or model not in MODELS:
        raise FisheyeError(f"lens model {model!r} is not supported; choose from {', '.join(MODELS)}")
    width, height, fx, fy, cx, cy = (_number(content.get(n), n) for n in ("width", "height", "fx", "fy", "cx", "cy"))
    if min(width, height) < 1 or width % 1 or height % 1 or min(fx, fy) <= 0:
        raise FisheyeError("the lens's width and height must be positive whole numbers, and fx and fy positive")
    listed = content.get("k", [] if model == Pinhole.model else None)
    if not isinstance(listed, list | tuple):
        raise FisheyeError("the lens's k must be a list of coefficients")
    k = tuple(_number(value, "k") for value in listed)
    if (model == Fisheye.model and len(k) > 4) or (model == Pinhole.model and any(k)):
        raise FisheyeError(f"the {model} model does not take these {len(k)} coefficients")
    circle = content.get("max_theta_deg")
    if circle is not None and not 0 < (circle := _number(circle, "max_theta_deg")) <= 180:
        raise FisheyeError("the lens's max_theta_deg must be above 0 and at most 180")
    assumed = content.get("focal_assumed") is True
    confidence = _confidence(content.get("confidence"))
    box = _picture_box(content.get("picture_box"))
    orientation = content.get("orientation") if content.get("orientation") in ORIENTATIONS else None
    return MODELS[model](int(width), int(height), fx, fy, cx, cy, k, circle, assumed, confidence, box, orientation)


def _picture_box(stated: object) -> Box | None:
    if stated is None:
        return None
    if isinstance(stated, list | tuple) and len(stated) == 4:
        box = Box(*(_number(edge, "picture_box") for edge in stated))
        if min(box.size) > 0:
            return box
    raise FisheyeError("the lens's picture_box must be left, top, right, bottom, with something between them")


def _confidence(stated: Any) -> Confidence | None:
    if stated is None:
        return None
    try:
        low, high = stated["fov_interval_deg"]
        interval = float(low), float(high)
        return Confidence(str(stated["level"]), interval, float(stated["bend_px"]), stated.get("reason"))
    except (KeyError, TypeError, ValueError):
        raise FisheyeError("the lens's confidence needs level, fov_interval_deg (two numbers) and bend_px") from None


def _number(value: Any, name: str) -> float:
    if value is None:
        raise FisheyeError(f"the lens has no {name}")
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not math.isfinite(value):
        raise FisheyeError(f"the lens's {name} must be a finite number, not {value!r}")
    return float(value)
