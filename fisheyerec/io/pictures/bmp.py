"""BMP, which has no metadata."""

import io
from pathlib import Path

from PIL import BmpImagePlugin

from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.picture import Picture
from fisheyerec.io.pictures.common import check_header, decoded


def read(data: bytes) -> Picture:
    image = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    check_header(image)
    return decoded(image)


def write(path: Path, picture: Picture, _quality: int | None) -> Metadata:
    picture = picture.without_bands()
    opaque_palette = picture.mode == "P" and picture.transparency is None
    picture = (picture if opaque_palette else picture.in_colour()).with_depth(8).without_alpha()
    picture.pillow().save(path, "BMP")
    return picture.metadata.keeping()
