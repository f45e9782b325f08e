"""Choosing how much of a lens's picture one view shows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Number, outline
from fisheyerec.geometry.lens_models import Cylindrical, Equirectangular, Panini, Pinhole, Stereographic
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.warp import Warp

CAMERAS: dict[str, type[Lens]] = {
    "perspective": Pinhole,
    "cylindrical": Cylindrical,
    "stereographic": Stereographic,
    "equirectangular": Equirectangular,
    "panini": Panini,
}
WIDEST_DEG = {"perspective": 179, "stereographic": 350, "panini": 300}  # across; the others reach 360
FILL_DIAGONAL_DEG, ALL_DIAGONAL_DEG = 135, 165  # a perspective view smears beyond these
PANINI_FILL_DEG = 170
SLIDES = (0, -0.075, 0.075, -0.15, 0.15, -0.225, 0.225, -0.3, 0.3)  # of a shifted frame off its aim, in heights
SPARSE, DENSE = 17, 257  # points on each side of a frame, to search for a focal length and to confirm it
SHARES = np.linspace(0, 1, 24)  # of the range that each round of that search tries
WORTH_SLIDING = 0.98  # a frame that is further off its aim must have a focal length this much shorter


@dataclass(frozen=True)
class Frame:
    """A view whose focal length is still open."""

    lens: Lens
    projection: str
    size: tuple[int, int]
    rotation: np.ndarray  # (3, 3): from the view's rays to the lens's
    rise: float | None = None  # degrees above the view's axis that the frame is shifted to, as by a shift lens

    def across(self, degrees: float) -> Warp:
        return self._warp(self._focal_across(degrees, self.size[0]))

    def filled(self) -> Warp:
        """Return the widest view with no blank pixel."""
        least = self._least_focal(FILL_DIAGONAL_DEG, PANINI_FILL_DEG)
        best_focal, best_slide = math.inf, 0.0
        for slide in SLIDES if self.rise is not None else (0,):
            focal = _least_filling(partial(self._is_filled, slide=slide), least)
            if focal < WORTH_SLIDING * best_focal:
                best_focal, best_slide = focal, slide
            if focal == least:
                break
        return self._warp(best_focal, best_slide)

    def whole(self) -> Warp:
        """Return the narrowest view that holds all of the picture."""
        least, (width, height) = self._least_focal(ALL_DIAGONAL_DEG, WIDEST_DEG["panini"]), self.size
        pixels, valid = self._warp(1.0).target.project(self.lens.edge_rays() @ self.rotation)
        extent = np.abs(pixels - [(width - 1) / 2, (height - 1) / 2]) / [width / 2, height / 2]
        return self._warp(max(1 / extent.max(), least) if valid.all() and not self.lens.sees_all else least)

    def _warp(self, focal: Number, slide: float = 0) -> Warp:
        (width, height), rise = self.size, math.radians(self.rise or 0)
        shift = self._unit_pixel(0, -math.sin(rise), math.cos(rise))[1] * focal + slide * height if rise or slide else 0
        camera = CAMERAS[self.projection](width, height, focal, focal, (width - 1) / 2, (height - 1) / 2 - shift)
        return Warp(self.lens, camera, self.rotation)

    def _unit_pixel(self, *ray: float) -> list[float]:
        pixel: list[float] = CAMERAS[self.projection](1, 1, 1.0, 1.0, 0.0, 0.0).project(np.array(ray))[0].tolist()
        return pixel

    def _focal_across(self, degrees: float, pixels: float) -> float:
        half = math.radians(degrees) / 2
        return pixels / 2 / self._unit_pixel(math.sin(half), 0, math.cos(half))[0]

    def _least_focal(self, perspective_diagonal: float, panini_across: float) -> float:
        if self.projection == "perspective":
            return self._focal_across(perspective_diagonal, math.hypot(*self.size))
        widest = panini_across if self.projection == "panini" else WIDEST_DEG.get(self.projection, 360)
        return self._focal_across(widest, self.size[0])

    def _is_filled(self, focals: np.ndarray, per_side: int, slide: float) -> np.ndarray:
        pixels, valid = self._warp(focals[:, None], slide).locate(outline(*self.size, per_side))
        return (valid & (self.lens.sees_all or self.lens.bounds.holds(pixels))).all(1)


def _least_filling(filled: Callable[[np.ndarray, int], np.ndarray], least: float) -> float:
    """Return the least focal length, from `least` up, at which the view has no blank pixel."""
    low, high = least, 400 * least
    for _ in range(3):
        focals = low * (high / low) ** SHARES
        passed = filled(focals, SPARSE)
        if low == least and passed[0] and filled(focals[:1], DENSE)[0]:
            return least
        good = np.logical_and.accumulate(passed[::-1])[::-1]
        if not good.any():
            raise FisheyeError("the view points outside the picture; turn it less, or give a field of view")
        low, high = focals[max(int(good.argmax()) - 1, 0)], focals[good.argmax()]
    growth = 1e-4
    while growth < 1 and not filled(np.array([high]), DENSE)[0]:  # the sparse outline can miss the tightest spot
        high, growth = high * (1 + growth), 1.5 * growth
    return float(high)
