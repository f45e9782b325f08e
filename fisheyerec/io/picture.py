"""A decoded picture, with what must survive being written again."""

import io
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from PIL import Image

from fisheyerec.geometry.orientation import AS_STORED
from fisheyerec.io.metadata.bundle import Metadata

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # (H, W) or (H, W, C), as displayed
    mode: str  # L, LA, P, RGB, RGBA or CMYK: the first channels. Any after them are further bands, such as infrared
    palette: bytes = b""
    transparency: bytes | int | tuple[int, ...] | None = None  # of palette entries, or one value that is transparent
    metadata: Metadata = field(default_factory=Metadata)
    bits: int | None = None  # of each whole-number sample, where that is less than its type holds
    orientation: int = AS_STORED  # the EXIF turn that reading applied
    lossless: bool = True
    subsampled: bool = False  # the file held colour at a lower resolution

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def depth(self) -> int:
        return self.bits or 8 * self.pixels.itemsize

    @property
    def white(self) -> int:
        """The value of full brightness."""
        return 2**self.depth - 1 if self.pixels.dtype.kind == "u" else 1

    @property
    def is_turned(self) -> bool:
        return self.orientation != AS_STORED

    def noting(self, *left_out: str) -> "Picture":
        return replace(self, metadata=self.metadata.noting(*left_out))

    def pillow(self) -> Image.Image:
        """The pixels must be uint8, with no further bands."""
        image = Image.frombuffer(self.mode, self.size, np.ascontiguousarray(self.pixels), "raw", self.mode, 0, 1)
        if self.mode == "P":
            image.putpalette(self.palette.ljust(768, b"\0"))  # with a short palette, high ids are saved as others
        if self.transparency is not None:
            image.info["transparency"] = self.transparency
        return image

    def without_bands(self) -> "Picture":
        channels = np.atleast_3d(self.pixels)
        if channels.shape[2] == len(self.mode):
            return self
        pixels = channels[..., 0] if len(self.mode) == 1 else channels[..., : len(self.mode)]
        return replace(self, pixels=pixels).noting("further bands")

    def without_alpha(self) -> "Picture":
        """Put the picture on black."""
        if not self.mode.endswith("A"):
            return self
        *colours, alpha = cv2.split(self.pixels)
        pixels = cv2.merge([cv2.multiply(colour, alpha, scale=1 / self.white) for colour in colours])
        flat = replace(self, pixels=pixels, mode=self.mode[:-1])
        return flat.noting("transparency") if alpha.min() < self.white else flat

    def with_depth(self, *depths: int) -> "Picture":
        """Scale to the first of `depths`, 8 or 16, that holds the samples, or else to the last."""
        whole = self.pixels.dtype.kind == "u"
        depth = next((one for one in depths if whole and one >= self.depth), depths[-1])
        if whole and depth == self.depth:
            return self
        scaled = replace(self, pixels=rescaled(self.pixels, depth, self.depth if whole else None), bits=None)
        return scaled if whole and depth > self.depth else scaled.noting(f"bit depth beyond {depth}")

    def in_colour(self) -> "Picture":
        """Return a palette or CMYK picture as RGB or RGBA, one with a transparent value with alpha, or else itself."""
        if self.mode == "P":
            mode = "RGB" if self.transparency is None else "RGBA"
            pixels = np.asarray(self.pillow().convert(mode))
            return replace(self, pixels=pixels, mode=mode, transparency=None, bits=None)
        if self.transparency is not None:
            opaque = (np.atleast_3d(self.pixels) != self.transparency).any(2)
            pixels = np.dstack([self.pixels, (opaque * self.white).astype(self.pixels.dtype)])
            return replace(self, pixels=pixels, mode=self.mode + "A", transparency=None)
        if self.mode != "CMYK":
            return self
        flat = self.without_bands().with_depth(8)
        image, profile = flat.pillow(), self.metadata.profile
        if profile[16:20] == b"CMYK":
            from PIL import ImageCms

            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image  # type: ignore[arg-type]
        pixels = np.asarray(image.convert("RGB"))
        return replace(flat, pixels=pixels, mode="RGB", metadata=replace(flat.metadata, profile=b""))

    def rgb(self) -> np.ndarray:
        """Return uint8 (H, W, 3). Transparent pixels are black."""
        pixels = np.atleast_3d(self.without_bands().in_colour().with_depth(8).without_alpha().pixels)
        return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2))


def rescaled(pixels: np.ndarray, depth: int, old_depth: int | None) -> np.ndarray:
    """Scale to `depth` bits, 8 or 16. With no `old_depth`, the range is 0 to 1, or more if the values need it."""
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = (0.0, 2.0**old_depth - 1) if old_depth else (min(values.min(), 0), max(values.max(), 1))
    values -= low
    values *= (2**depth - 1) / (high - low)
    return values.round(out=values).astype(np.uint8 if depth == 8 else np.uint16)
