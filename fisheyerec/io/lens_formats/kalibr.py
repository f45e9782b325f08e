"""Kalibr's camera chains, and EuRoC's sensor files, which have the same keys."""

from fisheyerec.geometry import lens_models as models
from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, as_yaml, build, stated_size, unsupported
from fisheyerec.io.lens_formats.sections import Section

# Each form's camera model and distortion model, and how many of its coefficients lead the intrinsics.
NAMES = {
    Form(models.BrownConrady, 4): ("pinhole", "radtan", 0),
    Form(models.Fisheye, 4): ("pinhole", "equidistant", 0),
    Form(models.Mei, 5): ("omni", "radtan", 1),
    Form(models.DoubleSphere, 2): ("ds", "none", 2),
    Form(models.ExtendedUnified, 2): ("eucm", "none", 2),
    Form(models.FieldOfView, 1): ("pinhole", "fov", 0),
}
ALIASES = {"radialtangential": "radtan", "plumbbob": "radtan", "equi": "equidistant", "": "none"}
ALIASES |= {"kannalabrandt": "equidistant", "fisheye": "equidistant", "radialtangential8": "radtan"}
COEFFICIENT_KEYS = ("distortion_coeffs", "distortion_coefficients")


def read(section: Section) -> Cameras:
    ours = section.has("intrinsics") and section.has("camera_model", "distortion_model")
    return {"": lambda: _camera(section)} if ours and not section.section("intrinsics").has("fx") else {}


def _camera(section: Section) -> Lens:
    camera, distortion = section.word("camera_model") or "pinhole", section.word("distortion_model")
    distortion = ALIASES.get(distortion, distortion)
    k = section.numbers(*COEFFICIENT_KEYS) if section.has(*COEFFICIENT_KEYS) and distortion != "none" else []
    for (kind, _), (own_camera, own_distortion, leading) in NAMES.items():
        if camera == own_camera and distortion in (own_distortion, "none"):
            values = section.numbers("intrinsics", count=leading + 4)
            return build(kind, stated_size(section, values[-2:]), values[leading:], values[:leading] + k)
    raise unsupported("Kalibr", f"{camera}-{distortion}")


def write(lens: Lens, target: Target) -> Files:
    lens = express(lens, list(NAMES), "kalibr")
    camera_model, distortion_model, leading = NAMES[Form(type(lens), len(lens.k))]
    camera = {
        "camera_model": camera_model,
        "intrinsics": [float(value) for value in (*lens.k[:leading], lens.fx, lens.fy, lens.cx, lens.cy)],
        "distortion_model": distortion_model,
        "distortion_coeffs": [float(value) for value in lens.k[leading:]],
        "resolution": list(lens.size),
        "rostopic": "/cam0/image_raw",
    }
    return {target.path: as_yaml({"cam0": camera})}
