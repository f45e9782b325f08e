"""The calibration files of the WoodScape data set."""

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import WoodScape
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import Cameras, build
from fisheyerec.io.lens_formats.sections import Section


def read(section: Section) -> Cameras:
    return {"": lambda: _camera(section)} if section.has("cx_offset") and section.has("k1") else {}


def _camera(section: Section) -> Lens:
    width, height, right, down, aspect = section.each("width height cx_offset cy_offset aspect_ratio")
    focal, *higher = section.each("k1 k2 k3 k4")
    if focal <= 0:
        raise FisheyeError("WoodScape's k1 must be positive")
    intrinsics = focal, focal * aspect, (width - 1) / 2 + right, (height - 1) / 2 + down
    return build(WoodScape, (width, height), intrinsics, [value / focal for value in higher])
