"""Writing a lens for this and other tools."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import convert
from fisheyerec.geometry.lenses import Lens, Pinhole, Radial
from fisheyerec.geometry.views import View
from fisheyerec.io.atomic import atomic_path, check_free
from fisheyerec.io.ffmpeg_filter import ffmpeg_filter
from fisheyerec.io.formats import LENS_FORMATS

log = logging.getLogger(__name__)


def write_lens(
    lens: Lens, path: Path | str, format: str = "json", view: View | None = None, overwrite: bool = False
) -> None:
    """Write a lens file.

    Args:
        lens: what to write.
        path: the file; for `colmap` a model folder.
        format: "json", "opencv", "colmap", "ros", "kalibr", "gyroflow", or "ffmpeg" for a filter and any maps.
        view: what the ffmpeg filter shows.
        overwrite: replace a file that exists.

    >>> write_lens(lens, "lens.yaml", "ros")
    """
    path = Path(path)
    if format == "ffmpeg":
        text, files = ffmpeg_filter(lens, view or View(), path)
        files[path] = text.encode()
    elif format == "colmap":
        if path.is_file() or (path / "cameras.bin").exists() or _holds_rows(path / "images.txt"):
            raise FisheyeError(f"{path}: is a file or a reconstruction; give a new folder for the COLMAP model")
        files = {
            path / "cameras.txt": lens_text(lens, format).encode(),
            path / "images.txt": b"",
            path / "points3D.txt": b"",
        }
    else:
        files = {path: lens_text(lens, format).encode()}
    for target in files:
        check_free(target, overwrite)
    for target, content in files.items():
        with atomic_path(target, overwrite) as scratch:
            scratch.write_bytes(content)


def lens_text(lens: Lens, format: str, view: View | None = None) -> str:
    if format not in LENS_FORMATS:
        raise FisheyeError(f"unknown lens format {format!r}; choose from {', '.join(LENS_FORMATS)}")
    if format == "ffmpeg":
        return ffmpeg_filter(lens, view or View(), None)[0]
    if lens.focal_assumed:
        log.warning("warning: the focal length in this file is a guess: lines come out straight, but angles may be off")
    return WRITERS[format](lens)


def _holds_rows(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _opencv_terms(lens: Lens, rational: bool = True) -> tuple[str, list[float], list[float]]:
    """Return the family ("pinhole", "rational" or "fisheye"), the camera matrix row by row, and the coefficients."""
    matrix = [float(value) for value in (lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1)]
    if rational and isinstance(lens, Pinhole):
        return "pinhole", matrix, [0.0] * 5
    if rational and isinstance(lens, Radial) and len(lens.k) <= 3:
        k = [float(value * (2 * lens.fx / lens.diagonal) ** (2 * i + 2)) for i, value in enumerate(lens.k)]
        return "rational", matrix, [0.0] * 5 + k + [0.0] * (3 - len(k))
    return "fisheye", matrix, convert(lens, "opencv_fisheye").to_dict()["k"]


def _yaml(content: dict[str, Any]) -> str:
    import yaml

    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=1000)


def _opencv(lens: Lens) -> str:
    family, matrix, k = _opencv_terms(lens)
    text = f"%YAML:1.0\n---\nimage_width: {lens.width}\nimage_height: {lens.height}\n"
    text += f"fisheye_model: {int(family == 'fisheye')}\n"
    for name, rows, data in (("camera_matrix", 3, matrix), ("distortion_coefficients", len(k), k)):
        text += f"{name}: !!opencv-matrix\n  rows: {rows}\n  cols: {len(data) // rows}\n  dt: d\n  data: {data}\n"
    return text


def _ros(lens: Lens) -> str:
    family, matrix, k = _opencv_terms(lens)

    def block(rows: int, data: Any) -> dict[str, Any]:
        return {"rows": rows, "cols": np.size(data) // rows, "data": np.ravel(data).tolist()}

    return _yaml(
        {
            "image_width": lens.width,
            "image_height": lens.height,
            "camera_name": "camera",
            "camera_matrix": block(3, matrix),
            "distortion_model": {"pinhole": "plumb_bob", "rational": "rational_polynomial", "fisheye": "equidistant"}[
                family
            ],
            "distortion_coefficients": block(1, k),
            "rectification_matrix": block(3, np.eye(3)),
            "projection_matrix": block(3, np.reshape(matrix, (3, 3)) @ np.eye(3, 4)),
        }
    )


def _colmap(lens: Lens) -> str:
    family, (fx, _, cx, _, fy, cy, *_), k = _opencv_terms(lens)
    model = {"pinhole": "PINHOLE", "rational": "FULL_OPENCV", "fisheye": "OPENCV_FISHEYE"}[family]
    values = [fx, fy, cx + 0.5, cy + 0.5, *([] if family == "pinhole" else k)]
    return " ".join(map(str, [1, model, lens.width, lens.height, *values])) + "\n"


def _kalibr(lens: Lens) -> str:
    family, (fx, _, cx, _, fy, cy, *_), k = _opencv_terms(lens, rational=isinstance(lens, Pinhole))
    camera = {
        "camera_model": "pinhole",
        "intrinsics": [fx, fy, cx, cy],
        "distortion_model": "equidistant" if family == "fisheye" else "radtan",
        "distortion_coeffs": k[:4],
        "resolution": [lens.width, lens.height],
        "rostopic": "/cam0/image_raw",
    }
    return _yaml({"cam0": camera})


def _gyroflow(lens: Lens) -> str:
    from importlib.metadata import version

    _, matrix, k = _opencv_terms(lens, rational=False)
    size = {"w": lens.width, "h": lens.height}
    profile = {
        "name": f"{lens.width}x{lens.height}, {lens.fov_deg:.0f} degrees",
        "calibrated_by": "fisheyerec",
        "calibrator_version": version("fisheyerec"),
        "calib_dimension": size,
        "orig_dimension": size,
        "distortion_model": "opencv_fisheye",
        "asymmetrical": bool(np.hypot(lens.cx - (lens.width - 1) / 2, lens.cy - (lens.height - 1) / 2) > 1e-6),
        "fisheye_params": {
            "RMS_error": 0.0,
            "camera_matrix": np.reshape(matrix, (3, 3)).tolist(),
            "distortion_coeffs": k,
        },
    }
    return json.dumps(profile, indent=2) + "\n"


WRITERS: dict[str, Callable[[Lens], str]] = {
    "json": lambda lens: json.dumps(lens.to_dict(), indent=2) + "\n",
    "opencv": _opencv,
    "ros": _ros,
    "colmap": _colmap,
    "kalibr": _kalibr,
    "gyroflow": _gyroflow,
}
