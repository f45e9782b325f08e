"""Reading JPEG, PNG, TIFF and WebP, whole or not at all."""

import io
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.views import check_size
from fisheyerec.io.picture import Picture

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below what cameras produce; check_size sets ours
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # damaged EXIF tags, which it skips
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# For each EXIF orientation: whether to transpose the stored pixels, then to reverse the rows, and the columns.
TURNS = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


def read_picture(path: Path) -> Picture:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FisheyeError(f"{path}: {error.strerror}") from error
    if not data:
        raise FisheyeError(f"{path}: the file is empty")
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "TIFF", "WEBP"]) as image:
            check_size(*image.size, path)
            if image.format != "MPO" and getattr(image, "n_frames", 1) > 1 and not _only_previews(image):
                raise FisheyeError(f"{path}: holds several pages or frames; save them as separate pictures")
            if image.mode in ("F", "I", "LAB"):
                raise FisheyeError(f"{path}: only 8-bit and 16-bit grey, RGB and CMYK pixels are supported")
            return _decode(image, data)
    except FisheyeError:
        raise
    except UnidentifiedImageError as error:
        raise FisheyeError(f"{path}: not a readable JPEG, PNG, TIFF or WebP picture") from error
    except (OSError, SyntaxError, ValueError, RuntimeError, EOFError) as error:
        raise FisheyeError(f"{path}: the picture is truncated or damaged ({error})") from error


def _only_previews(image: Image.Image) -> bool:
    """Say whether a TIFF's further pages are just smaller copies of the first."""
    previews = image.format == "TIFF"
    for page in range(1, getattr(image, "n_frames", 1) if previews else 0):
        image.seek(page)
        previews = previews and bool(image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1)
    image.seek(0)
    return previews


def _decode(image: Image.Image, data: bytes) -> Picture:
    exif, jpeg = image.getexif(), isinstance(image, JpegImagePlugin.JpegImageFile)
    for pointer in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if pointer in exif:
            exif.get_ifd(pointer)  # read while the file is open
    orientation = turn = exif.get(ExifTags.Base.Orientation, 1)
    mode, palette, transparency = image.mode, b"", None
    if image.format == "PNG" and data[24] == 16:  # Pillow would drop the low byte of colour pictures
        import imagecodecs

        pixels = imagecodecs.png_decode(data)
        mode = MODES[np.atleast_3d(pixels).shape[2]]
    elif image.format == "TIFF" and np.max(exif.get(ExifTags.Base.BitsPerSample, 1)) == 16:
        pixels = _deep_tiff(data)
        mode = mode if mode == "CMYK" else MODES[np.atleast_3d(pixels).shape[2]]
    elif jpeg and mode == "RGB":
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is None:
            raise OSError("its JPEG data cannot be decoded")
    else:
        image.load()
        turn = 1 if image.format == "TIFF" else turn  # Pillow turns these itself
        if mode == "P":
            palette, transparency = bytes(image.getpalette() or []), image.info.get("transparency")
        elif mode != "CMYK":
            mode = ("L" if mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
        pixels = np.asarray(image if mode == image.mode else image.convert(mode))
    transposed, rows, columns = TURNS.get(turn, (0, 0, 0))
    pixels = (pixels.swapaxes(0, 1) if transposed else pixels)[:: -1 if rows else 1, :: -1 if columns else 1]
    xmp = image.info.get("xmp") or b""
    return Picture(
        np.ascontiguousarray(pixels),
        mode,
        palette,
        transparency,
        image.info.get("icc_profile"),
        exif,
        re.sub(
            rb'tiff:Orientation="\d"|<tiff:Orientation>\d</tiff:Orientation>',
            b"",
            xmp if isinstance(xmp, bytes) else b"",
        ),
        image.info.get("dpi"),
        orientation if orientation in TURNS else 1,
        lossless=not jpeg and (image.format != "WEBP" or b"VP8L" in data),
        subsampled=jpeg and JpegImagePlugin.get_sampling(image) == 2,
    )


def _deep_tiff(data: bytes) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        pixels = page.asarray()
    if pixels.dtype.kind != "u":
        raise ValueError(f"{pixels.dtype} pixels are not supported")
    pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels
    if tuple(page.extrasamples) == (1,):  # premultiplied
        colour = pixels[..., :-1] * 65535.0 / np.maximum(pixels[..., -1:], 1)
        pixels = np.dstack([colour.round().clip(0, 65535), pixels[..., -1]])
    return (65535 - pixels if page.photometric == 0 else pixels).astype(np.uint16)
