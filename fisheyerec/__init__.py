"""Straighten fisheye pictures without calibration. Names load on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "FisheyeError": "errors",
    "BrownConrady": "geometry.lens_models",
    "Fisheye": "geometry.lens_models",
    "Lens": "geometry.lenses",
    "Pinhole": "geometry.lens_models",
    "Radial": "geometry.lens_models",
    "View": "geometry.views",
    "write_lens": "io.lens_writing",
    "RectificationLayer": "models.rectification_layer",
    "calibrate": "calibration.api",
    "Hints": "calibration.hints",
    "compare": "evaluation.comparison",
    "find_gravity": "rectification.attitude",
    "distort": "rectification.api",
    "rectify": "rectification.api",
    "distort_files": "rectification.files",
    "rectify_files": "rectification.files",
    "load_lens": "rectification.lens_choice",
    "Rectifier": "rectification.api",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from fisheyerec.calibration.api import calibrate as calibrate
    from fisheyerec.calibration.hints import Hints as Hints
    from fisheyerec.errors import FisheyeError as FisheyeError
    from fisheyerec.evaluation.comparison import compare as compare
    from fisheyerec.geometry.lens_models import BrownConrady as BrownConrady
    from fisheyerec.geometry.lens_models import Fisheye as Fisheye
    from fisheyerec.geometry.lens_models import Pinhole as Pinhole
    from fisheyerec.geometry.lens_models import Radial as Radial
    from fisheyerec.geometry.lenses import Lens as Lens
    from fisheyerec.geometry.views import View as View
    from fisheyerec.io.lens_writing import write_lens as write_lens
    from fisheyerec.models.rectification_layer import RectificationLayer as RectificationLayer
    from fisheyerec.rectification.api import Rectifier as Rectifier
    from fisheyerec.rectification.api import distort as distort
    from fisheyerec.rectification.api import rectify as rectify
    from fisheyerec.rectification.attitude import find_gravity as find_gravity
    from fisheyerec.rectification.files import distort_files as distort_files
    from fisheyerec.rectification.files import rectify_files as rectify_files
    from fisheyerec.rectification.lens_choice import load_lens as load_lens


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
