"""The camera files of VINS and CamOdoCal."""

from fisheyerec.geometry.lens_models import BrownConrady, Fisheye, Mei
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats import ocamcalib
from fisheyerec.io.lens_formats.common import Cameras, build, stated_size, unsupported
from fisheyerec.io.lens_formats.sections import Section


def read(section: Section) -> Cameras:
    return {"": lambda: _camera(section)} if section.has("projection_parameters", "poly_parameters") else {}


def _camera(section: Section) -> Lens:
    size, model = stated_size(section, (0, 0)), section.word("model_type") or "pinhole"
    projection, distortion = section.section("projection_parameters"), section.section("distortion_parameters")
    if model in ("pinhole", "pinholefull"):
        names = "k1 k2 p1 p2" if model == "pinhole" else "k1 k2 p1 p2 k3 k4 k5 k6"
        return build(BrownConrady, size, projection.each("fx fy cx cy"), distortion.each(names, default=0))
    if model == "kannalabrandt":  # its first coefficient is 1, and is left out
        return build(Fisheye, size, projection.each("mu mv u0 v0"), projection.each("k2 k3 k4 k5"))
    if model == "mei":
        k = section.section("mirror_parameters").each("xi") + distortion.each("k1 k2 p1 p2", default=0)
        return build(Mei, size, projection.each("gamma1 gamma2 u0 v0"), k)
    if model == "scaramuzza":
        c, d, e, cx, cy = section.section("affine_parameters").each("ac ad ae cx cy")
        return ocamcalib.camera(size, section.section("poly_parameters").each("p0 p1 p2 p3 p4"), (cx, cy), (c, d, e, 1))
    raise unsupported("VINS", model)
