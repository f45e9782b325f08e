"""nerfstudio's transforms.json. As in COLMAP, its first pixel's centre is (0.5, 0.5)."""

import math
from dataclasses import replace
from functools import partial

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.lens_models import BrownConrady, Equirectangular, Fisheye
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, as_json, build, stated_size, unsupported
from fisheyerec.io.lens_formats.sections import Section

FORMS = (Form(BrownConrady, 4), Form(BrownConrady, 5), Form(Fisheye, 4))
PERSPECTIVE_NAMES = ("opencv", "pinhole", "simplepinhole", "simpleradial", "radial")


def read(section: Section) -> Cameras:
    """A frame may have intrinsics of its own, and is then a camera, named by its place in the list."""
    frames = section.get("frames")
    own = [frame for frame in frames if isinstance(frame, dict) and "fl_x" in frame] if isinstance(frames, list) else []
    if not own:
        return {"": partial(_camera, section)} if section.has("fl_x") else {}
    merged = (replace(section, content={**section.content, **frame}) for frame in own)
    return {str(index): partial(_camera, frame) for index, frame in enumerate(merged)}


def _camera(section: Section) -> Lens:
    fx, cx, cy = section.each("fl_x cx cy")
    size, intrinsics = stated_size(section, (cx, cy)), (fx, section.number("fl_y", default=fx), cx - 0.5, cy - 0.5)
    model = section.word("camera_model") or ("opencvfisheye" if section.word("is_fisheye") == "true" else "opencv")
    k1, k2, k3, k4, p1, p2 = section.each("k1 k2 k3 k4 p1 p2", default=0)
    if section.has("distortion_params"):
        k1, k2, k3, k4, p1, p2 = section.numbers("distortion_params", count=6)
    if model == "equirectangular":
        return build(Equirectangular, size, (size[0] / math.tau, size[1] / math.pi, *intrinsics[2:]))
    if model not in (*PERSPECTIVE_NAMES, "opencvfisheye"):
        raise unsupported("nerfstudio", model)
    if (k4 and model != "opencvfisheye") or ((p1 or p2) and model == "opencvfisheye"):
        raise FisheyeError("nerfstudio's k4 is supported only on a fisheye, and p1 and p2 only on other lenses")
    if model == "opencvfisheye":
        return build(Fisheye, size, intrinsics, (k1, k2, k3, k4))
    return build(BrownConrady, size, intrinsics, (k1, k2, p1, p2, k3))


def write(lens: Lens, target: Target) -> Files:
    lens = express(lens, FORMS, "nerfstudio")
    values = {"fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx + 0.5, "cy": lens.cy + 0.5}
    values |= dict(zip(lens.names, lens.k, strict=False))
    model = "OPENCV_FISHEYE" if isinstance(lens, Fisheye) else "OPENCV"
    content = {"camera_model": model, "w": lens.width, "h": lens.height}
    return {target.path: as_json(content | {name: float(value) for name, value in values.items()} | {"frames": []})}
