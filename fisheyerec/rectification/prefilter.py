"""Blurring a source only where, and only as much as, a view shrinks it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.geometry.arrays import length, point_grid
from fisheyerec.geometry.maps import Locate
from fisheyerec.geometry.warp import in_frame

FIRST_SHRINK, LEVEL_RATIO, LEVELS = 1.25, 1.4, 8
GRID = 48
NUDGE = 0.25  # output pixels, over which a derivative is taken
PROBES = (0, 0), (NUDGE, 0), (0, NUDGE)
JUMP = 3  # times the distance that the shrink factor explains


@dataclass(frozen=True)
class Patch:
    """A part of the source to blur. Later patches lie within earlier ones and blur more."""

    window: tuple[slice, slice]
    mask: np.ndarray  # uint8, over the window
    kernel: np.ndarray  # (K,), odd


def shrink_factors(
    locate: Locate, size: tuple[int, int], source_size: tuple[int, int], tiled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return source positions (T, G, G, 2) over the output, and the source pixels per output pixel there (T, G, G).

    The factor is that of the most shrunken direction, and NaN where the output is blank. T is 1, or if the output is
    `tiled` 4: one grid for each quarter.
    """
    across = 2 if tiled else 1
    width, height = (side / across for side in size)
    spacing = (width - 1) / (GRID - 1), (height - 1) / (GRID - 1)
    x, y = (np.arange(GRID) * step for step in spacing)
    corners = [(column * width, row * height) for row in range(across) for column in range(across)]
    grids = [[point_grid(x + left + dx, y + top + dy) for left, top in corners] for dx, dy in PROBES]
    (here, right, below), valid = locate(np.array(grids))
    # The Jacobian's larger singular value.
    (a, c), (b, d) = ((moved[..., 0], moved[..., 1]) for moved in (right - here, below - here))
    factor = (length(a + d, c - b) + length(a - d, c + b)) / (2 * NUDGE)
    shown = valid.all(0) & in_frame(here, *source_size)
    if (factor > FIRST_SHRINK).any():
        shown &= ~_beside_jumps(here, factor, spacing)
    return here, np.where(shown, factor, np.nan)


def _beside_jumps(positions: np.ndarray, factors: np.ndarray, spacing: tuple[float, float]) -> np.ndarray:
    """Say which points (T, G, G) lie next to the seam between two circles, or to a part that is kept unwarped."""
    x, y, beside = positions[..., 0], positions[..., 1], np.zeros(factors.shape, bool)
    across, down = (np.s_[:, :, :-1], np.s_[:, :, 1:]), (np.s_[:, :-1], np.s_[:, 1:])
    for (one, following), step in ((across, spacing[0]), (down, spacing[1])):
        distances = length(x[following] - x[one], y[following] - y[one])
        jumps = distances > JUMP * step * np.minimum(factors[one], factors[following]) + 1
        beside[one] |= jumps
        beside[following] |= jumps
    return beside


def plan_patches(
    positions: np.ndarray, factors: np.ndarray, source_size: tuple[int, int], sharp: list[np.ndarray]
) -> list[Patch]:
    """Turn `shrink_factors` into patches, which spare the rectangles with the `sharp` corners (4, 2)."""
    patches = []
    for level in range(LEVELS):
        threshold = FIRST_SHRINK * LEVEL_RATIO**level
        if not (factors > threshold).any():
            break
        outlines = [part for tile in zip(positions, factors, strict=True) for part in _outlines(*tile, threshold)]
        sigma = 0.55 * math.sqrt(threshold**2 * LEVEL_RATIO - 1)
        kernel = cv2.getGaussianKernel(2 * max(round(2.2 * sigma), 1) + 1, sigma, cv2.CV_32F)[:, 0]
        corners = np.concatenate([polygon for polygons in outlines for polygon in polygons])
        left, top = np.maximum(corners.min(0) - len(kernel), 0).tolist()
        right, bottom = np.minimum(corners.max(0) + len(kernel), source_size).tolist()
        mask = np.zeros((bottom - top, right - left), np.uint8)
        for polygons in outlines:  # one at a time, since overlaps would cancel
            cv2.fillPoly(mask, polygons, 1, offset=(-left, -top))
            cv2.polylines(mask, [polygon - (left, top) for polygon in polygons], True, 1, 4)
        for rectangle in sharp:
            cv2.rectangle(
                mask, np.int32(rectangle.min(0) - (left, top)), np.int32(rectangle.max(0) - (left, top) + 1), 0, -1
            )
        patches.append(Patch((slice(top, bottom), slice(left, right)), mask, kernel))
    return patches


def _outlines(positions: np.ndarray, factors: np.ndarray, threshold: float) -> Iterator[list[np.ndarray]]:
    """For each part of a grid that shrinks by more than `threshold`, yield the polygons around it and its holes."""
    region = cv2.dilate((factors > threshold).astype(np.uint8), np.ones((3, 3), np.uint8)) & np.isfinite(factors)
    count, parts = cv2.connectedComponents(region)
    for part in range(1, count):
        contours = cv2.findContours((parts == part).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        yield [positions[contour[:, 0, 1], contour[:, 0, 0]].round().astype(np.int32) for contour in contours]


def prefilter(image: np.ndarray, patches: list[Patch], in_place: bool) -> np.ndarray:
    """Return (H, W, ...) with the patches blurred; `image` itself if there are none."""
    blurs = [cv2.sepFilter2D(image[patch.window], -1, patch.kernel, patch.kernel) for patch in patches]
    result = image.copy() if patches and not in_place else image
    for patch, blurred in zip(patches, blurs, strict=True):
        cv2.copyTo(blurred, patch.mask, result[patch.window])
    return result
