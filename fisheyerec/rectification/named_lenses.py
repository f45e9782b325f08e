"""Ideal lenses by name, such as `equidistant:180`, fitted to the image circle if the pictures show one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2

from fisheyerec.calibration.rim import Rim, find_rim
from fisheyerec.calibration.sources import Source, shots
from fisheyerec.calibration.two_circles import has_two_circles
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.classic import CLASSIC_TYPES, classic_lens
from fisheyerec.geometry.lenses import Lens

BLANK_CONTRAST = 8  # grey levels; a picture that varies less shows neither a circle nor that there is none
RIMLESS_PICTURES = 2  # after so many that show no circle, there is none


def is_name(lens: object) -> bool:
    kind, colon, _ = str(lens).partition(":")
    named = kind in CLASSIC_TYPES or (bool(colon) and kind.isalpha() and len(kind) > 1)
    return isinstance(lens, str | Path) and named and not Path(lens).exists()


def named_lens(name: str, size: tuple[int, int] | None, pictures: Callable[[], Source] | None) -> Lens:
    kind, _, rest = name.partition(":")
    number, _, span = rest.partition(":")
    if not number.replace(".", "", 1).isdecimal() or span not in ("", "diagonal", "circle"):
        raise FisheyeError(f"cannot read the lens {name}; write it like equidistant:180 or equisolid:190:circle")
    if size is None:
        raise FisheyeError(f"the lens {name} needs its pictures' size; give it with --resolution, or `size` in Python")
    rim = _first_rim(pictures(), size) if pictures and span != "diagonal" else None
    lens = classic_lens(kind, float(number), *size, circular=span == "circle" or rim is not None)
    if rim is None:
        return lens
    (fx, fy), (cx, cy) = (lens.fx * 2 * rim.radii / min(size)).tolist(), rim.centre.tolist()
    return replace(lens, fx=fx, fy=fy, cx=cx, cy=cy)


def _first_rim(source: Source, size: tuple[int, int]) -> Rim | None:
    rimless = 0
    for shot in shots(source):
        grey = cv2.cvtColor(shot.pixels, cv2.COLOR_RGB2GRAY)
        if shot.size != size or cv2.meanStdDev(grey)[1].item() < BLANK_CONTRAST:
            continue
        if has_two_circles(shot.pixels):
            raise FisheyeError("the frame holds two image circles, and a named lens is one; leave it out to find both")
        if (rim := find_rim(grey)) or (rimless := rimless + 1) == RIMLESS_PICTURES:
            return rim
    return None
