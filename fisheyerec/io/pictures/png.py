"""PNG. Its metadata lies in chunks, which are put in here because no library writes them with 16-bit colour."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.exif import Exif
from fisheyerec.io.picture import MODES, Picture
from fisheyerec.io.pictures.common import check_header, decoded, metadata_of

DEPTH_AT, HEADER_END = 24, 33
KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"tEXt", b"zTXt", b"iTXt")
XMP_KEY, WRAPPED_KEY = b"XML:com.adobe.xmp\0", b"Raw profile type"  # ImageMagick's copies of EXIF and XMP
INCHES_PER_METRE = 39.3701


def read(data: bytes) -> Picture:
    image, depth = PngImagePlugin.PngImageFile(io.BytesIO(data)), data[DEPTH_AT]
    check_header(image)
    if image.mode == "P" or depth < 8:
        picture = decoded(image)
        if image.mode == "L":  # Pillow scales these up, which would change label ids
            picture = replace(picture, pixels=picture.pixels // (255 // (2**depth - 1)), bits=depth)
    else:
        import imagecodecs  # Pillow would drop the low byte of 16-bit colour, and hold a second copy

        pixels, key = imagecodecs.png_decode(data), image.info.get("transparency")
        if key is not None:  # the decoder has made it an alpha channel
            pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
        picture = Picture(pixels, MODES[np.atleast_3d(pixels).shape[2]], transparency=key)
    return replace(picture, metadata=_metadata(image, list(_chunks(data))))


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return
        if kind != b"IDAT":
            yield kind, data[at + 8 : at + 8 + length]
        at += length + 12


def _metadata(image: Image.Image, chunks: list[tuple[bytes, bytes]]) -> Metadata:
    """Chunks may also follow the pixels, where Pillow has not looked."""
    metadata, kept = metadata_of(image), []
    for kind, body in chunks:
        if kind == b"eXIf":
            metadata = replace(metadata, exif=Exif.parse(body))
        elif kind == b"iTXt" and body.startswith(XMP_KEY):
            compressed, text = body[len(XMP_KEY)], body[len(XMP_KEY) + 2 :].split(b"\0", 2)[2]
            metadata = replace(metadata, xmp=metadata.xmp or (b"" if compressed else text))
        elif body.startswith(WRAPPED_KEY):
            metadata = metadata.noting("metadata wrapped in text chunks")
        elif kind in KEPT_CHUNKS:
            kept.append((kind, body))
    return replace(metadata, png_chunks=tuple(kept))


def write(path: Path, picture: Picture, _quality: int | None) -> Metadata:
    picture = picture.without_bands()
    picture = picture.in_colour() if picture.mode == "CMYK" else picture
    chunks = []
    if picture.mode == "P" or (picture.mode == "L" and picture.bits == 1):
        stream = io.BytesIO()
        image = picture.pillow() if picture.mode == "P" else Image.fromarray(picture.pixels > 0)
        image.save(stream, "PNG", compress_level=2)
        data = stream.getvalue()
    else:
        import imagecodecs

        picture = picture.with_depth(8, 16)
        data = bytes(imagecodecs.png_encode(np.ascontiguousarray(picture.pixels), level=2))
        if isinstance(picture.transparency, int | tuple):
            chunks.append((b"tRNS", np.array(picture.transparency, ">u2").tobytes()))
    metadata = picture.metadata.keeping("exif", "xmp", "profile", "png_chunks")
    packed = [
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks + _metadata_chunks(metadata)
    ]
    with path.open("wb") as file:
        file.writelines([data[:HEADER_END], *packed, memoryview(data)[HEADER_END:]])
    return metadata


def _metadata_chunks(metadata: Metadata) -> list[tuple[bytes, bytes]]:
    chunks = list(metadata.png_chunks)
    chunks += [(b"iCCP", b"ICC\0\0" + zlib.compress(metadata.profile))] if metadata.profile else []
    chunks += [(b"eXIf", metadata.exif.encoded)] if metadata.exif else []
    chunks += [(b"iTXt", XMP_KEY + bytes(4) + metadata.xmp)] if metadata.xmp else []
    if metadata.dpi:
        per_metre = (min(round(value * INCHES_PER_METRE), 2**31 - 1) for value in metadata.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    return chunks
