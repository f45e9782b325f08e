"""Recognising a frame that holds two fisheye pictures, as 360 and stereo cameras record."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.calibration.bars import BLACK
from fisheyerec.calibration.guess import Guesser
from fisheyerec.calibration.rim import Rim, find_rim, rim_from_map, solid_part, surround_contrast
from fisheyerec.geometry.annotations import Box
from fisheyerec.io.resize import shrink

LONGEST_SIDE, QUICK_SIDE = 2400, 800
USUAL_OFFSET, RIM_BAND, DARK_SHARE = 0.01, 0.05, 0.85  # of a square's side; of a radius; of what lies beyond
THRESHOLDS = (14, 32, 60)  # grey levels from the surround; glare fills the waist at a low one
WAIST = 0.75  # of the picture's breadth on either side
SAME_RADIUS = 0.1
LEAST_SPACING = 1.7  # between the centres, in radii; a sensor may cut a little from each circle


class CirclePair(NamedTuple):
    image: np.ndarray  # uint8 RGB (H, W, 3): the whole frame, with enough detail to match the circles
    rims: tuple[Rim, Rim]  # in its pixels


def find_circle_pair(picture: np.ndarray, small: np.ndarray, box: Box, guesser: Guesser | None) -> CirclePair | None:
    """Look for two image circles, side by side or stacked, within `box` of a `small` copy of the `picture`."""
    left, top, right, bottom = map(int, box)
    rims = _two_rims(np.ascontiguousarray(small[top:bottom, left:right]), guesser)
    if rims is None:
        return None
    scale = min(1, LONGEST_SIDE / max(picture.shape))
    image = shrink(picture, round(picture.shape[1] * scale), round(picture.shape[0] * scale))
    enlargement = np.divide(image.shape[1::-1], small.shape[1::-1])
    first, second = (replace(rim, centre=rim.centre + np.array([left, top])).scaled(enlargement) for rim in rims)
    return CirclePair(image, (first, second))


def has_two_circles(picture: np.ndarray) -> bool:
    """Look without a network, at uint8 RGB (H, W, 3) of any size."""
    scale = min(1, QUICK_SIDE / max(picture.shape))
    return _two_rims(shrink(picture, *(max(round(side * scale), 1) for side in picture.shape[1::-1])), None) is not None


def _two_rims(image: np.ndarray, guesser: Guesser | None) -> tuple[Rim, Rim] | None:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    if (contrast := surround_contrast(grey)) is None:
        return None
    masks = [solid_part(contrast, threshold) for threshold in THRESHOLDS]
    for axis in (1, 0):
        narrows = any(_has_waist(mask if axis else mask.T) for mask in masks)
        if narrows and (rims := _fitted_rims(image, axis, guesser) or _usual_rims(grey, axis)):
            return rims
    return None


def _fitted_rims(image: np.ndarray, axis: int, guesser: Guesser | None) -> tuple[Rim, Rim] | None:
    halves, along = [np.ascontiguousarray(half) for half in np.array_split(image, 2, axis)], 1 - axis  # x or y
    first = _rim(halves[0], guesser if _has_dark_corners(image) else None)
    second = first and _rim(halves[1], guesser)
    if not (first and second and abs(first.radius / second.radius - 1) < SAME_RADIUS):
        return None
    second = replace(second, centre=second.centre + np.eye(2)[along] * halves[0].shape[axis])
    return (first, second) if second.centre[along] - first.centre[along] > LEAST_SPACING * first.radii[along] else None


def _usual_rims(grey: np.ndarray, axis: int) -> tuple[Rim, Rim] | None:
    """Where glare or dark clothes hide the rims: circles that fill two squares, if all beyond them is black."""
    side = grey.shape[1 - axis]
    if abs(grey.shape[axis] / side - 2) > 0.02:
        return None
    centres = (side - 1) / 2 + np.array([0, side])[:, None] * np.eye(2)[1 - axis]
    first, second = (Rim(centre, np.full(2, side / 2), np.full(2, USUAL_OFFSET * side), 0, 0.01) for centre in centres)

    def within(rim: Rim, margin: float) -> np.ndarray:
        return rim.mask(grey.shape[1], grey.shape[0], margin) > 0

    beyond = ~(within(first, -RIM_BAND) | within(second, -RIM_BAND))
    rings = [within(rim, RIM_BAND) & ~within(rim, 3 * RIM_BAND) for rim in (first, second)]
    lit = all(np.median(grey[ring]) > BLACK for ring in rings)
    return (first, second) if lit and np.mean(grey[beyond] < BLACK) > DARK_SHARE else None


def _has_dark_corners(image: np.ndarray) -> bool:
    """Only then is a network worth asking: glare can hide a real camera's rim, but its surround is black."""
    return bool(np.median(image[[0, 0, -1, -1], [0, -1, 0, -1]]) < BLACK)


def _has_waist(mask: np.ndarray) -> bool:
    """Say whether the picture in `mask` (h, w) narrows at the middle column, which one circle cannot."""
    breadth = (np.maximum.accumulate(mask) & np.maximum.accumulate(mask[::-1])[::-1]).sum(0)
    eighths = np.array_split(breadth, 8)
    middle = breadth[round(0.48 * len(breadth)) : round(0.52 * len(breadth))].min()
    return bool(middle < WAIST * min(np.concatenate(eighths[1:3]).max(), np.concatenate(eighths[5:7]).max()))


def _rim(half: np.ndarray, guesser: Guesser | None) -> Rim | None:
    grey = cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
    return find_rim(grey) or (rim_from_map(guesser.guess(half), grey) if guesser else None)
