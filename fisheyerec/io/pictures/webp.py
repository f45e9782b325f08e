"""WebP."""

import io
from dataclasses import replace
from pathlib import Path

from PIL import WebPImagePlugin

from fisheyerec.errors import FisheyeError
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.picture import Picture
from fisheyerec.io.pictures.common import as_rgb_file, check_header, decoded, save_options

QUALITY, LOSSLESS_EFFORT = 95, 50
LARGEST_SIDE = 16383


def read(data: bytes) -> Picture:
    image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    check_header(image)
    return replace(decoded(image), lossless=b"VP8L" in data)


def write(path: Path, picture: Picture, quality: int | None) -> Metadata:
    """Without `quality`, it is lossless if the source was."""
    if max(picture.size) > LARGEST_SIDE:
        raise FisheyeError(f"WebP holds no side over {LARGEST_SIDE} pixels")
    picture = picture.without_bands().in_colour().with_depth(8)
    metadata, lossless = as_rgb_file(picture), picture.lossless and quality is None
    quality = LOSSLESS_EFFORT if lossless else quality or QUALITY
    picture.pillow().save(path, "WEBP", quality=quality, lossless=lossless, **save_options(metadata))
    return metadata
