"""A decoded picture, with what must survive being written again."""

import io
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # (H, W) or (H, W, C), uint8 or uint16, as displayed
    mode: str  # L, LA, P, RGB, RGBA or CMYK
    palette: bytes = b""
    transparency: Any = None  # of palette entries
    profile: bytes | None = None  # ICC
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    orientation: int = 1  # the EXIF turn that reading applied
    lossless: bool = True
    subsampled: bool = False  # the file held colour at a lower resolution

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def pillow(self) -> Image.Image:
        """Return the picture in eight bits."""
        image = Image.frombytes(self.mode, self.size, np.ascontiguousarray(eight_bit(self.pixels)))  # type: ignore[arg-type]
        if self.mode == "P":
            image.putpalette(self.palette.ljust(768, b"\0"))  # with a short palette, high ids are saved as others
            if self.transparency is not None:
                image.info["transparency"] = self.transparency
        return image

    def in_colour(self) -> "Picture":
        """Return a palette or CMYK picture as RGB or RGBA, and any other as it is."""
        if self.mode == "P":
            mode = "RGB" if self.transparency is None else "RGBA"
            return replace(self, pixels=np.asarray(self.pillow().convert(mode)), mode=mode, transparency=None)
        if self.mode != "CMYK":
            return self
        image = self.pillow()
        if self.profile and self.profile[16:20] == b"CMYK":
            from PIL import ImageCms

            image = ImageCms.profileToProfile(
                image, io.BytesIO(self.profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )  # type: ignore[arg-type, assignment]
        return replace(self, pixels=np.asarray(image.convert("RGB")), mode="RGB", profile=None)

    def rgb(self) -> np.ndarray:
        """Return uint8 (H, W, 3). Transparent pixels are black."""
        return to_rgb(self.in_colour().pixels)


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Map uint8 or uint16 grey or RGB, with or without alpha, to uint8 (H, W, 3)."""
    pixels = np.atleast_3d(eight_bit(pixels))
    if pixels.shape[2] in (2, 4):
        pixels = ((pixels[..., :-1] * pixels[..., -1:].astype(np.uint16) + 127) // 255).astype(np.uint8)
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2))
