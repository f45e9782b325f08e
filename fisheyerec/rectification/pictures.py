"""Warping a decoded picture, and the extra pictures that can go with it."""

from dataclasses import replace

import cv2
import numpy as np

from fisheyerec.calibration.guess import Guesser
from fisheyerec.io.exif import describe
from fisheyerec.io.picture import Picture
from fisheyerec.models.palette import PALETTE
from fisheyerec.rectification.warper import Warper

COMPARISON_HEIGHT = 1200


def warp_picture(picture: Picture, warper: Warper, labels: bool, fill: int) -> Picture:
    """Blank pixels are `fill` in labels; in photos they are black, or transparent where there is alpha."""
    if labels:
        pixels = warper.labels(picture.pixels, fill)
    elif picture.mode == "CMYK":
        pixels = ~warper(~picture.pixels)  # no ink is white
    elif picture.mode.endswith("A") and warper.interpolation != "nearest" and not warper.is_identity:
        pixels = _warp_with_alpha(picture.pixels, warper)
    else:
        pixels = warper(picture.pixels)
    return replace(picture, pixels=pixels, exif=describe(picture.exif, warper.warp.source, warper.camera))


def _warp_with_alpha(pixels: np.ndarray, warper: Warper) -> np.ndarray:
    """Weight colours by alpha, so that what transparent pixels happen to hold does not bleed into visible ones."""
    weighted = pixels.astype(np.float32)
    weighted[..., -1] += 1e-3  # so a wholly transparent area keeps its colours
    weighted[..., :-1] *= weighted[..., -1:]
    result = warper(weighted)
    result[..., :-1] /= np.maximum(result[..., -1:], 1e-3)
    return result.round().clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)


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
