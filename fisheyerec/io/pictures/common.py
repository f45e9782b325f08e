"""What the formats that Pillow reads have in common."""

import math
import struct

import numpy as np
from PIL import Image, ImageFile

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.limits import check_size
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.exif import Exif
from fisheyerec.io.picture import Picture

COLOUR_BOX = b"colrnclx"
SEVERAL_PICTURES = "holds several pages or frames; save them as separate pictures"


def check_header(image: ImageFile.ImageFile) -> None:
    """Pillow's own size limit is below what cameras produce. Its format classes, unlike `open`, do not apply it."""
    check_size(*image.size, "the picture")
    if getattr(image, "n_frames", 1) > 1:
        raise FisheyeError(SEVERAL_PICTURES)


def metadata_of(image: Image.Image) -> Metadata:
    xmp, dpi = image.info.get("xmp") or b"", image.info.get("dpi")
    return Metadata(
        exif=Exif.parse(image.info.get("exif") or b""),
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        profile=image.info.get("icc_profile") or b"",
        dpi=(float(dpi[0]), float(dpi[1])) if dpi and all(0 < value < math.inf for value in dpi) else None,
    )


def decoded(image: ImageFile.ImageFile) -> Picture:
    """Return the picture as stored."""
    image.load()
    if image.mode == "1":
        return Picture(np.asarray(image, np.uint8) & 1, "L", metadata=metadata_of(image), bits=1)
    palette = bytes(image.getpalette() or []) if image.mode == "P" else b""
    return Picture(np.asarray(image), image.mode, palette, image.info.get("transparency"), metadata_of(image))


def save_options(metadata: Metadata) -> dict[str, object]:
    options = {
        "icc_profile": metadata.profile,
        "dpi": metadata.dpi,
        "xmp": metadata.xmp,
        "exif": metadata.exif and b"Exif\0\0" + metadata.exif.encoded,
    }
    return {name: value for name, value in options.items() if value}


def as_rgb_file(picture: Picture, *also: str) -> Metadata:
    """Return the metadata for a format that stores grey as RGB, and has EXIF, XMP, a profile and `also`."""
    return picture.metadata.keeping("exif", "xmp", *also, *["profile"] * (picture.mode not in ("L", "LA")))


def colour_codes(data: bytes) -> dict[str, int]:
    """Return the primaries and the transfer curve in a HEIF or AVIF file's nclx box, unless they are sRGB's."""
    at = data.find(COLOUR_BOX, 0, 1 << 16)
    primaries, transfer = struct.unpack_from(">HH", data, at + 8) if at >= 0 else (1, 13)
    ordinary = primaries in (1, 2) and transfer in (2, 13)  # 2 is "not stated"
    return {} if ordinary else {"color_primaries": primaries, "transfer_characteristics": transfer}


def with_colour_codes(data: bytes, codes: dict[str, int]) -> bytes:
    """Return a file with `colour_codes` put into its nclx box."""
    before, box, after = data.partition(COLOUR_BOX)
    return before + box + struct.pack(">HH", *codes.values()) + after[4:] if codes and box else data
