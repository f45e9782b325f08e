"""What EXIF says of the camera: reading its focal length, and making it describe a warped picture."""

import math

from PIL.ExifTags import Base

from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.orientation import AS_STORED, ORIENTATIONS
from fisheyerec.io.metadata.exif import DETAILS, INTEROP, LONG, MAIN, RATIONAL, SHORT, Exif

FILM_DIAGONAL_MM = 43.27
INCH = 2
UNIT_MM = {INCH: 25.4, 3: 10.0, 4: 1.0}  # by FocalPlaneResolutionUnit
SHORTEST_FOCAL, LONGEST_FOCAL = 0.15, 100  # in diagonals; beyond, the tags are wrong
ROUNDING = 0.001  # COLMAP prefers the whole-number 35 mm tag, so that is written only where it is this exact
FOCAL_PLANE = (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution, Base.FocalPlaneResolutionUnit)
SUBJECT_AREA = 0x9214
STALE_DETAILS = (*FOCAL_PLANE, Base.FocalLength, Base.FocalLengthIn35mmFilm, Base.SubjectLocation, SUBJECT_AREA)
# These say how the old pixels were stored.
PIXEL_LAYOUT = (
    *(Base.NewSubfileType, Base.SubfileType, Base.ImageWidth, Base.ImageLength, Base.BitsPerSample, Base.Compression),
    *(Base.PhotometricInterpretation, Base.FillOrder, Base.StripOffsets, Base.SamplesPerPixel, Base.RowsPerStrip),
    *(Base.StripByteCounts, Base.MinSampleValue, Base.MaxSampleValue, Base.PlanarConfiguration, Base.Predictor),
    *(Base.ColorMap, Base.TileWidth, Base.TileLength, Base.TileOffsets, Base.TileByteCounts, Base.SubIFDs),
    *(Base.ExtraSamples, Base.SampleFormat, Base.JPEGTables, Base.JpegIFOffset, Base.JpegIFByteCount),
    *(Base.YCbCrSubSampling, Base.ReferenceBlackWhite, Base.T4Options, Base.T6Options, Base.PageNumber),
)
STALE_INTEROP = (Base.RelatedImageWidth, Base.RelatedImageLength)


def orientation(exif: Exif) -> int:
    stated = exif.number(MAIN, Base.Orientation)
    return int(stated) if stated in ORIENTATIONS else AS_STORED  # type: ignore[arg-type]


def relative_focal(exif: Exif) -> float | None:
    """Return the stated focal length in diagonals of the picture, which resizing leaves as it is."""

    def number(tag: int) -> float:
        return exif.number(DETAILS, tag) or math.nan

    unit = UNIT_MM.get(int(exif.number(DETAILS, Base.FocalPlaneResolutionUnit) or INCH), math.nan)
    pixel_diagonal = math.hypot(number(Base.ExifImageWidth), number(Base.ExifImageHeight))
    sensor_diagonal = pixel_diagonal / number(Base.FocalPlaneXResolution) * unit
    stated = number(Base.FocalLengthIn35mmFilm) / FILM_DIAGONAL_MM, number(Base.FocalLength) / sensor_diagonal
    return next((focal for focal in stated if SHORTEST_FOCAL < focal < LONGEST_FOCAL), None)


def describe(original: Exif, source: Lens, camera: Lens) -> Exif:
    """Return `original` with the size, orientation and focal length of `camera`, which saw `source`'s picture."""
    exif = original.without(MAIN, PIXEL_LAYOUT).without(DETAILS, STALE_DETAILS).without(INTEROP, STALE_INTEROP)
    exif = exif.with_values(MAIN, {Base.Orientation: (SHORT, [AS_STORED])})
    size = {Base.ExifImageWidth: camera.width, Base.ExifImageHeight: camera.height}
    exif = exif.with_values(DETAILS, {tag: (_type_of(original, tag), [side]) for tag, side in size.items()})
    return _with_focal_length(exif, original, source, camera) if isinstance(camera, Pinhole) else exif


def _type_of(exif: Exif, tag: int) -> int:
    entry = exif.entry(DETAILS, tag)
    return LONG if entry and entry.type == LONG else SHORT


def _with_focal_length(exif: Exif, original: Exif, source: Lens, camera: Pinhole) -> Exif:
    # The sensor keeps its diagonal, so millimetres scale as the focal length over the diagonal does.
    relative: float | None = camera.fx / camera.diagonal
    zoom = camera.fx / camera.diagonal / (source.focal / source.diagonal)
    if camera.focal_assumed or source.focal_assumed:
        relative = (stated := relative_focal(original)) and stated * zoom
    film = FILM_DIAGONAL_MM * (relative or 0)
    millimetres = zoom * (original.number(DETAILS, Base.FocalLength) or 0) or film
    if millimetres:
        exif = exif.with_values(DETAILS, {Base.FocalLength: _fraction(millimetres)})
    if not relative:
        return exif
    per_inch = _fraction(relative * camera.diagonal / millimetres * UNIT_MM[INCH])
    exif = exif.with_values(DETAILS, dict(zip(FOCAL_PLANE, (per_inch, per_inch, (SHORT, [INCH])), strict=True)))
    if film < 2**16 and abs(round(film) / film - 1) < ROUNDING:
        exif = exif.with_values(DETAILS, {Base.FocalLengthIn35mmFilm: (SHORT, [round(film)])})
    return exif


def _fraction(value: float) -> tuple[int, list[int]]:
    divisor = 10000 if value < 1e5 else 1
    return RATIONAL, [min(round(value * divisor), 2**32 - 1), divisor]
