"""JPEG. Its metadata lies in segments before the pixels."""

import hashlib
import io
import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import JpegImagePlugin

from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.exif import DETAILS, MAKER_NOTE
from fisheyerec.io.picture import Picture
from fisheyerec.io.pictures.common import check_header, decoded, metadata_of

QUALITY = 95
APP1, APP2, APP13, COMMENT = 0xE1, 0xE2, 0xED, 0xFE
EXIF, XMP, EXTENDED_XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
ICC, PHOTOSHOP = b"ICC_PROFILE\0", b"Photoshop 3.0\0"
IPTC_RESOURCE = 0x0404
LARGEST_SEGMENT, JFIF_END, END_MARKER = 65533, 20, b"\xff\xd9"
PADDING_BYTES = 64  # webcams pad their data with up to so many; more is left over only where data was damaged
COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}


def read(data: bytes) -> Picture:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    check_header(image)
    data += END_MARKER  # some writers leave it out
    pixels = _decode_strictly(data, image.mode)
    if pixels is None or image.mode == "CMYK":
        pixels = decoded(JpegImagePlugin.JpegImageFile(io.BytesIO(data))).pixels
    pixels = pixels.reshape(pixels.shape[:2]) if image.mode == "L" else pixels
    subsampled = JpegImagePlugin.get_sampling(image) == 2
    return Picture(pixels, image.mode, metadata=_metadata(image), lossless=False, subsampled=subsampled)


def _decode_strictly(data: bytes, mode: str) -> np.ndarray | None:
    """Raise on damage, which libjpeg only warns of. Returns None if it warns of anything else."""
    try:
        return simplejpeg.decode_jpeg(data, COLOUR_SPACES[mode], strict=True)
    except ValueError as error:
        padding = re.search(r"(\d+) extraneous bytes", str(error))
        if int(padding[1]) > PADDING_BYTES if padding else re.search("Corrupt|Premature", str(error)):
            raise
        return None


def _metadata(image: JpegImagePlugin.JpegImageFile) -> Metadata:
    segments = image.applist
    # A piece of extended XMP starts with the digest and the length of the whole, and with its own offset.
    pieces = sorted(body.removeprefix(EXTENDED_XMP) for _, body in segments if body.startswith(EXTENDED_XMP))
    metadata = replace(
        metadata_of(image),
        extended_xmp=b"".join(piece[40:] for piece in pieces),
        iptc=image.info.get("photoshop", {}).get(IPTC_RESOURCE, b""),
        comments=tuple(body for name, body in segments if name == "COM"),
    )
    attached = "mp" in image.info or re.search(rb"MotionPhoto|MicroVideo", metadata.xmp)
    makers = any(name not in ("APP0", "APP1", "APP2", "APP13", "APP14", "COM") for name, _ in segments)
    return metadata.noting(*["attached previews, gain maps or video"] * bool(attached), *["maker's segments"] * makers)


def write(path: Path, picture: Picture, quality: int | None) -> Metadata:
    picture = picture.without_bands()
    picture = (picture if picture.mode == "CMYK" else picture.in_colour()).with_depth(8).without_alpha()
    if picture.mode == "CMYK":
        stream = io.BytesIO()
        picture.pillow().save(stream, "JPEG", quality=quality or QUALITY, subsampling=0, dpi=(1, 1))
        data = stream.getvalue()
    else:
        sampling = "Gray" if picture.mode == "L" else "420" if picture.subsampled else "444"
        pixels = np.ascontiguousarray(np.atleast_3d(picture.pixels))
        data = simplejpeg.encode_jpeg(pixels, quality or QUALITY, COLOUR_SPACES[picture.mode], sampling, fastdct=False)
    metadata = _fitted(picture.metadata.dropping("png_chunks", "colour_codes"))
    header = bytearray(data[: JFIF_END if data[6:10] == b"JFIF" else 2])
    if len(header) == JFIF_END and metadata.dpi and all(1 <= value < 2**16 - 1 for value in metadata.dpi):
        header[13:18] = struct.pack(">BHH", 1, *(round(value) for value in metadata.dpi))
    segments = [struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body for kind, body in _segments(metadata)]
    with path.open("wb") as file:
        file.writelines([header, *segments, memoryview(data)[len(header) :]])
    return metadata


def _fitted(metadata: Metadata) -> Metadata:
    """Leave out what is too large for its segment."""
    if metadata.exif.surroundings and len(EXIF + metadata.exif.encoded) > LARGEST_SEGMENT:
        metadata = replace(metadata, exif=metadata.exif.without(DETAILS, [MAKER_NOTE])).noting("maker notes")
    sizes = {
        "exif": len(EXIF + metadata.exif.encoded),
        "xmp": len(XMP + metadata.xmp),
        "iptc": len(metadata.iptc) + 32,
    }
    return metadata.dropping(*(name for name, size in sizes.items() if size > LARGEST_SEGMENT))


def _segments(metadata: Metadata) -> list[tuple[int, bytes]]:
    segments = [(APP1, EXIF + metadata.exif.encoded)] if metadata.exif else []
    segments += [(APP1, XMP + metadata.xmp)] if metadata.xmp else []
    extended, piece = metadata.extended_xmp, LARGEST_SEGMENT - len(EXTENDED_XMP) - 40
    for start in range(0, len(extended), piece):
        digest = hashlib.md5(extended, usedforsecurity=False).hexdigest().upper().encode()
        header = EXTENDED_XMP + digest + struct.pack(">II", len(extended), start)
        segments.append((APP1, header + extended[start : start + piece]))
    piece = LARGEST_SEGMENT - len(ICC) - 2
    starts = range(0, len(metadata.profile), piece)
    for number, start in enumerate(starts, 1):
        segments.append((APP2, ICC + bytes([number, len(starts)]) + metadata.profile[start : start + piece]))
    if iptc := metadata.iptc:
        resource = b"8BIM" + struct.pack(">HHI", IPTC_RESOURCE, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        segments.append((APP13, PHOTOSHOP + resource))
    return segments + [(COMMENT, comment) for comment in metadata.comments]
