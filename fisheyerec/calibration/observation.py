"""What calibration keeps of each picture: its bars, its rim, a network's guess, and its arcs."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fisheyerec.calibration.arcs import Arcs, scene_arcs
from fisheyerec.calibration.bars import find_picture_box
from fisheyerec.calibration.guess import WIDE_BULGE, Guess, Guesser
from fisheyerec.calibration.rim import Rim, choose_rim, find_rim, rim_from_map
from fisheyerec.calibration.sources import Shot
from fisheyerec.calibration.two_circles import CirclePair, find_circle_pair
from fisheyerec.geometry.annotations import Box
from fisheyerec.io.resize import shrink

WORKING_DIAGONAL = 1400
RIM_MARGIN = 0.035  # of its radius; no edge this near the rim is used


@dataclass(frozen=True)
class Observation:
    """Positions are pixels of the whole frame at the working `size`."""

    size: tuple[int, int]
    box: Box
    guess: Guess | None  # about the picture in `box`
    rim: Rim | None
    circle_pair: CirclePair | None
    arcs: list[Arcs]  # at each blur that found any
    exif_focal: float | None  # in diagonals of the frame


def observe(shot: Shot, guesser: Guesser | None) -> Observation:
    width, height = shot.size
    scale = min(1, WORKING_DIAGONAL / math.hypot(width, height))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    whole = shrink(shot.pixels, *size)
    box = find_picture_box(cv2.cvtColor(whole, cv2.COLOR_RGB2GRAY))
    left, top, right, bottom = map(int, box)
    image = np.ascontiguousarray(whole[top:bottom, left:right])
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    if pair := find_circle_pair(shot.pixels, whole, box, guesser):
        return Observation(size, box, None, None, pair, [], None)
    guess = guesser.guess(image) if guesser else None
    rim = _rim(grey, guess)
    mask = rim.mask(right - left, bottom - top, RIM_MARGIN) if rim else None
    arcs = [layer.shifted((left, top)) for layer in scene_arcs(grey, mask, guess)]
    rim = rim and replace(rim, centre=rim.centre + np.array([left, top]))
    return Observation(size, box, guess, rim, None, arcs, shot.exif_focal)


def _rim(grey: np.ndarray, guess: Guess | None) -> Rim | None:
    """A round outline that a network sees neither as a rim nor as a wide lens is a thing in the scene."""
    by_map = rim_from_map(guess, grey) if guess else None
    if guess and not by_map and guess.code.bulge < WIDE_BULGE:
        return None
    return choose_rim(find_rim(grey), by_map)
