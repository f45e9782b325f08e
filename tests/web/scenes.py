"""A picture that is refused until someone traces its lines."""

from functools import cache

import cv2
import numpy as np

from fisheyerec.geometry.classic import classic_lens

LENS = classic_lens("equisolid", 150, 640, 480)
ENDS = [((0.08, 0.15), (0.9, 0.12)), ((0.1, 0.88), (0.92, 0.82)), ((0.12, 0.1), (0.08, 0.85))]  # shares of the frame


def line(ends, count):
    """Points (count, 2) along the image of a straight line."""
    first, last = LENS.unproject(np.array(ends) * LENS.size)[0]
    along = np.linspace(0, 1, count)[:, None]
    return LENS.project(first * (1 - along) + last * along)[0]


def clicks(error=1.0):
    """Three points on each line, as a hand would place them."""
    random = np.random.default_rng(0)
    return [(line(ends, 3) + random.normal(0, error, (3, 2))).tolist() for ends in ENDS]


@cache
def hoops():
    """Ellipses and nothing straight, in uint8 RGB."""
    random, image = np.random.default_rng(0), np.full((960, 1280, 3), 150, np.uint8)
    for _ in range(25):
        centre, axes = random.integers(0, (1280, 960)).tolist(), random.integers(70, 600, 2).tolist()
        colour = random.uniform(60, 255, 3).tolist()
        cv2.ellipse(image, centre, axes, random.uniform(0, 180), 0, 360, colour, 7, cv2.LINE_AA)
    return cv2.resize(image, LENS.size, interpolation=cv2.INTER_AREA)
