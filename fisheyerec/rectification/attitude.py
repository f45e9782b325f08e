"""`fisheyerec.find_gravity`, and giving a view the mount that its pictures show."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from fisheyerec.calibration.api import calibrate_in_detail
from fisheyerec.calibration.gravity import Gravity, gravity_of_observations, gravity_of_shots
from fisheyerec.calibration.guess import load_guesser
from fisheyerec.calibration.observation import Observation
from fisheyerec.calibration.sources import Source, shots
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.levelling import STEEPEST_UPRIGHT
from fisheyerec.geometry.views import View
from fisheyerec.rectification.lens_choice import Company, GivenLens, LensChoice, Subject
from fisheyerec.rectification.options import LensOptions, check_keywords

log = logging.getLogger(__name__)
MOUNT_SURE_DEG = 25.0  # enough to tell a ceiling from a wall or the sky
BY_HAND = "give --mount ceiling, wall, sky or PITCH,ROLL"


def find_gravity(source: Source, lens: GivenLens | None = None, **options: Unpack[LensOptions]) -> Gravity:
    """Find which way is down. Any valid picture gives an answer: read its `error_deg` or `is_sure`.

    Args:
        source: a picture, a clip, a folder or a list, as for `calibrate`. Several give one answer, or say `moving`.
        lens: a lens, its file or its name. By default it is estimated.
        options: `method`, `checkpoint`, `device` and `frames`, as for `calibrate`; `radial` and `lens_model`.

    >>> gravity = find_gravity("photo.jpg")
    >>> gravity.down, gravity.pitch, gravity.roll, gravity.error_deg
    >>> Rectifier(lens, upright=True, mount=gravity.attitude)
    """
    check_keywords("find_gravity", options, LensOptions)
    choice = LensChoice.of(lens, options)
    pictures = list(shots(source, choice.frames))
    if choice.blind:
        found = calibrate_in_detail(pictures, choice.method, choice.checkpoint, choice.device, choice.frames)
        return measure_gravity(pictures, found.lens, choice, found.observations)
    if not pictures:
        raise FisheyeError("there is no picture to find gravity in")
    subject = Subject(pictures[0].name, pictures[0].size, lambda: pictures, pictures[0].orientation)
    return measure_gravity(pictures, choice.resolve(subject, Company()), choice)


def measure_gravity(
    source: Source, lens: Lens, choice: LensChoice, observations: Sequence[Observation] = ()
) -> Gravity:
    """`observations` are those that estimating the lens made of the same pictures."""
    if observations and not lens.sees_all:
        return gravity_of_observations(observations, lens)
    guesser = None if choice.method == "lines" else load_guesser(choice.checkpoint, choice.device)
    return gravity_of_shots(shots(source, choice.frames), lens, guesser)


def mounted(view: View, lens: Lens, gravity: Gravity | None, name: str) -> View:
    """Return `view` with the mount that `gravity` gives, or else unlevelled. None means that there was no picture."""
    around = view.is_strip or view.layout is not None
    if gravity is None and (view.level or view.upright or not around):
        raise FisheyeError(f"labels do not show which way is down; {BY_HAND}, as for their photos")
    roughly = gravity is not None and gravity.error_deg < MOUNT_SURE_DEG and not lens.sees_all
    if gravity and gravity.is_sure:
        attitude = gravity.attitude
        # An untouched panorama stays as it is from picture to picture, and the same for a photo and its labels.
        if view.is_strip and attitude.is_steep and roughly and not (view.level or view.upright):
            return replace(view, mount="sky" if attitude.pitch > 0 else "ceiling")
        log.info(
            f"{name}: pitch {attitude.pitch:.1f} and roll {attitude.roll:.1f} degrees, within {gravity.error_deg:.1f}"
        )
        if not (around or lens.sees_all) and view.pan is None and view.tilt is None:
            _warn_if_steep(view, gravity, name)
        return replace(view, mount=attitude)
    mount = "ceiling" if around and not lens.sees_all else "wall"
    if gravity and roughly and (around or view.pan is not None or view.tilt is not None):
        mount = "wall" if abs(gravity.pitch) < 45 else "sky" if gravity.pitch > 0 else "ceiling"
    if not (roughly and view.is_strip and mount != "wall" and not (view.level or view.upright)):
        log.warning(f"{name}: {_doubt(gravity)}, so it is not levelled, and taken for a {mount} camera's; {BY_HAND}")
    return replace(view, mount=mount, upright=view.upright and view.tilt is not None)


def _doubt(gravity: Gravity | None) -> str:
    if gravity is None:
        return "labels do not show which way is down"
    if gravity.moving:
        return f"the camera moves, by {gravity.error_deg:.0f} degrees"
    angles = f"pitch {gravity.pitch:.0f} and roll {gravity.roll:.0f}, within {gravity.error_deg:.0f} degrees"
    return f"gravity is unsure ({angles})"


def _warn_if_steep(view: View, gravity: Gravity, name: str) -> None:
    way = "up" if gravity.pitch > 0 else "down"
    if gravity.attitude.is_steep:
        log.warning(
            f"{name}: it looks nearly straight {way}, so there is no horizon to level; aim with --pan and --tilt"
        )
    elif view.upright and abs(gravity.pitch) > STEEPEST_UPRIGHT:
        log.warning(f"{name}: it looks too far {way} for parallel verticals, so it is only levelled; or give --tilt")
