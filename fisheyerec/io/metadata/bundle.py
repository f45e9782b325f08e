"""All of one picture's metadata."""

from dataclasses import dataclass, field, replace

from fisheyerec.geometry.lens_models.panoramic import is_sphere
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.metadata import capture
from fisheyerec.io.metadata.exif import Exif

NAMES = {
    "exif": "EXIF",
    "xmp": "XMP",
    "extended_xmp": "extended XMP",
    "iptc": "IPTC",
    "profile": "ICC profile",
    "comments": "comments",
    "png_chunks": "PNG colour and text chunks",
    "colour_codes": "colour primaries and transfer curve",
}


@dataclass(frozen=True)
class Metadata:
    exif: Exif = field(default_factory=Exif)
    xmp: bytes = b""
    extended_xmp: bytes = b""  # what did not fit in a JPEG's first packet
    iptc: bytes = b""
    profile: bytes = b""  # ICC
    comments: tuple[bytes, ...] = ()
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # their types and contents
    colour_codes: dict[str, int] = field(default_factory=dict)  # HEIF's nclx, unless it says sRGB
    dpi: tuple[float, float] | None = None
    left_out: tuple[str, ...] = ()  # what the file held that is not here

    def warped(self, source: Lens, camera: Lens) -> "Metadata":
        """Return what still holds of `source`'s picture as `camera` sees it."""
        result = self._without_stale(source, camera)
        if not is_sphere(camera):
            return result
        from fisheyerec.io.spherical import with_photo_sphere

        return replace(result, xmp=with_photo_sphere(result.xmp, *camera.size))

    def _without_stale(self, source: Lens, camera: Lens) -> "Metadata":
        result = replace(self, exif=capture.describe(self.exif, source, camera))
        if not self.xmp:
            return result
        from fisheyerec.io.metadata.xmp import without_stale

        if (xmp := without_stale(self.xmp)) is None:
            return replace(result, xmp=b"", extended_xmp=b"", left_out=(*self.left_out, "XMP, which is damaged"))
        result = replace(result, xmp=xmp)
        # The main packet names the extended one by its digest, so that one stays whole or goes.
        stale = self.extended_xmp and without_stale(self.extended_xmp) != self.extended_xmp
        return result.dropping("extended_xmp") if stale else result

    def dropping(self, *names: str) -> "Metadata":
        """Return this without the fields in `names`, noting those that held something."""
        if not (held := [name for name in names if getattr(self, name)]):
            return self
        empty = Metadata()
        result = replace(self, **{name: getattr(empty, name) for name in held})
        if "extended_xmp" in held and result.xmp:
            from fisheyerec.io.metadata.xmp import EXTENSION_POINTER, without_stale

            result = replace(result, xmp=without_stale(result.xmp, EXTENSION_POINTER) or b"")
        return result.noting(*(NAMES[name] for name in held))

    def keeping(self, *names: str) -> "Metadata":
        return self.dropping(*(name for name in NAMES if name not in names))

    def noting(self, *left_out: str) -> "Metadata":
        return replace(self, left_out=(*self.left_out, *left_out)) if left_out else self
