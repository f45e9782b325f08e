"""Gyroflow's lens profiles."""

import math

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.lens_models import BrownConrady, Fisheye, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, as_json, build, camera_matrix, unsupported
from fisheyerec.io.lens_formats.opencv import FISHEYE_NAMES
from fisheyerec.io.lens_formats.sections import Section

FORMS = (Form(Pinhole, 0), Form(Fisheye, 4), Form(BrownConrady, 5), Form(BrownConrady, 8), Form(BrownConrady, 12))
LEAST_STRETCH = 0.01  # Gyroflow takes a smaller one for none
NOT_ZERO = 1e-7  # in Gyroflow, four zeros mean no distortion rather than an equidistant lens


def read(section: Section) -> Cameras:
    return {"": lambda: _camera(section)} if section.has("fisheye_params") else {}


def _camera(profile: Section) -> Lens:
    if profile.word("digital_lens"):
        raise FisheyeError("a Gyroflow profile with a digital lens, such as SuperView, is not supported")
    size, parameters = profile.section("calib_dimension").each("w h"), profile.section("fisheye_params")
    fx, _, cx, _, fy, cy, *_ = parameters.numbers("camera_matrix", count=9)
    if profile.word("asymmetrical") != "true":  # Gyroflow then ignores the stated centre
        cx, cy = (size[0] - 1) / 2, (size[1] - 1) / 2
    model, k = profile.word("distortion_model") or "opencvfisheye", parameters.numbers("distortion_coeffs")
    if model not in (*FISHEYE_NAMES, "opencvstandard"):
        raise unsupported("Gyroflow", model)
    lens = build(Fisheye if model in FISHEYE_NAMES and any(k) else BrownConrady, size, (fx, fy, cx, cy), k)
    # The calibration is of the video once stretched, and the lens must be of the video as it is.
    stretches = profile.each("input_horizontal_stretch input_vertical_stretch", default=1)
    width, height = (
        side if by <= LEAST_STRETCH or by == 1 else max(2 * round(side / by / 2), 2)  # 4/3 is often given as 1.333
        for side, by in zip(lens.size, stretches, strict=True)
    )
    return lens.stretched(width, height)


def write(lens: Lens, target: Target) -> Files:
    from importlib.metadata import version

    lens = express(lens, FORMS, "gyroflow")
    k = [float(value) for value in lens.k] or [0.0] * 4
    if isinstance(lens, Fisheye) and not any(k):
        k[0] = NOT_ZERO
    size = {"w": lens.width, "h": lens.height}
    profile = {
        "name": f"{lens.width}x{lens.height}, {lens.fov_deg:.0f} degrees",
        "calibrated_by": "fisheyerec",
        "calibrator_version": version("fisheyerec"),
        "calib_dimension": size,
        "orig_dimension": size,
        "distortion_model": "opencv_standard" if isinstance(lens, BrownConrady) else "opencv_fisheye",
        "asymmetrical": math.dist((lens.cx, lens.cy), ((lens.width - 1) / 2, (lens.height - 1) / 2)) > 1e-6,
        "fisheye_params": {"RMS_error": 0.0, "camera_matrix": camera_matrix(lens), "distortion_coeffs": k},
    }
    return {target.path: as_json(profile)}
