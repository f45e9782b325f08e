"""Writing pictures, keeping whatever the format can hold."""

import struct
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.formats import PICTURE_FORMATS
from fisheyerec.io.picture import Picture, eight_bit

QUALITY = 95
WEBP_LARGEST_SIDE = 16383
JPEG_SEGMENT = 65533


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise FisheyeError(f"{path}: a picture's name must end in one of {', '.join(PICTURE_FORMATS)}")
    return PICTURE_FORMATS[path.suffix.lower()]


def write_picture(path: Path, picture: Picture, quality: int | None = None) -> None:
    """Write atomically. `quality` is for JPEG and WebP; without it, WebP is lossless if the source was."""
    writer = {"JPEG": _jpeg, "PNG": _png, "TIFF": _tiff, "WEBP": _webp}[picture_format(path)]
    if writer is _webp and max(picture.size) > WEBP_LARGEST_SIDE:
        raise FisheyeError(f"{path}: WebP holds no side over {WEBP_LARGEST_SIDE} pixels")
    with atomic_path(path) as scratch:
        writer(scratch, picture, quality)


def _metadata(picture: Picture) -> dict[str, Any]:
    options = {"icc_profile": picture.profile, "dpi": picture.dpi, "exif": len(picture.exif) and picture.exif.tobytes()}
    return {name: value for name, value in options.items() if value}


def _jpeg(path: Path, picture: Picture, quality: int | None) -> None:
    quality = quality or QUALITY
    if picture.mode == "CMYK":
        picture.pillow().save(path, "JPEG", quality=quality, subsampling=0, xmp=picture.xmp, **_metadata(picture))
        return
    if picture.mode in ("L", "LA"):
        pixels = eight_bit(picture.pixels) if picture.mode == "L" else picture.rgb()[..., 0]
    else:
        pixels = cv2.cvtColor(picture.rgb(), cv2.COLOR_RGB2BGR)
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420 if picture.subsampled else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    # OpenCV encodes without copying or holding the interpreter lock, but writes no metadata.
    data = cv2.imencode(
        ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    )[1]
    profile, piece = picture.profile or b"", JPEG_SEGMENT - 14
    pieces = [profile[start : start + piece] for start in range(0, len(profile), piece)]
    segments = [(0xE1, picture.exif.tobytes())] if len(picture.exif) else []
    segments += [(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + picture.xmp)] if picture.xmp else []
    segments += [(0xE2, b"ICC_PROFILE\0" + bytes([i + 1, len(pieces)]) + part) for i, part in enumerate(pieces)]
    if any(len(body) > JPEG_SEGMENT for _, body in segments):
        raise FisheyeError("the EXIF or XMP data is too large for a JPEG; write a PNG or TIFF")
    header = bytearray(data[:20])  # the start marker and the JFIF segment
    if picture.dpi and all(1 <= value < 65535 for value in picture.dpi):
        header[13:18] = struct.pack(">BHH", 1, *(round(value) for value in picture.dpi))
    with path.open("wb") as file:
        file.writelines([header, *(struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body for kind, body in segments)])
        file.write(data[20:])


def _png(path: Path, picture: Picture, _quality: int | None) -> None:
    picture = picture.in_colour() if picture.mode == "CMYK" else picture
    chunks = [(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + picture.xmp)] if picture.xmp else []
    if picture.pixels.dtype == np.uint8:
        from PIL.PngImagePlugin import PngInfo

        info = PngInfo()
        for kind, body in chunks:
            info.add(kind, body)
        picture.pillow().save(path, "PNG", compress_level=2, pnginfo=info, **_metadata(picture))
        return
    import imagecodecs

    data = bytes(imagecodecs.png_encode(np.ascontiguousarray(picture.pixels), level=2))
    chunks += [(b"iCCP", b"ICC\0\0" + zlib.compress(picture.profile))] if picture.profile else []
    chunks += [(b"eXIf", picture.exif.tobytes()[6:])] if len(picture.exif) else []
    packed = (struct.pack(">I", len(b)) + kind + b + struct.pack(">I", zlib.crc32(kind + b)) for kind, b in chunks)
    path.write_bytes(b"".join([data[:33], *packed, data[33:]]))  # after the header chunk


def _tiff(path: Path, picture: Picture, _quality: int | None) -> None:
    """EXIF is a TIFF directory, so add the pixels' tags to it: no library writes both 16-bit colour and EXIF."""
    picture = picture.in_colour() if picture.transparency is not None else picture
    pixels = np.atleast_3d(picture.pixels)
    strip = zlib.compress(pixels.astype(pixels.dtype.newbyteorder("<")).tobytes(), 1)
    tags = Image.Exif()
    tags.endian = "<"
    tags.update(picture.exif)
    tags.update(
        {
            Base.ImageWidth: pixels.shape[1],
            Base.ImageLength: pixels.shape[0],
            Base.BitsPerSample: (8 * pixels.itemsize,) * pixels.shape[2],
            Base.Compression: 8,
            Base.PhotometricInterpretation: {"L": 1, "LA": 1, "RGB": 2, "RGBA": 2, "P": 3, "CMYK": 5}[picture.mode],
            Base.StripOffsets: (0,),  # Pillow counts these from the directory's end
            Base.SamplesPerPixel: pixels.shape[2],
            Base.RowsPerStrip: pixels.shape[0],
            Base.StripByteCounts: (len(strip),),
        }
    )
    colours = np.frombuffer(picture.palette.ljust(768, b"\0"), np.uint8).reshape(-1, 3).T.astype(int) * 257
    optional = {
        Base.ExtraSamples: picture.mode.endswith("A") and 2,
        Base.ColorMap: picture.mode == "P" and tuple(colours.ravel().tolist()),
        Base.InterColorProfile: picture.profile,
        Base.XMLPacket: picture.xmp,
    }
    tags.update({tag: value for tag, value in optional.items() if value})
    path.write_bytes(tags.tobytes()[6:] + strip)


def _webp(path: Path, picture: Picture, quality: int | None) -> None:
    picture = picture.in_colour()
    options = _metadata(picture) | {"lossless": picture.lossless and quality is None, "xmp": picture.xmp}
    if picture.mode in ("L", "LA"):
        options.pop("icc_profile", None)  # WebP is always RGB, which a grey profile does not describe
    picture.pillow().save(path, "WEBP", quality=quality or (50 if picture.lossless else QUALITY), **options)
