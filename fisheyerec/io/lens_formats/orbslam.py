"""ORB-SLAM's settings, with keys such as Camera1.fx; and any file that names fx, k1 and the others one by one."""

from functools import partial

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import BrownConrady, Fisheye
from fisheyerec.geometry.lenses import MODELS, Lens
from fisheyerec.io.lens_formats.common import Cameras, build, stated_size, unsupported
from fisheyerec.io.lens_formats.opencv import BROWN_NAMES, FISHEYE_NAMES, HOW_TO_SAY
from fisheyerec.io.lens_formats.sections import Section

PERSPECTIVE_NAMES = {"pinhole", "perspective", "rectified", *BROWN_NAMES}


def read(section: Section) -> Cameras:
    prefixes = [prefix for prefix in ("Camera", "Camera1", "Camera2") if section.has(f"{prefix}.fx")]
    # With no prefix, a file that lacks k1 may hold its distortion in some other way.
    prefixes += [""] * (section.has("fx") and section.has("k1"))
    return {prefix: partial(_camera, section, prefix) for prefix in prefixes}


def _camera(section: Section, prefix: str) -> Lens:
    def each(names: str, default: float | None = None) -> list[float]:
        return [section.number(f"{prefix}.{name}".lstrip("."), default=default) for name in names.split()]

    intrinsics = each("fx fy cx cy")
    size = stated_size(section, intrinsics[2:])
    if section.has("Camera.width", "Camera.cols", "cols"):
        size = (
            section.number("Camera.width", "Camera.cols", "cols"),
            section.number("Camera.height", "Camera.rows", "rows"),
        )
    model = section.word("distortion_model", "Camera.type", "Camera.model", "model")
    if model and model not in PERSPECTIVE_NAMES | FISHEYE_NAMES:
        raise unsupported("ORB-SLAM", model)
    if not model and section.has(f"{prefix}.k4") and not section.has(f"{prefix}.k5"):
        if section.stated_model is None:
            raise FisheyeError(f"has k1 to k4 and names no model, so it is ambiguous; add {HOW_TO_SAY}")
        model = "fisheye" if MODELS[section.stated_model] is Fisheye else model
    if model in FISHEYE_NAMES:
        if section.has(f"{prefix}.k0"):  # some files count from zero
            return build(Fisheye, size, intrinsics, each("k0 k1 k2 k3"))
        return build(Fisheye, size, intrinsics, each("k1 k2 k3 k4"))
    k = each("k1 k2 p1 p2 k3 k4 k5 k6", default=0)
    return build(BrownConrady, size, intrinsics, k if any(k[5:]) else k[:5])
