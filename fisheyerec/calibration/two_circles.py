"""Recognising a frame that holds two fisheye pictures, as 360 and stereo cameras record."""

import cv2
import numpy as np

from fisheyerec.calibration.guess import Guesser
from fisheyerec.calibration.rim import Rim, find_rim, rim_from_map, solid_part, surround_contrast

THRESHOLDS = (14, 32, 60)  # grey levels from the surround; glare fills the waist at a low one
WAIST = 0.75  # of the picture's breadth on either side
SAME_RADIUS = 0.1
LEAST_SPACING = 1.7  # between the centres, in radii; a sensor may cut a little from each circle


def has_two_circles(image: np.ndarray, guesser: Guesser | None) -> bool:
    """Say whether uint8 RGB (H, W, 3) shows two image circles, side by side or one above the other."""
    contrast = surround_contrast(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    if contrast is None:
        return False
    masks = [solid_part(contrast, threshold) for threshold in THRESHOLDS]
    for axis in (1, 0):
        if any(_has_waist(mask if axis else mask.T) for mask in masks):
            first, second = (_rim(np.ascontiguousarray(half), guesser) for half in np.array_split(image, 2, axis))
            if first and second and abs(first.radius / second.radius - 1) < SAME_RADIUS:
                along = 1 - axis  # x or y
                spacing = image.shape[axis] / 2 + second.centre[along] - first.centre[along]
                if spacing > LEAST_SPACING * first.radii[along]:
                    return True
    return False


def _has_waist(mask: np.ndarray) -> bool:
    """Say whether the picture in `mask` (h, w) narrows at the middle column, which one circle cannot."""
    breadth = (np.maximum.accumulate(mask) & np.maximum.accumulate(mask[::-1])[::-1]).sum(0)
    eighths = np.array_split(breadth, 8)
    middle = breadth[round(0.48 * len(breadth)) : round(0.52 * len(breadth))].min()
    return bool(middle < WAIST * min(np.concatenate(eighths[1:3]).max(), np.concatenate(eighths[5:7]).max()))


def _rim(half: np.ndarray, guesser: Guesser | None) -> Rim | None:
    grey = cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
    return find_rim(grey) or (rim_from_map(guesser.guess(half), grey) if guesser else None)
