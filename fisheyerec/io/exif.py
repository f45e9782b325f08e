"""Making EXIF describe the new picture. COLMAP takes its first focal length from it."""

import math
import struct
from collections.abc import Mapping, MutableMapping
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from fisheyerec.geometry.cameras import Camera
from fisheyerec.geometry.lenses import Lens, Pinhole

FILM_DIAGONAL_MM = 43.27
UNIT_MM: dict[object, float] = {2: 25.4, 3: 10.0, 4: 1.0}  # by FocalPlaneResolutionUnit
SHORTEST_FOCAL, LONGEST_FOCAL = 0.15, 100  # in diagonals; beyond, the tags are wrong
DESCRIPTIVE = {
    *(Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist, Base.Copyright),
    *(Base.XResolution, Base.YResolution, Base.ResolutionUnit, Base.HostComputer, Base.Rating, Base.RatingPercent),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject, Base.DocumentName),
}
FOCAL_PLANE = (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution, Base.FocalPlaneResolutionUnit)
STALE = {*FOCAL_PLANE, Base.FocalLength, Base.FocalLengthIn35mmFilm, Base.SubjectLocation, 0x9214}  # subject area


def relative_focal(exif: Image.Exif) -> float | None:
    """Return the stated focal length in diagonals of the picture, which resizing leaves as it is."""
    details = exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}

    def number(tag: int) -> float:
        value = details.get(tag)
        return float(value) if isinstance(value, int | float | IFDRational) and value > 0 else math.nan

    pixels_per_mm = number(Base.FocalPlaneXResolution) / UNIT_MM.get(details.get(Base.FocalPlaneResolutionUnit), 25.4)
    sensor_diagonal = math.hypot(number(Base.ExifImageWidth), number(Base.ExifImageHeight)) / pixels_per_mm
    stated = number(Base.FocalLengthIn35mmFilm) / FILM_DIAGONAL_MM, number(Base.FocalLength) / sensor_diagonal
    return next((focal for focal in stated if SHORTEST_FOCAL < focal < LONGEST_FOCAL), None)


def describe(original: Image.Exif, source: Camera, camera: Camera) -> Image.Exif:
    """Return the capture metadata of `original`, with the size, orientation and focal length of `camera`."""
    exif = Image.Exif()
    exif.update({tag: value for tag, value in original.items() if tag in DESCRIPTIVE})
    exif[Base.Orientation] = 1
    if IFD.GPSInfo in original:
        exif[IFD.GPSInfo] = dict(original.get_ifd(IFD.GPSInfo))
    before = original.get_ifd(IFD.Exif) if IFD.Exif in original else {}
    details = {tag: value for tag, value in before.items() if tag not in STALE and tag != IFD.Interop}
    details |= {Base.ExifImageWidth: camera.width, Base.ExifImageHeight: camera.height}
    stated = {
        tag: float(before[tag]) for tag in STALE if isinstance(before.get(tag), int | IFDRational) and before[tag] > 0
    }
    if isinstance(camera, Pinhole):
        # The sensor keeps its diagonal, so millimetres scale as the focal length over the diagonal does.
        relative = camera.fx / camera.diagonal
        zoom = relative / (source.fx / math.hypot(source.width, source.height))
        film = FILM_DIAGONAL_MM * relative
        if camera.focal_assumed or (isinstance(source, Lens) and source.focal_assumed):
            film = stated.get(Base.FocalLengthIn35mmFilm, 0) * zoom
        if film:
            details[Base.FocalLengthIn35mmFilm] = min(max(round(film), 1), 65535)
        if Base.FocalLength in stated or film:
            millimetres = stated[Base.FocalLength] * zoom if Base.FocalLength in stated else film
            details[Base.FocalLength] = IFDRational(round(millimetres * 1000), 1000)
            if film:  # the 35 mm tag is a whole number; these give the exact focal length in pixels
                per_inch = IFDRational(round(film / FILM_DIAGONAL_MM * camera.diagonal / millimetres * 2540), 100)
                details |= dict(zip(FOCAL_PLANE, (per_inch, per_inch, 2), strict=True))
    exif[IFD.Exif] = details
    if len(original) and not _is_writable(exif):
        for tags, directory in ((exif, None), (details, IFD.Exif), (exif.get(IFD.GPSInfo, {}), IFD.GPSInfo)):
            _drop_unwritable(tags, directory)
    return exif


def _is_writable(tags: Mapping[int, Any]) -> bool:
    trial = Image.Exif()
    trial.update(tags)
    try:
        trial.tobytes()
    except (TypeError, ValueError, AttributeError, struct.error):
        return False
    return True


def _drop_unwritable(tags: MutableMapping[int, Any], directory: int | None) -> None:
    """Cameras store some tags with a type that the standard does not allow, and Pillow cannot write those."""
    for tag, value in list(tags.items()):
        if not isinstance(value, dict) and not _is_writable({directory: {tag: value}} if directory else {tag: value}):
            del tags[tag]
