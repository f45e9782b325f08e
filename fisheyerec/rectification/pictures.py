"""Warping a decoded picture, and the extra pictures that can go with it."""

from dataclasses import replace

import cv2
import numpy as np

from fisheyerec.calibration.guess import Guesser
from fisheyerec.io.picture import Picture
from fisheyerec.models.palette import PALETTE
from fisheyerec.rectification.warper import Warper

COMPARISON_HEIGHT = 1200
BAND_ROWS = 64


def warp_labels(picture: Picture, warper: Warper, fill: int) -> Picture:
    """Warp ids by nearest neighbour. Blank pixels get `fill`."""
    bits = picture.bits if picture.bits in (1, 12) and fill < 2**picture.bits else None  # others would be scaled up
    return _warped(replace(picture, bits=bits), warper, warper.labels(picture.pixels, fill))


def warp_photo(picture: Picture, warper: Warper) -> Picture:
    """Blank pixels are black, or transparent where there is alpha."""
    picture = picture if picture.mode == "CMYK" else picture.in_colour()
    picture = picture.with_depth(8) if picture.depth < 8 else picture
    if picture.mode.endswith("A") and warper.interpolation != "nearest" and not warper.is_identity:
        pixels = _warp_with_alpha(picture, warper)
    else:
        pixels = warper(picture.pixels, fill=picture.white if picture.mode == "CMYK" else 0)  # no ink is white
    if picture.bits:
        np.minimum(pixels, picture.white, out=pixels)  # bicubic overshoots
    return _warped(picture, warper, pixels)


def _warped(picture: Picture, warper: Warper, pixels: np.ndarray) -> Picture:
    return replace(picture, pixels=pixels, metadata=picture.metadata.warped(warper.warp.source, warper.camera))


def _warp_with_alpha(picture: Picture, warper: Warper) -> np.ndarray:
    """Weight colours by alpha, so that what transparent pixels happen to hold does not bleed into visible ones.

    It goes plane by plane, in the narrowest type that holds a product, to save memory.
    """
    pixels, alpha_index = picture.pixels, len(picture.mode) - 1
    result, alpha = warper(pixels), pixels[..., alpha_index]
    if alpha.min() == alpha.max():
        return result
    product = np.uint16 if pixels.dtype == np.uint8 else np.float32
    weights = warper(np.multiply(alpha, picture.white, dtype=product))
    for index in range(alpha_index):
        weighted = warper(np.multiply(alpha, pixels[..., index], dtype=product))
        for top in range(0, len(result), BAND_ROWS):
            band = np.s_[top : top + BAND_ROWS]
            visible = weights[band] > 0  # a wholly transparent area keeps its colours
            colour = weighted[band] * np.float32(picture.white) / np.where(visible, weights[band], 1)
            colour = colour if pixels.dtype.kind == "f" else colour.round().clip(0, picture.white)
            np.copyto(result[band][..., index], colour, "unsafe", visible)
        del weighted
    return result


def side_by_side(before: np.ndarray, after: np.ndarray) -> Picture:
    """Join two RGB pictures at one height."""
    height = min(len(before), len(after), COMPARISON_HEIGHT)
    sizes = [(max(round(image.shape[1] * height / len(image)), 1), height) for image in (before, after)]
    left, right = (
        cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        for image, size in zip((before, after), sizes, strict=True)
    )
    return Picture(np.hstack([left, np.full((height, 8, 3), 255, np.uint8), right]), "RGB")


def rectified_parsing(image: np.ndarray, guesser: Guesser, warper: Warper) -> Picture:
    """Return a palette picture: ADE20K's class numbers, shown in colour."""
    labels = cv2.resize(guesser.guess(image).labels(), warper.source_size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Picture(warper.labels(labels), "P", PALETTE.tobytes())
