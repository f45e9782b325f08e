"""Applying a map to arrays."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.layouts import Mosaic
from fisheyerec.geometry.lens_models import DualFisheye
from fisheyerec.geometry.maps import Area, Map
from fisheyerec.geometry.warp import Warp
from fisheyerec.io.resize import shrink
from fisheyerec.rectification.prefilter import Patch, plan_patches, prefilter, shrink_factors
from fisheyerec.rectification.stitching import Stitch
from fisheyerec.rectification.tiles import Tile

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}
SEAM_SOFTNESS = 1.3  # a 360 picture shrinks most near its rims, where the lenses resolve less than the sensor
MOST_KEPT = 1 << 23  # pixels; a larger map takes more memory than the picture, and is no faster to read than to solve


class Plane(NamedTuple):
    """Pixels that are not the warp's own, such as a video's colour as it is stored. The maps are affine (3, 3)."""

    size: tuple[int, int]
    source_size: tuple[int, int]
    before: np.ndarray | None = None  # from the result's pixels to the warp's target's
    after: np.ndarray | None = None  # from the warp's source's pixels to the image's

    def to_output(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self.before is None else pixels @ self.before[:2, :2].T + self.before[:2, 2]

    def from_source(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self.after is None else pixels @ self.after[:2, :2].T + self.after[:2, 2]


class Resampler:
    """Resamples pictures through a warp, without aliasing; if `literal`, by the exact map alone.

    The first picture streams through the map tile by tile; from the second on, the whole map is kept if
    that pays.
    """

    def __init__(
        self, warp: Warp, interpolation: str = "bilinear", literal: bool = False, plane: Plane | None = None
    ) -> None:
        if interpolation not in INTERPOLATIONS:
            raise FisheyeError(f"unknown interpolation {interpolation!r}; choose from {', '.join(INTERPOLATIONS)}")
        self.warp, self.interpolation, self.literal = warp, interpolation, literal
        self.plane = plane or Plane(warp.target.size, warp.source.size)
        self.size, self.source_size = self.plane.size, self.plane.source_size
        self.patches: list[Patch] = []
        self.reduced_size, self.used = self.source_size, False
        smooth = not literal and interpolation != "nearest"
        if smooth:
            self._plan_prefilter()
        self.map = Map(self._locate, *self.size, self.reduced_size, literal)
        stitched = smooth and isinstance(warp.source, DualFisheye)
        self.stitch = Stitch(warp, self.size, self.plane.to_output, self._from_source) if stitched else None

    def _plan_prefilter(self) -> None:
        positions, factors = shrink_factors(
            self._locate, self.size, self.source_size, isinstance(self.warp.target, Mosaic)
        )
        factors = factors / SEAM_SOFTNESS if isinstance(self.warp.source, DualFisheye) else factors
        least = np.nanmin(factors) if np.isfinite(factors).any() else 1
        # Where the whole view shrinks, averaging the source down first is cheaper than blurring.
        if least >= 2 and not self.warp.insets:
            width, height = self.source_size
            self.reduced_size = max(round(width / least), 1), max(round(height / least), 1)
            positions, factors = self._reduced(positions), factors / least
        sharp = [self._from_source(inset.source.corners) for inset in self.warp.insets]
        self.patches = plan_patches(positions, factors, self.reduced_size, sharp)

    def _locate(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        located, valid = self.warp.locate(self.plane.to_output(pixels))
        return self._from_source(located), valid | self.literal  # the radial formula goes on past its fold

    def _from_source(self, positions: np.ndarray) -> np.ndarray:
        return self._reduced(self.plane.from_source(positions))

    def _reduced(self, positions: np.ndarray) -> np.ndarray:
        if self.reduced_size == self.source_size:
            return positions
        return (positions + 0.5) * np.divide(self.reduced_size, self.source_size) - 0.5

    @cached_property
    def dense(self) -> np.ndarray:
        """The whole map (H, W, 2), into the source at `reduced_size`."""
        return self.map.dense()

    def __call__(
        self, image: np.ndarray, fill: float = 0, out: np.ndarray | None = None, scratch: bool = False
    ) -> np.ndarray:
        """Resample (H, W) or (H, W, C), keeping its type. Blank pixels get `fill`. A `scratch` image may be spoiled."""
        if image.ndim == 3 and not 1 < image.shape[2] <= 4:
            return np.stack([self(image[..., channel], fill) for channel in range(image.shape[2])], -1)
        if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            return self._pick(image, fill) if self.interpolation == "nearest" else self._through_floats(image, fill)
        prepared = image if self.reduced_size == self.source_size else shrink(image, *self.reduced_size)
        prepared = prepared if prepared.strides[-1] == image.itemsize else prepared.copy()
        prepared = prefilter(prepared, self.patches, in_place=scratch or prepared is not image)
        if self.stitch:
            prepared = self.stitch.balance(prepared, fill, in_place=scratch or prepared is not image)
        result = np.empty((*self.size[::-1], *image.shape[2:]), image.dtype) if out is None else out
        self._remap(prepared, fill, result)
        if self.stitch:
            self.stitch.blend(prepared, result, INTERPOLATIONS[self.interpolation])
        self.used = True
        return result

    def _remap(self, image: np.ndarray, fill: float, result: np.ndarray) -> None:
        interpolation = INTERPOLATIONS[self.interpolation]
        if self.used and self.size[0] * self.size[1] <= MOST_KEPT:
            for tile in self._kept_tiles:
                tile.sample(image, interpolation, fill, result)
        else:
            self.map.for_each_area(lambda area: self._tile(area).sample(image, interpolation, fill, result))

    def _tile(self, area: Area) -> Tile:
        return Tile.of(self.map, area, self.reduced_size)

    @cached_property
    def _kept_tiles(self) -> list[Tile]:
        return self.map.for_each_area(self._tile)

    def _through_floats(self, image: np.ndarray, fill: float) -> np.ndarray:
        """Interpolate the types that OpenCV does not."""
        result = self(image.astype(np.float32), fill, scratch=True)
        if image.dtype.kind == "f":
            return result.astype(image.dtype)
        low, high = (0, 1) if image.dtype == bool else (np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        # Bicubic overshoots, and the nearest float to a large limit lies beyond it.
        return result.round().astype(np.float64).clip(low, np.nextafter(high + 1, 0)).astype(image.dtype)

    def _pick(self, image: np.ndarray, fill: float) -> np.ndarray:
        """Nearest neighbour for the types that OpenCV would round, such as 64-bit ids."""
        x, y = np.moveaxis(self.dense.round().astype(np.intp), -1, 0)
        inside = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
        result = image[y * inside, x * inside]
        result[~inside] = fill
        return result
