"""PGM and PPM, as machine-vision cameras save them: a short text header, then the samples."""

import re
from pathlib import Path

import cv2
import numpy as np

from fisheyerec.geometry.limits import check_size
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.picture import Picture

NUMBER = rb"(?:\s|#.*\n)+(\d+)"


def read(data: bytes) -> Picture:
    if (header := re.match(rb"P\d" + 3 * NUMBER, data)) is None:
        raise ValueError("its header is not whole")
    width, height, white = map(int, header.groups())
    check_size(width, height, "the picture")
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its last rows are missing")
    bits = white.bit_length() if 8 < white.bit_length() < 16 else None
    return Picture(pixels, "L", bits=bits) if pixels.ndim == 2 else Picture(pixels[..., ::-1], "RGB", bits=bits)


def write(path: Path, picture: Picture, _quality: int | None) -> Metadata:
    picture = picture.without_bands().in_colour()
    picture = (picture if picture.pixels.dtype == np.uint16 else picture.with_depth(8, 16)).without_alpha()
    header = f"{'P5' if picture.mode == 'L' else 'P6'}\n{picture.size[0]} {picture.size[1]}\n{2**picture.depth - 1}\n"
    path.write_bytes(header.encode() + picture.pixels.astype(picture.pixels.dtype.newbyteorder(">")).tobytes())
    return picture.metadata.keeping()
