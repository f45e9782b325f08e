"""COLMAP's cameras.txt and cameras.bin. Its first pixel's centre is (0.5, 0.5)."""

import logging
import math
import re
import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry import lens_models as models
from fisheyerec.geometry.conversion import Form, express
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.orientation import AS_STORED, turn_between
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, build, unsupported
from fisheyerec.io.lens_formats.sections import Section

log = logging.getLogger(__name__)


class Model(NamedTuple):
    kind: type[Lens]
    focals: int
    coefficients: int

    @property
    def parameters(self) -> int:
        return self.focals + 2 + self.coefficients


# In the order of their ids.
MODELS = {
    "SIMPLE_PINHOLE": Model(models.Pinhole, 1, 0),
    "PINHOLE": Model(models.Pinhole, 2, 0),
    "SIMPLE_RADIAL": Model(models.BrownConrady, 1, 1),
    "RADIAL": Model(models.BrownConrady, 1, 2),
    "OPENCV": Model(models.BrownConrady, 2, 4),
    "OPENCV_FISHEYE": Model(models.Fisheye, 2, 4),
    "FULL_OPENCV": Model(models.BrownConrady, 2, 8),
    "FOV": Model(models.FieldOfView, 2, 1),
    "SIMPLE_RADIAL_FISHEYE": Model(models.Fisheye, 1, 1),
    "RADIAL_FISHEYE": Model(models.Fisheye, 1, 2),
    "THIN_PRISM_FISHEYE": Model(models.ThinPrismFisheye, 2, 8),
    "RAD_TAN_THIN_PRISM_FISHEYE": Model(models.Fisheye624, 2, 12),
    "SIMPLE_DIVISION": Model(models.Division, 1, 1),
    "DIVISION": Model(models.Division, 2, 1),
    "SIMPLE_FISHEYE": Model(models.Fisheye, 1, 0),
    "FISHEYE": Model(models.Fisheye, 2, 0),
    "EUCM": Model(models.ExtendedUnified, 2, 2),
    "EQUIRECTANGULAR": Model(models.Equirectangular, 0, 0),
}
WRITTEN = (
    "PINHOLE",
    "OPENCV",
    "FULL_OPENCV",
    "OPENCV_FISHEYE",
    "THIN_PRISM_FISHEYE",
    "RAD_TAN_THIN_PRISM_FISHEYE",
    "FOV",
    "DIVISION",
    "EUCM",
)
CAMERA_HEADER = struct.Struct("<IiQQ")


def read(section: Section) -> Cameras:
    if re.match(rb"(?s)...\0{5}.{5}\0{3}..\0{6}", section.data):  # a count, an id, a model and a width
        return _binary(section.data)
    rows = [line.split() for line in section.text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    if not (rows and re.match(r"\d+ [A-Z_]+ \d", " ".join(rows[0]))):
        return {}
    return {number: partial(_text_camera, fields) for number, *fields in rows}


def _text_camera(fields: list[str]) -> Lens:
    numbers = Section({"parameters": fields[1:]}).numbers("parameters")
    return _camera("".join(fields[:1]), numbers[:2], numbers[2:])


def _camera(name: str, size: Sequence[float], values: Sequence[float]) -> Lens:
    if name not in MODELS:
        raise unsupported("COLMAP", name)
    kind, focals, _ = model = MODELS[name]
    if len(values) != model.parameters:
        raise FisheyeError(f"COLMAP's {name} model has {model.parameters} parameters, not {len(values)}")
    if kind is models.Equirectangular:
        width, height = values
        return build(kind, size, (width / math.tau, height / math.pi, (width - 1) / 2, (height - 1) / 2))
    cx, cy, *k = values[focals:]
    return build(kind, size, (values[0], values[focals - 1], cx - 0.5, cy - 0.5), k)


def _binary(data: bytes) -> Cameras:
    cameras, offset = {}, 8
    try:
        for _ in range(struct.unpack_from("<Q", data)[0]):
            number, model_id, *size = CAMERA_HEADER.unpack_from(data, offset)
            if not 0 <= model_id < len(MODELS):
                raise unsupported("COLMAP", f"number {model_id}")
            name, offset = list(MODELS)[model_id], offset + CAMERA_HEADER.size
            values = struct.unpack_from(f"<{MODELS[name].parameters}d", data, offset)
            cameras[str(number)], offset = partial(_camera, name, size, values), offset + 8 * len(values)
    except struct.error as error:
        raise FisheyeError("COLMAP's binary file is cut short") from error
    return cameras


def write(lens: Lens, target: Target) -> Files:
    """A path that ends in .txt gets that file. Any other becomes a model's folder."""
    row, path = _row(lens), target.path
    if path is None or path.suffix.lower() == ".txt":
        return {path: row}
    if path.is_file() or (path / "cameras.bin").exists() or _holds_rows(path / "images.txt"):
        raise FisheyeError(f"{path}: is a file or a reconstruction; give a new folder for the COLMAP model")
    return {path / "cameras.txt": row, path / "images.txt": b"", path / "points3D.txt": b""}


def _row(lens: Lens) -> bytes:
    if lens.orientation not in (None, AS_STORED):
        lens = lens.turned(turn_between(lens.orientation or AS_STORED, AS_STORED))
        log.info("COLMAP ignores EXIF rotation, so this camera describes the pictures as stored")
    if isinstance(lens, models.Equirectangular) and lens == _camera("EQUIRECTANGULAR", lens.size, lens.size):
        return "1 EQUIRECTANGULAR {0} {1} {0} {1}\n".format(*lens.size).encode()
    if lens.fov_deg > 180:
        log.warning("warning: COLMAP mishandles rays past 90 degrees off the axis; mask them, or rectify first")
    names = {Form(MODELS[name].kind, MODELS[name].coefficients): name for name in WRITTEN}
    lens = express(lens, list(names), "colmap")
    values = [float(value) for value in (lens.fx, lens.fy, lens.cx + 0.5, lens.cy + 0.5, *lens.k)]
    return (" ".join(map(str, [1, names[Form(type(lens), len(lens.k))], *lens.size, *values])) + "\n").encode()


def _holds_rows(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
