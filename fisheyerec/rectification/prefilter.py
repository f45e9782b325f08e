"""Blurring a source only where, and only as much as, a view shrinks it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.warp import Locate, in_frame

FIRST_SHRINK, LEVEL_RATIO, LEVELS = 1.25, 1.4, 8
GRID = 48


@dataclass(frozen=True)
class Patch:
    """A part of the source to blur. Later patches lie within earlier ones and blur more."""

    window: tuple[slice, slice]
    mask: np.ndarray  # uint8, over the window
    kernel: np.ndarray  # (K,), odd


def shrink_factors(
    locate: Locate, width: int, height: int, source_size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return source positions (G, G, 2) over the output, and the source pixels per output pixel there (G, G).

    The factor is that of the most shrunken direction, and NaN where the output is blank.
    """
    grid = pixel_grid(GRID, GRID) / (GRID - 1) * [width - 1, height - 1]
    (here, right, below), valid = locate(grid + np.array([[0, 0], [0.25, 0], [0, 0.25]])[:, None, None])
    (a, c), (b, d) = np.moveaxis(4 * (right - here), -1, 0), np.moveaxis(4 * (below - here), -1, 0)
    factor = (np.hypot(a + d, c - b) + np.hypot(a - d, c + b)) / 2
    return here, np.where(valid.all(0) & in_frame(here, *source_size), factor, np.nan)


def plan_patches(positions: np.ndarray, factors: np.ndarray, source_size: tuple[int, int]) -> list[Patch]:
    """Turn `shrink_factors` into patches."""
    patches = []
    for level in range(LEVELS):
        threshold = FIRST_SHRINK * LEVEL_RATIO**level
        region = (factors > threshold).astype(np.uint8)
        if not region.any():
            break
        region = cv2.dilate(region, np.ones((3, 3), np.uint8)) & np.isfinite(factors)
        contours = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        polygons = [positions[contour[:, 0, 1], contour[:, 0, 0]].round().astype(np.int32) for contour in contours]
        sigma = 0.55 * math.sqrt(threshold**2 * LEVEL_RATIO - 1)
        kernel = cv2.getGaussianKernel(2 * max(round(2.2 * sigma), 1) + 1, sigma, cv2.CV_32F)[:, 0]
        corners = np.concatenate(polygons)
        left, top = np.maximum(corners.min(0) - len(kernel), 0).tolist()
        right, bottom = np.minimum(corners.max(0) + len(kernel), source_size).tolist()
        mask = cv2.fillPoly(np.zeros((bottom - top, right - left), np.uint8), polygons, 1, offset=(-left, -top))
        cv2.polylines(mask, [polygon - (left, top) for polygon in polygons], True, 1, 4)
        patches.append(Patch((slice(top, bottom), slice(left, right)), mask, kernel))
    return patches


def prefilter(image: np.ndarray, patches: list[Patch]) -> np.ndarray:
    """Return (H, W, ...) with the patches blurred; `image` itself if there are none."""
    result = image.copy() if patches else image
    for patch in patches:
        blurred = cv2.sepFilter2D(image[patch.window], -1, patch.kernel, patch.kernel)
        cv2.copyTo(blurred, patch.mask, result[patch.window])
    return result
