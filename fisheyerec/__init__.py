"""Straighten fisheye pictures without calibration. Names load on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "FisheyeError": "errors",
    "Fisheye": "geometry.lenses",
    "Lens": "geometry.lenses",
    "Pinhole": "geometry.lenses",
    "Radial": "geometry.lenses",
    "calibrate": "calibration.api",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from fisheyerec.calibration.api import calibrate as calibrate
    from fisheyerec.errors import FisheyeError as FisheyeError
    from fisheyerec.geometry.lenses import Fisheye as Fisheye
    from fisheyerec.geometry.lenses import Lens as Lens
    from fisheyerec.geometry.lenses import Pinhole as Pinhole
    from fisheyerec.geometry.lenses import Radial as Radial


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
