"""TIFF, with any depth and any number of bands."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL.ExifTags import Base

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.limits import check_size
from fisheyerec.io.formats import CAMERA_RAW
from fisheyerec.io.metadata.bundle import Metadata
from fisheyerec.io.metadata.capture import PIXEL_LAYOUT
from fisheyerec.io.metadata.exif import BYTE, DETAILS, LONG, MAIN, MAKER_NOTE, RATIONAL, SHORT, UNDEFINED, Exif
from fisheyerec.io.picture import Picture
from fisheyerec.io.pictures.common import SEVERAL_PICTURES

WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
MODES = {WHITE_IS_ZERO: "L", GREY: "L", RGB: "RGB", PALETTE: "P", CMYK: "CMYK", YCBCR: "RGB"}
PHOTOMETRICS = {"L": GREY, "LA": GREY, "RGB": RGB, "RGBA": RGB, "P": PALETTE, "CMYK": CMYK}
MOSAICS = (32803, 34892)
BAND, PREMULTIPLIED, ALPHA = 0, 1, 2  # kinds of extra sample
SAMPLE_FORMATS = {"u": 1, "i": 2, "f": 3}
DEFLATE, CENTIMETRE, NO_UNIT = 8, 3, 1
STRIP_BYTES = 1 << 20
BLOCKS = {"xmp": Base.XMLPacket, "iptc": 0x83BB, "profile": Base.InterColorProfile}
TIED_TO_THE_PIXELS = {"map coordinates": (33550, 33922, 34264, 34735, 34736, 34737), "Photoshop data": (34377, 37724)}


def read(data: bytes) -> Picture:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        if not len(file.pages):
            raise ValueError("it has no page")
        page = file.pages.first
        if page.is_dng or page.photometric in MOSAICS or data[8:10] == b"CR" or (page.is_reduced and page.subifds):
            raise FisheyeError(CAMERA_RAW)
        if not all(other.aspage().subfiletype & 0b101 for other in file.pages[1:]):  # a smaller copy, or a mask
            raise FisheyeError(SEVERAL_PICTURES)
        if page.photometric not in MODES or page.dtype is None or page.dtype.kind not in "buif":
            raise FisheyeError("only grey, palette, RGB and CMYK TIFFs of real numbers are supported")
        check_size(page.imagewidth, page.imagelength, "the picture")
        if max(np.add(page.dataoffsets, page.databytecounts)) > len(data):
            raise ValueError("its last rows are missing")
        return replace(_decode(page), metadata=_metadata(data, page, file.is_bigtiff))


def _decode(page: tifffile.TiffPage) -> Picture:
    pixels, mode, depth = page.asarray(), MODES[page.photometric], int(np.max(page.bitspersample))
    pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels
    pixels = pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)
    white = 2**depth - 1 if pixels.dtype.kind == "u" else 1
    if page.photometric == WHITE_IS_ZERO:
        pixels = white - pixels
    if page.photometric == YCBCR and page.compression not in (6, 7):  # only JPEG's decoder converts it
        import cv2

        pixels = cv2.cvtColor(np.ascontiguousarray(pixels[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    if mode == "P":
        colours = np.asarray(page.colormap)
        return Picture(pixels, mode, (colours.T >> (8 if colours.max() > 255 else 0)).astype(np.uint8).tobytes())
    extra, colours_end = next(iter(page.extrasamples), BAND), len(mode)
    if extra == PREMULTIPLIED:
        straight = pixels[..., :colours_end] * float(white) / np.maximum(pixels[..., [colours_end]], 1e-9)
        pixels[..., :colours_end] = straight if pixels.dtype.kind == "f" else straight.round().clip(0, white)
    mode += "A" * (extra != BAND and mode != "CMYK")
    return Picture(pixels, mode, bits=depth if depth < 8 * pixels.itemsize else None)


def _metadata(data: bytes, page: tifffile.TiffPage, is_big: bool) -> Metadata:
    tied = [tag for tags in TIED_TO_THE_PIXELS.values() for tag in tags]
    exif = Exif.parse(data, skip=[*PIXEL_LAYOUT, *tied])
    blocks = {name: entry.data for name, tag in BLOCKS.items() if (entry := exif.entry(MAIN, tag))}
    left_out = [name for name, tags in TIED_TO_THE_PIXELS.items() if any(tag in page.tags for tag in tags)]
    left_out += ["maker notes"] * bool(exif.entry(DETAILS, MAKER_NOTE)) + ["BigTIFF's tags"] * is_big
    exif = exif.without(DETAILS, [MAKER_NOTE]).without(MAIN, BLOCKS.values())  # its surroundings are the whole file
    if page.shaped_description or page.imagej_description:  # they state the old size
        exif = exif.without(MAIN, [Base.ImageDescription])
    across, down, unit = (exif.number(MAIN, tag) for tag in (Base.XResolution, Base.YResolution, Base.ResolutionUnit))
    scale = 2.54 if unit == CENTIMETRE else 1
    dpi = (across * scale, down * scale) if across and down and unit != NO_UNIT else None
    return Metadata(exif=exif, dpi=dpi, left_out=tuple(left_out), **blocks)  # type: ignore[arg-type]


def write(path: Path, picture: Picture, _quality: int | None) -> Metadata:
    """EXIF is a TIFF directory, so the pixels' tags are added to it: no library writes EXIF beside any pixels."""
    picture = picture.in_colour() if picture.transparency is not None else picture
    metadata = picture.metadata.keeping("exif", *BLOCKS)
    pixels, order = np.atleast_3d(picture.pixels), metadata.exif.order
    rows = max(STRIP_BYTES // pixels[0].nbytes, 1)
    strips = [
        zlib.compress(_packed(pixels[top : top + rows], picture.depth, order), 1) for top in range(0, len(pixels), rows)
    ]
    lengths = [len(strip) for strip in strips]
    if sum(lengths) > 2**32 - 2**24:
        raise FisheyeError(f"{picture.size[0]}x{picture.size[1]} is too much for a TIFF's 4 GB")
    tags = metadata.exif.with_values(MAIN, _pixel_tags(picture, rows, lengths) | _metadata_tags(metadata))

    def header(start: int) -> bytes:
        offsets = (start + np.cumsum([0, *lengths[:-1]])).tolist()
        return tags.with_values(MAIN, {Base.StripOffsets: (LONG, offsets)}).encoded

    with path.open("wb") as file:
        file.writelines([header(len(header(0))), *strips])
    return metadata


def _packed(rows: np.ndarray, depth: int, order: str) -> bytes:
    if depth == 8 * rows.itemsize:
        return rows.astype(order + rows.dtype.str[1:]).tobytes()
    bits = np.unpackbits(rows.astype(rows.dtype.newbyteorder(">"))[..., None].view(np.uint8), -1)[..., -depth:]
    return np.packbits(bits.reshape(len(rows), -1), -1).tobytes()


def _pixel_tags(picture: Picture, rows: int, lengths: list[int]) -> dict[int, tuple[int, Sequence[int] | bytes]]:
    (width, height), samples, mode = picture.size, np.atleast_3d(picture.pixels).shape[2], picture.mode
    tags: dict[int, tuple[int, Sequence[int] | bytes]] = {
        Base.ImageWidth: (LONG, [width]),
        Base.ImageLength: (LONG, [height]),
        Base.BitsPerSample: (SHORT, [picture.depth] * samples),
        Base.SampleFormat: (SHORT, [SAMPLE_FORMATS[picture.pixels.dtype.kind]] * samples),
        Base.SamplesPerPixel: (SHORT, [samples]),
        Base.PhotometricInterpretation: (SHORT, [PHOTOMETRICS[mode]]),
        Base.Compression: (SHORT, [DEFLATE]),
        Base.RowsPerStrip: (LONG, [rows]),
        Base.StripByteCounts: (LONG, lengths),
    }
    if extras := [ALPHA] * mode.endswith("A") + [BAND] * (samples - len(mode)):
        tags[Base.ExtraSamples] = SHORT, extras
    if mode == "P":
        colours = np.frombuffer(picture.palette.ljust(3 << picture.depth, b"\0"), np.uint8).reshape(-1, 3)
        tags[Base.ColorMap] = SHORT, (257 * colours.T.astype(int)).ravel().tolist()
    return tags


def _metadata_tags(metadata: Metadata) -> dict[int, tuple[int, Sequence[int] | bytes]]:
    tags: dict[int, tuple[int, Sequence[int] | bytes]] = {
        tag: (BYTE if name == "xmp" else UNDEFINED, block)
        for name, tag in BLOCKS.items()
        if (block := getattr(metadata, name))
    }
    if metadata.dpi and max(metadata.dpi) < 1e6 and not metadata.exif.entry(MAIN, Base.XResolution):
        for tag, value in zip((Base.XResolution, Base.YResolution), metadata.dpi, strict=True):
            tags[tag] = RATIONAL, [round(1000 * value), 1000]
    return tags
