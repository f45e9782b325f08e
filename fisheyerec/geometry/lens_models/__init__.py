"""The lens models that files and conversions know by name. A new one is a class, and its place in this list."""

from collections.abc import Mapping

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models.brown_conrady import BrownConrady
from fisheyerec.geometry.lens_models.division import Division
from fisheyerec.geometry.lens_models.dual_fisheye import DualFisheye
from fisheyerec.geometry.lens_models.field_of_view import FieldOfView
from fisheyerec.geometry.lens_models.fisheye import Fisheye
from fisheyerec.geometry.lens_models.panini import Panini
from fisheyerec.geometry.lens_models.panoramic import Cylindrical, Equirectangular, Mercator
from fisheyerec.geometry.lens_models.pinhole import Pinhole
from fisheyerec.geometry.lens_models.radial import Radial
from fisheyerec.geometry.lens_models.scaramuzza import Scaramuzza
from fisheyerec.geometry.lens_models.stereographic import Stereographic
from fisheyerec.geometry.lens_models.thin_prism import Fisheye624, ThinPrismFisheye
from fisheyerec.geometry.lens_models.unified import DoubleSphere, ExtendedUnified, Mei, Unified
from fisheyerec.geometry.lens_models.woodscape import WoodScape
from fisheyerec.geometry.lenses import MODELS, VERSION, Lens

REGISTERED = (
    Fisheye,
    Pinhole,
    Radial,
    BrownConrady,
    Division,
    DoubleSphere,
    Unified,
    ExtendedUnified,
    Mei,
    FieldOfView,
    Scaramuzza,
    WoodScape,
    ThinPrismFisheye,
    Fisheye624,
    Stereographic,
    Equirectangular,
    Cylindrical,
    Mercator,
    Panini,
    DualFisheye,
)
MODELS.update({kind.model: kind for kind in REGISTERED})


def lens_from_dict(content: Mapping[str, object]) -> Lens:
    """Build a lens from a lens file's content."""
    version, model = content.get("version", 1), content.get("model")
    if version != VERSION:
        raise FisheyeError(f"lens version {version!r} is not supported; this release reads version {VERSION}")
    if not isinstance(model, str) or model not in MODELS:
        stated = "the lens names no model" if model is None else f"lens model {model!r:.40} is not supported"
        raise FisheyeError(f"{stated}; choose from {', '.join(MODELS)}")
    return MODELS[model].from_dict(content)
