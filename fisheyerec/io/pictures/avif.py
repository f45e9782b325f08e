"""AVIF, in 8, 10 or 12 bits."""

import io
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import AvifImagePlugin
from PIL.ExifTags import Base

from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.exif import MAIN
from fisheyerec.io.picture import MODES, Picture
from fisheyerec.io.pictures.common import (
    as_rgb_file,
    check_header,
    colour_codes,
    decoded,
    metadata_of,
    save_options,
    with_colour_codes,
)

QUALITY = 90
HIGH_DEPTH, TWELVE_BITS = 0x40, 0x20  # in the third byte of the av1C box


def read(data: bytes) -> Picture:
    image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    check_header(image)
    flags = data[data.index(b"av1C") + 6]
    if flags & HIGH_DEPTH:
        import imagecodecs  # Pillow would reduce it to 8 bits

        pixels = imagecodecs.avif_decode(data)
        picture = Picture(pixels, MODES[np.atleast_3d(pixels).shape[2]], bits=12 if flags & TWELVE_BITS else 10)
    else:
        picture = decoded(image)
    return replace(picture, metadata=replace(metadata_of(image), colour_codes=colour_codes(data)), lossless=False)


def write(path: Path, picture: Picture, quality: int | None) -> Metadata:
    picture = picture.without_bands().in_colour()
    # Pillow would write EXIF anew to take this tag out, and spoil its text.
    exif = picture.metadata.exif.without(MAIN, [Base.Orientation])
    picture = replace(picture, metadata=replace(picture.metadata, exif=exif))
    if picture.depth > 8 and picture.mode != "LA" and cv2.haveImageWriter(".avif"):
        data, metadata = _encode_deep(picture, quality or QUALITY)
    else:
        picture, stream = picture.with_depth(8), io.BytesIO()
        metadata = as_rgb_file(picture, "colour_codes")
        picture.pillow().save(stream, "AVIF", quality=quality or QUALITY, **save_options(metadata))
        data = stream.getvalue()
    path.write_bytes(with_colour_codes(data, metadata.colour_codes))
    return metadata


def _encode_deep(picture: Picture, quality: int) -> tuple[bytes, Metadata]:
    depth = 10 if picture.depth <= 10 else 12
    metadata = picture.metadata.keeping("exif", "xmp", "profile", "colour_codes")
    metadata = metadata.noting("bit depth beyond 12") if picture.depth > 12 else metadata
    pixels = np.atleast_3d(picture.with_depth(16).pixels) >> (16 - depth)
    pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if picture.mode != "L" else pixels
    blocks = {
        cv2.IMAGE_METADATA_EXIF: metadata.exif.encoded if metadata.exif else b"",
        cv2.IMAGE_METADATA_XMP: metadata.xmp,
        cv2.IMAGE_METADATA_ICCP: metadata.profile,
    }
    held = {kind: np.frombuffer(block, np.uint8) for kind, block in blocks.items() if block}
    settings = [cv2.IMWRITE_AVIF_DEPTH, depth, cv2.IMWRITE_AVIF_QUALITY, quality]
    return cv2.imencodeWithMetadata(".avif", pixels, list(held), list(held.values()), settings)[1].tobytes(), metadata
