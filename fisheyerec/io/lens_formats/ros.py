"""ROS's camera_info. Its YAML has OpenCV's keys; this also reads its INI, and a message as Python prints it."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.lens_models import BrownConrady, Fisheye
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats import opencv
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, as_yaml, camera_matrix
from fisheyerec.io.lens_formats.sections import Section

NAMES = {Form(BrownConrady, 5): "plumb_bob", Form(BrownConrady, 8): "rational_polynomial"}
NAMES |= {Form(Fisheye, 4): "equidistant"}
INI_ENTRY = r"(?im)^\s*(width|height|camera matrix|distortion)\s*\n([-+.\deE\s]+)$"
PRINTED_FIELD = r"\b(width|height|distortion_model|d|k)=(?:array\((?:'d', )?)?(\[[^]]*\]|'[^']*'|\d+)"


def read(section: Section) -> Cameras:
    text = section.text
    if "CameraInfo(" in text:  # the first width and height are the picture's, and the second its region's
        fields = {name: value.strip("'") for name, value in reversed(re.findall(PRINTED_FIELD, text))}
        return opencv.read(replace(section, content=fields))
    if not re.search(r"(?im)^\s*\[image\]", text):
        return {}
    cameras, shared = dict[str, Callable[[], Lens]](), dict[str, str]()
    _, *parts = re.split(r"(?m)^\s*\[(.*)\]", re.sub(r"[#;].*", "", text))
    for name, body in zip(parts[::2], parts[1::2], strict=True):  # a stereo pair's file has two cameras
        shared |= dict(re.findall(INI_ENTRY, body))
        if "camera matrix" in body.lower() and (found := opencv.read(replace(section, content=dict(shared)))):
            cameras[name] = found[""]
    return cameras


def write(lens: Lens, target: Target) -> Files:
    lens = express(lens, list(NAMES), "ros")
    matrix = np.array(camera_matrix(lens))
    blocks = {
        "distortion_coefficients": np.array([lens.k]),
        "rectification_matrix": np.eye(3),
        "projection_matrix": matrix @ np.eye(3, 4),
    }
    content = {"image_width": lens.width, "image_height": lens.height, "camera_name": "camera"}
    content |= {"camera_matrix": _block(matrix), "distortion_model": NAMES[Form(type(lens), len(lens.k))]}
    return {target.path: as_yaml(content | {name: _block(values) for name, values in blocks.items()})}


def _block(matrix: np.ndarray) -> dict[str, object]:
    return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
