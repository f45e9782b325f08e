"""OCamCalib's calib_results.txt, and py-OCamCalib's JSON."""

import re
from collections.abc import Sequence

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import Scaramuzza
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import Cameras, build, stated_size
from fisheyerec.io.lens_formats.sections import Section

ROWS = ("direct polynomial", "inverse polynomial", "centre", "affine parameters", "image size")


def read(section: Section) -> Cameras:
    if section.has("taylor_coefficient"):
        return {"": lambda: _from_json(section)}
    return {"": lambda: _from_text(section.text)} if re.search(r"(?i)#.*direct mapping", section.text) else {}


def _from_json(section: Section) -> Lens:
    centre, stretch = section.numbers("distortion_center", count=2), section.numbers("stretch_matrix", count=4)
    return camera(stated_size(section, centre), section.numbers("taylor_coefficient"), centre, stretch)


def _from_text(text: str) -> Lens:
    """Everything there comes row first. The inverse polynomial only approximates the direct one."""
    lines = [line for line in re.sub("#.*", "", text).splitlines() if line.strip()]
    rows = Section(dict(zip(ROWS, lines, strict=False)))
    _, *polynomial = rows.numbers("direct polynomial")
    c, d, e = rows.numbers("affine parameters", count=3)
    size, centre = rows.numbers("image size", count=2)[::-1], rows.numbers("centre", count=2)[::-1]
    return camera(size, polynomial, centre, (1, e, d, c))


def camera(
    size: Sequence[float], polynomial: Sequence[float], centre: Sequence[float], stretch: Sequence[float]
) -> Lens:
    """`polynomial` is in pixels, with either sign. `stretch` is a 2x2 matrix on x and y, row by row."""
    if not (polynomial and polynomial[0]):
        raise FisheyeError("the polynomial's first coefficient must not be zero")
    focal = abs(polynomial[0])
    k = [value / polynomial[0] * focal**power for power, value in enumerate(polynomial)][1:]
    fx, skew, skew_y, fy = (focal * value for value in stretch)
    return build(Scaramuzza, size, (fx, fy, *centre), k, skew, skew_y)
