"""The panorama: an upright Mercator strip, which keeps shapes."""

import math
from typing import NamedTuple

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Mercator
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.limits import LARGEST_SIDE, check_size
from fisheyerec.geometry.warp import Warp

POLE_GAP = math.radians(30)  # a strip ends this far from straight down and straight up
LEAST_RING = math.radians(35)  # a camera whose picture does not reach so far all around a pole gets no ring
ARC_HEIGHT = math.radians(80)  # of a wall camera's strip, about its aim
GRID_STEP = math.radians(1)


class Strip(NamedTuple):
    """A part of the sphere: its `span` in radians about the heading, and its edges in Mercator's height."""

    span: float
    top: float
    bottom: float
    pixels_per_radian: float  # at which it keeps about the source's detail


def find_strip(lens: Lens, rotation: np.ndarray, attitude: Attitude, whole: bool) -> Strip:
    """Return the largest strip with no blank pixel, or one that holds the `whole` picture."""
    if lens.sees_all:
        return Strip(math.tau, -_height(POLE_GAP), _height(POLE_GAP), lens.focal)
    pole = math.copysign(1, -attitude.pitch)  # 1 if the camera looks down, and -1 if up
    edge = lens.edge_rays() @ rotation
    from_pole = np.arccos((pole * edge[:, 1]).clip(-1, 1))
    pixel, valid = lens.project(pole * rotation[:, 1])
    if attitude.is_steep or (valid and lens.bounds.holds(pixel) and from_pole.min() > LEAST_RING):
        return _ring(lens, pole, max(float(from_pole.max() if whole else from_pole.min()), 1e-3))
    return _arc(lens, attitude.from_world(), whole)


def strip_warp(lens: Lens, rotation: np.ndarray, strip: Strip, size: tuple[int, int] | None) -> Warp:
    """A `size` of another aspect keeps the edge that is nearer the horizon of a ring, and the middle of an arc."""
    width = size[0] if size else min(2 * max(round(strip.span * strip.pixels_per_radian / 2), 1), LARGEST_SIDE)
    focal = width / strip.span
    height = size[1] if size else 2 * max(round((strip.bottom - strip.top) * focal / 2), 1)
    check_size(width, height, "the panorama")
    inset = focal / 500
    if strip.bottom >= _height(POLE_GAP) > -strip.top:
        cy = -strip.top * focal - 0.5 - inset
    elif -strip.top >= _height(POLE_GAP) > strip.bottom:
        cy = height - 0.5 - strip.bottom * focal + inset
    else:
        cy = (height - 1) / 2 - (strip.top + strip.bottom) / 2 * focal
    return Warp(lens, Mercator(width, height, focal, focal, (width - 1) / 2, cy), rotation)


def _height(from_below: float) -> float:
    return math.log(1 / math.tan(min(from_below, 3) / 2))


def _ring(lens: Lens, pole: float, outer: float) -> Strip:
    top, bottom = sorted(pole * _height(angle) for angle in (outer, min(POLE_GAP, outer / 2)))
    radius = lens.fx * lens.mean_radius(np.array([min(0.75 * outer, lens.frame_theta)])).item()
    return Strip(math.tau, top, bottom, radius)


def _arc(lens: Lens, rotation: np.ndarray, whole: bool) -> Strip:
    """Search a grid over the sphere, for a strip that is symmetric about the heading."""
    columns, rows = round(math.pi / GRID_STEP), int(_height(POLE_GAP) / GRID_STEP)
    grid = Mercator(2 * columns + 1, 2 * rows + 1, 1 / GRID_STEP, 1 / GRID_STEP, columns, rows)
    pixels, valid = Warp(lens, grid, rotation).locate(pixel_grid(*grid.size))
    shown = valid & lens.bounds.holds(pixels)
    if not whole:
        latitudes = grid.latitude_at(np.arange(-rows, rows + 1) * GRID_STEP)
        shown[np.abs(latitudes - math.asin(rotation[2, 1])) > ARC_HEIGHT / 2] = False
    right, left = shown[:, columns:], shown[:, columns::-1]
    if whole:
        reaches = ((right | left) * np.arange(columns + 1)).max(1)
        half_span, (first, last) = reaches.max(), np.flatnonzero(reaches >= min(reaches.max(), 1))[[0, -1]]
    else:
        reaches = np.logical_and.accumulate(right & left, 1).sum(1) - 1
        # For each first and last row, the least reach between them.
        lengths = np.arange(len(reaches)) - np.arange(len(reaches))[:, None]
        least = np.minimum.accumulate(np.where(lengths >= 0, reaches, columns), 1).clip(0)
        first, last = np.unravel_index((least**2 * lengths.clip(0)).argmax(), least.shape)  # width counts twice
        half_span = least[first, last]
    if not half_span or first == last:
        raise FisheyeError("this view shows nothing of the picture; turn it less")
    edges = (np.array([first, last]) - rows) * GRID_STEP
    return Strip(float(2 * half_span * GRID_STEP), float(edges[0]), float(edges[1]), lens.focal)
