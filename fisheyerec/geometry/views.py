"""Choosing the camera that a rectified picture appears to come from."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Number, pixel_grid
from fisheyerec.geometry.lens_models import Cylindrical, Equirectangular, Mercator, Pinhole, Stereographic
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.geometry.symmetric import SymmetricLens
from fisheyerec.geometry.warp import Warp, in_frame, outline

CAMERAS: dict[str, type[Lens]] = {
    "perspective": Pinhole,
    "cylindrical": Cylindrical,
    "stereographic": Stereographic,
    "equirectangular": Equirectangular,
    "panorama": Mercator,
}
FILL_DIAGONAL_DEG, ALL_DIAGONAL_DEG = 135, 165  # a perspective view smears beyond these
PANORAMA_START = math.radians(30)
LOOKING_DOWN = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # the strip's "down" is the lens's axis
LARGEST_SIDE, MOST_PIXELS = 32766, 300_000_000


@dataclass(frozen=True)
class View:
    """What to show. Angles are in degrees; `fov` is across the width, and overrides `framing`."""

    projection: str = "perspective"
    fov: float | None = None
    size: tuple[int, int] | None = None
    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    framing: str = "fill"  # "fill" leaves no blank pixels; "all" keeps everything

    def __post_init__(self) -> None:
        if self.projection not in CAMERAS:
            raise FisheyeError(f"unknown projection {self.projection!r}; choose from {', '.join(CAMERAS)}")
        if self.framing not in ("fill", "all"):
            raise FisheyeError(f"unknown framing {self.framing!r}; use fill or all")
        widest = {"perspective": 179, "stereographic": 350}.get(self.projection, 360)
        if self.fov is not None and not 1 <= self.fov <= widest:
            raise FisheyeError(f"a {self.projection} view's fov must be from 1 to {widest} degrees, not {self.fov:g}")
        if not np.isfinite([self.yaw, self.pitch, self.roll]).all():
            raise FisheyeError("yaw, pitch and roll must be finite numbers")
        if self.size is not None:
            check_size(*self.size, "the output")


def check_size(width: int, height: int, what: object) -> None:
    if not 1 <= min(width, height) <= max(width, height) <= LARGEST_SIDE or width * height > MOST_PIXELS:
        raise FisheyeError(
            f"{what}: {width}x{height} is outside the limits (sides of 1 to {LARGEST_SIDE}, {MOST_PIXELS // 10**6} MP)"
        )


def view_warp(lens: Lens, view: View) -> Warp:
    """Return the warp from `lens` to the camera that `view` describes."""
    warp = _view_warp(lens, view)
    if (view.yaw or view.pitch or view.roll) and not (kept_share(warp) or kept_share(warp.inverse)):
        raise FisheyeError("this view shows nothing of the picture; use less yaw, pitch or roll")
    return warp


def _view_warp(lens: Lens, view: View) -> Warp:
    rotation = rotation_matrix(view.yaw, view.pitch, view.roll)
    if view.projection == "panorama":
        return _panorama(lens, view, LOOKING_DOWN @ rotation)
    if lens.ordinary and not any(lens.k) and not lens.is_skewed and view == View():
        return Warp(lens, lens)
    width, height = view.size or (lens.width, lens.height)

    def camera(focal: Number) -> Lens:
        return CAMERAS[view.projection](width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def focal_across(degrees: float, pixels: float) -> float:
        unit, half = camera(1.0), math.radians(degrees) / 2
        return pixels / 2 / (float(unit.radius_at(np.array(half))) if isinstance(unit, SymmetricLens) else half)

    if view.fov is not None:
        return Warp(lens, camera(focal_across(view.fov, width)), rotation)
    widest = focal_across(350 if view.projection == "stereographic" else 360, width)
    if view.projection == "perspective":
        cap = FILL_DIAGONAL_DEG if view.framing == "fill" else ALL_DIAGONAL_DEG
        widest = focal_across(cap, math.hypot(width, height))
    if view.framing == "all":
        pixels, valid = camera(1.0).project(_picture_edge(lens) @ rotation)
        extent = np.abs(pixels - [(width - 1) / 2, (height - 1) / 2]) / [width / 2, height / 2]
        return Warp(lens, camera(max(1 / extent.max(), widest) if valid.all() else widest), rotation)

    def filled(focals: np.ndarray, per_side: int) -> np.ndarray:
        pixels, valid = Warp(lens, camera(focals[:, None]), rotation).locate(outline(width, height, per_side))
        return (valid & in_frame(pixels - (lens.bounds.left, lens.bounds.top), *lens.bounds.size, 0)).all(1)

    return Warp(lens, camera(_least_focal(filled, widest)), rotation)


def _least_focal(filled: Callable[[np.ndarray, int], np.ndarray], least: float) -> float:
    """Return the least focal length, from `least` up, at which the view has no blank pixel."""
    if filled(np.array([least]), 257)[0]:
        return least
    low, high = least, 400 * least
    for _ in range(3):
        focals = np.geomspace(low, high, 24)
        good = np.logical_and.accumulate(filled(focals, 17)[::-1])[::-1]
        if not good.any():
            raise FisheyeError("the view points outside the picture; use less yaw or pitch, or give a field of view")
        low, high = focals[max(int(good.argmax()) - 1, 0)], focals[good.argmax()]
    growth = 1e-4
    while growth < 1 and not filled(np.array([high]), 257)[0]:  # the sparse outline can miss the tightest spot
        high, growth = high * (1 + growth), 1.5 * growth
    return float(high)


def _picture_edge(lens: Lens) -> np.ndarray:
    """Return rays (N, 3) around the picture: its frame, or its image circle where that comes first."""
    return lens.nearest_rays(outline(*lens.bounds.size, 129) + np.array([lens.bounds.left, lens.bounds.top]))


def _panorama(lens: Lens, view: View, rotation: np.ndarray) -> Warp:
    """Unroll the ring around the axis, with its outer edge at the top. Yaw moves the seam."""
    angles = np.arccos((_picture_edge(lens) @ rotation)[:, 1].clip(-1, 1))
    outer = float(angles.min() if view.framing == "fill" else angles.max())
    outer = max(outer, 1e-3)
    inner = min(PANORAMA_START, outer / 2)
    top, bottom = (math.log(1 / math.tan(min(angle, 3) / 2)) for angle in (outer, inner))
    span = math.radians(view.fov or 360)
    radius = lens.fx * lens.mean_radius(np.array([min(0.75 * outer, lens.frame_theta)])).item()
    width = view.size[0] if view.size else min(2 * max(round(span * radius / 2), 1), LARGEST_SIDE)
    focal = width / span
    height = view.size[1] if view.size else 2 * max(round((bottom - top) * focal / 2), 1)
    check_size(width, height, "the panorama")
    return Warp(
        lens, Mercator(width, height, focal, focal, (width - 1) / 2, -top * focal - 0.5 - focal / 500), rotation
    )


def kept_share(warp: Warp) -> float:
    """Return the share of the source's picture that the view shows."""
    source, target = warp.source, warp.target
    rays, seen = source.unproject((pixel_grid(24, 24) + 0.5) / 24 * [source.width, source.height] - 0.5)
    pixels, valid = target.project(rays[seen] @ warp.rotation)
    return float((valid & in_frame(pixels, target.width, target.height)).sum() / max(seen.sum(), 1))
