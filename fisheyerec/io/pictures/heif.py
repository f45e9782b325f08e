"""HEIC, as phones save it."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pillow_heif

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.limits import check_size
from fisheyerec.geometry.orientation import AS_STORED, turn_between, turn_pixels
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.capture import orientation
from fisheyerec.io.metadata.exif import Exif
from fisheyerec.io.picture import MODES, Picture
from fisheyerec.io.pictures.common import SEVERAL_PICTURES, colour_codes, save_options

QUALITY = 90
DEEP_MODES = {"L": "L;16", "LA": "LA;16", "RGB": "RGB;16", "RGBA": "RGBA;16"}


def read(data: bytes) -> Picture:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    if len(file) > 1:
        raise FisheyeError(SEVERAL_PICTURES)
    width, height = file.size
    check_size(width, height, "the picture")
    info, exif = file.info, Exif.parse(file.info.get("exif") or b"")
    # HEIF turns its own pixels, and EXIF only repeats how. Every reader here gives them as stored.
    pixels = turn_pixels(np.array(file), turn_between(orientation(exif), AS_STORED))
    metadata = Metadata(exif, info.get("xmp") or b"", profile=info.get("icc_profile") or b"")
    metadata = replace(metadata, colour_codes=colour_codes(data))
    if info.get("depth_images") or info.get("aux"):
        metadata = metadata.noting("attached depth or gain maps")
    bits = info["bit_depth"] if pixels.dtype == np.uint16 else None
    return Picture(pixels, MODES[np.atleast_3d(pixels).shape[2]], metadata=metadata, bits=bits, lossless=False)


def write(path: Path, picture: Picture, quality: int | None) -> Metadata:
    """Deep pictures are written in 10 bits."""
    depth, picture = picture.depth, picture.without_bands().in_colour().with_depth(8, 16)
    metadata = picture.metadata.keeping("exif", "xmp", "profile", "colour_codes")
    metadata = metadata.noting("bit depth beyond 10") if depth > 10 else metadata
    mode = picture.mode if picture.depth == 8 else DEEP_MODES[picture.mode]
    options = save_options(metadata) | metadata.colour_codes
    pillow_heif.encode(mode, picture.size, picture.pixels.tobytes(), path, quality=quality or QUALITY, **options)
    return metadata
