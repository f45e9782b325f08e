"""Reading lens files: JSON, OpenCV, ROS, COLMAP, Kalibr and Gyroflow. The content tells which."""

import json
import math
import re
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import lens_from_dict
from fisheyerec.geometry.lenses import Lens

Content = dict[str, Any]
# COLMAP's models in the order of their ids: name, focal lengths, coefficients.
COLMAP_MODELS = [
    *[("SIMPLE_PINHOLE", 1, 0), ("PINHOLE", 2, 0), ("SIMPLE_RADIAL", 1, 1), ("RADIAL", 1, 2), ("OPENCV", 2, 4)],
    *[("OPENCV_FISHEYE", 2, 4), ("FULL_OPENCV", 2, 8), ("FOV", 2, 1), ("SIMPLE_RADIAL_FISHEYE", 1, 1)],
    *[("RADIAL_FISHEYE", 1, 2), ("THIN_PRISM_FISHEYE", 2, 8)],
]
FISHEYE_NAMES = {"equidistant", "equi", "fisheye", "opencv_fisheye", "simple_radial_fisheye", "radial_fisheye"}
PERSPECTIVE_NAMES = {"none", "plumb_bob", "radtan", "rational_polynomial", "opencv", "full_opencv"}
PERSPECTIVE_NAMES |= {"pinhole", "simple_pinhole", "simple_radial", "radial"}


def read_lens(path: Path | str, size: tuple[int, int] | None = None) -> Lens:
    """Read a lens file or a COLMAP model folder. `FILE#NAME` picks one of several cameras.

    `size` is the width and height to assume if the file states none.
    """
    path, chosen = Path(path), None
    if not path.exists() and "#" in path.name:
        name, _, chosen = path.name.rpartition("#")
        path = path.with_name(name)
    if path.is_dir():
        path = path / ("cameras.bin" if (path / "cameras.bin").exists() else "cameras.txt")
    try:
        return lens_from_dict(_read_content(path, chosen, size))
    except OSError as error:
        raise FisheyeError(f"{path}: {error.strerror}") from error
    except FisheyeError as error:
        raise FisheyeError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise FisheyeError(f"{path}: a lens file must be UTF-8 text") from error
    except KeyError as error:
        raise FisheyeError(f"{path}: the lens has no {error.args[0]}") from error
    except (ValueError, TypeError, IndexError, AttributeError, struct.error, ElementTree.ParseError) as error:
        raise FisheyeError(f"{path}: not a valid lens file ({' '.join(str(error).split())})") from error


def _read_content(path: Path, chosen: str | None, size: tuple[int, int] | None) -> Content:
    if path.suffix == ".bin":
        return _colmap(*_choose(_colmap_binary(path.read_bytes()), chosen))
    text = path.read_text(encoding="utf-8-sig").strip()
    if not text:
        raise FisheyeError("the file is empty")
    rows = [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    if rows and re.match(r"\d+ [A-Z_]+ ", " ".join(rows[0])):
        return _colmap(*_choose({row[0]: row[1:] for row in rows}, chosen))
    content = (
        json.loads(text) if text[0] == "{" else _xml(ElementTree.fromstring(text)) if text[0] == "<" else _yaml(text)
    )
    if not isinstance(content, dict):
        raise FisheyeError("not a JSON, OpenCV, ROS, COLMAP, Kalibr or Gyroflow lens file")
    if "fisheye_params" in content:
        return _gyroflow(content)
    if "camera_matrix" in content or ("K" in content and "D" in content):
        return _opencv(content, size)
    cameras = {name: value for name, value in content.items() if isinstance(value, dict) and "intrinsics" in value}
    if cameras or "intrinsics" in content:
        return _kalibr(_choose(cameras, chosen) if cameras else content)
    return content


def _yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(re.sub(r"(?m)^%YAML.*|!!opencv-\S+", "", text))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def _xml(element: ElementTree.Element) -> Any:
    words = (element.text or "").replace('"', "").split()
    return {child.tag: _xml(child) for child in element} if len(element) else words[0] if len(words) == 1 else words


def _choose(cameras: dict[str, Any], chosen: str | None) -> Any:
    if chosen is None and len(cameras) == 1:
        return next(iter(cameras.values()))
    if chosen not in cameras:
        raise FisheyeError(f"holds the cameras {', '.join(list(cameras)[:8])}; pick one by adding #NAME to the path")
    return cameras[str(chosen)]


def _numbers(value: Any) -> list[float]:
    return np.array(value["data"] if isinstance(value, dict) else value, float).ravel().tolist()


def _from_matrix(model: str, size: Any, matrix: Any, coefficients: Any) -> Content:
    fx, skew, cx, _, fy, cy, *last_row = _numbers(matrix)
    if last_row != [0, 0, 1]:
        raise FisheyeError("the camera matrix's last row must be 0, 0, 1; is it transposed?")
    if abs(skew) > 1e-4 * abs(fx):
        raise FisheyeError("a camera matrix with skew is not supported")
    return _content(model, size, [fx, fy, cx, cy], _numbers(coefficients))


def _content(model: str, size: Any, intrinsics: list[float], k: list[float]) -> Content:
    """Return our lens file's content for another tool's model name and coefficients."""
    width, height = _numbers(size)
    content: Content = dict(zip(("width", "height", "fx", "fy", "cx", "cy"), [width, height, *intrinsics], strict=True))
    if model.lower() in FISHEYE_NAMES:
        return content | {"model": "opencv_fisheye", "k": k}
    if model.lower() not in PERSPECTIVE_NAMES or any(k[:5]) or any(k[8:]):
        raise FisheyeError(
            f"the {model} model with these coefficients is not supported; supported are OpenCV's fisheye "
            "(equidistant), pinhole, and rational with only k4 to k6"
        )
    if not any(k):
        return content | {"model": "pinhole"}
    scale = (math.hypot(width, height) / 2 / content["fx"]) ** 2
    return content | {"model": "radial", "k": [value * scale ** (i + 1) for i, value in enumerate(k[5:8])]}


def _opencv(content: Content, size: tuple[int, int] | None) -> Content:
    """OpenCV's FileStorage and ROS's camera_info share their keys."""
    k = _numbers(content[next((key for key in ("dist_coeffs", "D") if key in content), "distortion_coefficients")])
    fisheye = bool(int(content.get("fisheye_model", len(k) == 4)))
    stated = (
        [content["image_width"], content["image_height"]]
        if "image_width" in content
        else content.get("resolution", size)
    )
    if stated is None:
        raise FisheyeError("states no image_width and image_height")
    model = content.get("distortion_model", "fisheye" if fisheye else "plumb_bob")
    return _from_matrix(model, stated, content.get("camera_matrix", content.get("K")), k)


def _kalibr(camera: Content) -> Content:
    if camera["camera_model"] != "pinhole":
        raise FisheyeError(f"Kalibr's {camera['camera_model']} camera model is not supported; only pinhole is")
    k = _numbers(camera.get("distortion_coeffs", camera.get("distortion_coefficients", [])))
    return _content(camera["distortion_model"], camera["resolution"], _numbers(camera["intrinsics"]), k)


def _gyroflow(profile: Content) -> Content:
    if profile.get("digital_lens") or any(
        profile.get(f"input_{way}_stretch") not in (None, 0, 1) for way in ("horizontal", "vertical")
    ):
        raise FisheyeError("a Gyroflow profile with a digital lens or a stretch, such as SuperView, is not supported")
    size, parameters = [profile["calib_dimension"][side] for side in "wh"], profile["fisheye_params"]
    model = profile.get("distortion_model") or "opencv_fisheye"
    content = _from_matrix(model, size, parameters["camera_matrix"], parameters["distortion_coeffs"])
    # Gyroflow itself ignores the stated centre of a symmetrical profile.
    return content if profile.get("asymmetrical") else content | {"cx": (size[0] - 1) / 2, "cy": (size[1] - 1) / 2}


def _colmap(model: str, width: Any, height: Any, *parameters: Any) -> Content:
    focals = next((count for name, count, _ in COLMAP_MODELS if name == model), 2)
    values = _numbers(parameters)
    intrinsics = [values[0], values[focals - 1], values[focals] - 0.5, values[focals + 1] - 0.5]
    return _content(model, [width, height], intrinsics, values[focals + 2 :])


def _colmap_binary(data: bytes) -> dict[str, list[Any]]:
    cameras, offset = {}, 8
    for _ in range(struct.unpack_from("<Q", data)[0]):
        number, model, width, height = struct.unpack_from("<IiQQ", data, offset)
        if not 0 <= model < len(COLMAP_MODELS):
            raise FisheyeError(f"COLMAP's camera model number {model} is not supported")
        name, focals, coefficients = COLMAP_MODELS[model]
        count = focals + 2 + coefficients
        cameras[str(number)] = [name, width, height, *struct.unpack_from(f"<{count}d", data, offset + 24)]
        offset += 24 + 8 * count
    return cameras
