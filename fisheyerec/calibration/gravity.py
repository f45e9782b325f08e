"""`fisheyerec.find_gravity`: which way is down, from one picture or from many."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fisheyerec.calibration.guess import Guesser
from fisheyerec.calibration.observation import Observation, observe
from fisheyerec.calibration.sources import Shot
from fisheyerec.calibration.verticals import Sighting, Vertical, find_vertical
from fisheyerec.geometry.classic import classic_lens
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.maps import Map
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.geometry.warp import Warp
from fisheyerec.io.resize import shrink

SURE_DEG = 4.0  # a larger error could leave a picture more tilted than it was
MOVED_DEG, MOVED_ERRORS = 2.0, 2.0  # pictures that differ by more than both were not taken from one attitude
MOVED_SHARE = 0.25  # of the pictures; fewer are taken for mistakes
HALF_SIDE, HALF_DEG = 900, 180  # a 360 picture is looked at as two ideal fisheyes


@dataclass(frozen=True)
class Gravity:
    down: np.ndarray  # (3,): a unit vector in the camera's frame
    error_deg: float  # holds the true direction nine times in ten
    moving: bool = False  # the pictures disagree, so `down` is only their middle, and the error their spread

    @property
    def attitude(self) -> Attitude:
        """The pitch and the roll, as a view's `mount` takes them."""
        return Attitude.of_down(self.down)

    @property
    def pitch(self) -> float:
        """Degrees that the camera looks up."""
        return self.attitude.pitch

    @property
    def roll(self) -> float:
        """Degrees that the camera is turned clockwise."""
        return self.attitude.roll

    @property
    def is_sure(self) -> bool:
        return self.error_deg <= SURE_DEG and not self.moving


def gravity_of_shots(shots: Iterable[Shot], lens: Lens, guesser: Guesser | None) -> Gravity:
    """`lens` is for the shots' size."""
    if not lens.sees_all:
        return gravity_of_observations((observe(shot, guesser) for shot in shots), lens)
    return _pooled([find_vertical(_sightings_all_around(shot, lens, guesser), lens) for shot in shots])


def gravity_of_observations(observations: Iterable[Observation], lens: Lens) -> Gravity:
    return _pooled([find_vertical([Sighting(one, lens.stretched(*one.size), np.eye(3))], lens) for one in observations])


def _sightings_all_around(shot: Shot, lens: Lens, guesser: Guesser | None) -> list[Sighting]:
    scale = min(2.2 * HALF_SIDE / max(shot.size), 1)
    size = round(shot.size[0] * scale), round(shot.size[1] * scale)
    image, source = shrink(shot.pixels, *size), lens.stretched(*size)
    side = min(HALF_SIDE, max(size) // 2)
    ideal, sightings = classic_lens("equidistant", HALF_DEG, side, side, circular=True), []
    for rotation in (np.eye(3), rotation_matrix(180, 0, 0)):
        positions = Map(Warp(source, ideal, rotation).locate, side, side, size).dense()
        half = replace(shot, pixels=cv2.remap(image, positions, None, cv2.INTER_LINEAR))
        sightings.append(Sighting(observe(half, guesser), ideal, rotation))
    return sightings


def _pooled(verticals: list[Vertical]) -> Gravity:
    """Join the pictures that agree with the most central one. Frames of one scene err alike, so the error stays."""
    downs, errors = np.array([one.down for one in verticals]), np.array([one.error_deg for one in verticals])
    apart = np.degrees(np.arccos((downs @ downs.T).clip(-1, 1)))
    central = int((apart @ errors**-2.0).argmin())
    agree = apart[central] <= np.maximum(MOVED_DEG, MOVED_ERRORS * np.hypot(errors, errors[central]))
    down = (agree * errors**-2.0) @ downs
    telling = errors <= max(2 * SURE_DEG, errors.min())
    if (~agree[telling]).mean() > MOVED_SHARE:
        return Gravity(down / np.linalg.norm(down), float(np.quantile(apart[central, telling], 0.9)), moving=True)
    return Gravity(down / np.linalg.norm(down), float(np.quantile(errors[agree], 0.25)))
