"""A camera matrix K and coefficients D: OpenCV's FileStorage, and what scripts save as JSON, YAML or `.npz`."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.decentred import tangential
from fisheyerec.geometry.lens_models import BrownConrady, Fisheye, Mei
from fisheyerec.geometry.lenses import MODELS, Lens
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, build, camera_matrix, stated_size, unsupported
from fisheyerec.io.lens_formats.sections import Section

log = logging.getLogger(__name__)
MATRIX_KEYS = (
    "camera_matrix",
    "K",
    "mtx",
    "M",
    "matrix",
    "intrinsic_matrix",
    "intrinsics",
    "intrinsic",
    "camera_mat",
    "cam_matrix",
    "camera_intrinsics",
    "K_mat",
)
COEFFICIENT_KEYS = (
    "distortion_coefficients",
    "dist_coeffs",
    "D",
    "dist",
    "dist_coeff",
    "dist_coefs",
    "distortion",
    "distortion_coeffs",
    "distortion_matrix",
    "dist_coef",
    "dist_coefficients",
)
STEREO_MARKS = ("", "1", "2", "0", "left", "right", "l", "r")  # before or after a key, as in M1 or left_K
FISHEYE_NAMES = {"equidistant", "equi", "fisheye", "opencvfisheye", "kannalabrandt", "kannalabrandt8", "kb4"}
BROWN_NAMES = {"plumbbob", "rationalpolynomial", "radtan", "radialtangential", "brownconrady", "opencv", "none"}
FORMS = (*(Form(BrownConrady, count) for count in (5, 8, 12, 14)), Form(Fisheye, 4))
HOW_TO_SAY = '--lens-model fisheye or --lens-model brown-conrady (in Python, load_lens(..., model="fisheye"))'
# As shares of the diagonal: how far tangential terms move a corner of no lens, and of hardly any.
IMPOSSIBLE_DECENTRING, UNLIKELY_DECENTRING = 0.05, 0.01
WIDE_DEG, LEAST_BARREL = 115, -0.1  # a perspective lens so wide has a k1 below this


def read(section: Section) -> Cameras:
    cameras = {}
    for mark in STEREO_MARKS:
        matrix, coefficients = (
            [spelling for key in keys for spelling in (key + mark, mark + key)]
            for keys in (MATRIX_KEYS, COEFFICIENT_KEYS)
        )
        surely = not mark and section.has(*MATRIX_KEYS[:3])  # so that a bad number there is named
        if (surely or _holds_matrix(section, matrix)) and section.has(*coefficients):
            cameras[mark] = partial(_camera, section, matrix, coefficients)
    if not cameras and _holds_matrix(section, ["camera_matrix", "K"]) and not _may_hold_distortion(section):
        return {"": partial(_undistorted_camera, section)}
    return cameras


def _may_hold_distortion(section: Section) -> bool:
    return any(re.search(r"(?i)dis|coef|poly|model|radial|^d|^k.", key) for key in map(str, section.content))


def _undistorted_camera(section: Section) -> Lens:
    log.warning("The lens file has a camera matrix and no coefficients, so it is read as a pinhole")
    return _camera(replace(section, content={**section.content, "D": []}), ["camera_matrix", "K"], ["D"])


def _holds_matrix(section: Section, keys: Sequence[str]) -> bool:
    """Other formats have such keys too, but not with nine numbers."""
    try:
        return section.array(*keys).size == 9
    except FisheyeError:
        return False


def _camera(section: Section, matrix_keys: Sequence[str], coefficient_keys: Sequence[str]) -> Lens:
    fx, skew, cx, skew_y, fy, cy, *last_row = section.numbers(*matrix_keys, count=9)
    if not fx:
        raise FisheyeError("its camera matrix is zero: the camera has not been calibrated")
    if last_row != [0, 0, 1]:
        raise FisheyeError("the camera matrix's last row must be 0, 0, 1; is it transposed?")
    coefficients = section.array(*coefficient_keys)
    size, k = stated_size(section, (cx, cy)), coefficients.ravel().tolist()
    if section.has("xi"):  # from the omnidir module
        return build(Mei, size, (fx, fy, cx, cy), [section.number("xi"), *k], skew, skew_y)
    kind = _named_model(section) or (BrownConrady if len(k) != 4 else _model_of_four(coefficients, fx, cx, cy))
    return build(kind, size, (fx, fy, cx, cy), k, skew, skew_y)


def _named_model(section: Section) -> type[Lens] | None:
    if flag := section.word("fisheye_model", "fisheye", "is_fisheye"):
        return BrownConrady if flag in ("0", "false") else Fisheye
    distortion = section.word("distortion_model", "distortion_type")
    for name in (distortion, *map(section.word, ("model", "camera_model", "model_type", "camera_type", "type"))):
        if name in FISHEYE_NAMES | BROWN_NAMES:
            return Fisheye if name in FISHEYE_NAMES else BrownConrady
        if distortion:
            raise unsupported("this file", distortion)
    return MODELS[section.stated_model] if section.stated_model else None


def _model_of_four(coefficients: np.ndarray, focal: float, cx: float, cy: float) -> type[Lens]:
    """Both models have four. They are a fisheye's only where they describe no real perspective lens."""
    (k1, _, p1, p2), corner = coefficients.ravel().tolist(), math.hypot(cx, cy) / focal
    decentring = math.hypot(*tangential(np.array(corner), np.array(0.0), 0, math.hypot(p1, p2))) / (2 * corner + 1e-9)
    too_wide = 2 * math.degrees(math.atan(corner)) > WIDE_DEG and k1 > LEAST_BARREL and decentring > 0
    is_column = coefficients.shape == (4, 1)  # as `cv2.fisheye.calibrate` returns them
    if decentring > IMPOSSIBLE_DECENTRING or (is_column and (decentring > UNLIKELY_DECENTRING or too_wide)):
        log.warning(f"The lens file names no model, and only a fisheye fits its numbers. Settle it with {HOW_TO_SAY}")
        return Fisheye
    raise FisheyeError(f"has four coefficients and names no model, so it is ambiguous; add {HOW_TO_SAY}")


def write(lens: Lens, target: Target) -> Files:
    lens = express(lens, FORMS, "opencv", skew=isinstance(lens, Fisheye))  # OpenCV's other functions ignore skew
    text = f"%YAML:1.0\n---\nimage_width: {lens.width}\nimage_height: {lens.height}\n"
    text += f"fisheye_model: {int(isinstance(lens, Fisheye))}\n"
    for name, rows in (("camera_matrix", camera_matrix(lens)), ("distortion_coefficients", [[k] for k in lens.k])):
        text += f"{name}: !!opencv-matrix\n  rows: {len(rows)}\n  cols: {len(rows[0])}\n  dt: d\n"
        text += f"  data: {np.ravel(rows).tolist()}\n"
    return {target.path: text.encode()}
