"""Reading a picture, whole or not at all."""

import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from PIL import JpegImagePlugin

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.orientation import AS_STORED, turn_between, turn_pixels
from fisheyerec.io.formats import CAMERA_RAW, HEADER_BYTES, RAW_SUFFIXES, SIGNATURES, format_of_content, format_of_file
from fisheyerec.io.metadata.capture import orientation
from fisheyerec.io.metadata.exif import Exif
from fisheyerec.io.picture import Picture

DECODER_ERRORS = (OSError, SyntaxError, ValueError, RuntimeError, EOFError, IndexError, struct.error, zlib.error)


def read_picture(path: Path, as_stored: bool = False) -> Picture:
    """Return the picture as displayed, or without its EXIF turn if `as_stored`."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise FisheyeError(f"{path}: {CAMERA_RAW}")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FisheyeError(f"{path}: {error.strerror}") from error
    if not data:
        raise FisheyeError(f"{path}: the file is empty")
    if (format := format_of_content(data[:HEADER_BYTES])) is None:
        raise FisheyeError(f"{path}: not video, nor a picture in one of the formats {', '.join(SIGNATURES)}")
    try:
        picture: Picture = import_module(f"fisheyerec.io.pictures.{format.lower()}").read(data)
    except FisheyeError as error:
        raise FisheyeError(f"{path}: {error}") from error
    except DECODER_ERRORS as error:
        raise FisheyeError(f"{path}: the picture is truncated or damaged ({' '.join(str(error).split())})") from error
    shown = AS_STORED if as_stored else orientation(picture.metadata.exif)
    if shown == AS_STORED and picture.pixels.flags.c_contiguous:
        return picture
    return replace(picture, pixels=turn_pixels(picture.pixels, turn_between(AS_STORED, shown)), orientation=shown)


def read_orientation(path: Path) -> int:
    """Return a picture's EXIF orientation; of a JPEG, without decoding it."""
    with suppress(*DECODER_ERRORS):  # reading the picture reports those
        if format_of_file(path) != "JPEG":
            return read_picture(path).orientation
        with JpegImagePlugin.JpegImageFile(path) as image:
            return orientation(Exif.parse(image.info.get("exif") or b""))
    return AS_STORED
