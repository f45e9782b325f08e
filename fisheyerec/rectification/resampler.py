"""Applying a map to arrays."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.warp import Locate, Map
from fisheyerec.io.resize import shrink
from fisheyerec.rectification.prefilter import Patch, plan_patches, prefilter, shrink_factors

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}
PADDED_UP_TO = 20_000_000  # bytes; beyond, fresh memory costs more than a fourth channel saves
STREAMED_FROM = 1 << 19  # pixels; below, threads cost more than they save
MOST_KEPT = 1 << 23  # pixels; a larger map takes more memory than the picture, and is no faster to read than to solve


class Resampler:
    """Resamples pictures of `source_size` to `size`, without aliasing; if `literal`, by the exact map alone.

    The first large picture streams through the map band by band; from the second on, the whole map is kept if
    that pays.
    """

    def __init__(
        self,
        locate: Locate,
        size: tuple[int, int],
        source_size: tuple[int, int],
        interpolation: str = "bilinear",
        literal: bool = False,
    ) -> None:
        if interpolation not in INTERPOLATIONS:
            raise FisheyeError(f"unknown interpolation {interpolation!r}; choose from {', '.join(INTERPOLATIONS)}")
        self.size, self.source_size, self.interpolation = size, source_size, interpolation
        self.patches: list[Patch] = []
        self.reduced_size, self.used = source_size, False
        if not literal and interpolation != "nearest":
            positions, factors = shrink_factors(locate, *size, source_size)
            least = np.nanmin(factors) if np.isfinite(factors).any() else 1
            if least >= 2:  # the whole view shrinks, so averaging the source down first is cheaper than blurring
                self.reduced_size = max(round(source_size[0] / least), 1), max(round(source_size[1] / least), 1)
                scale = np.divide(self.reduced_size, source_size)
                locate = _rescaled(locate, scale)
                positions, factors = (positions + 0.5) * scale - 0.5, factors / least
            self.patches = plan_patches(positions, factors, self.reduced_size)
        self.map = Map(locate, *size, self.reduced_size, literal)

    @cached_property
    def dense(self) -> np.ndarray:
        """The whole map (H, W, 2), into the source at `reduced_size`."""
        return self.map.dense()

    def __call__(self, image: np.ndarray, fill: float = 0, out: np.ndarray | None = None) -> np.ndarray:
        """Resample (H, W) or (H, W, C), keeping its type. Blank pixels get `fill`."""
        if image.ndim == 3 and not 1 < image.shape[2] <= 4:
            return np.stack([self(image[..., channel], fill) for channel in range(image.shape[2])], -1)
        if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            return self._pick(image, fill) if self.interpolation == "nearest" else self._through_floats(image, fill)
        if (
            self.used
            and out is None
            and image.shape[2:] == (3,)
            and image.dtype == np.uint8
            and image.size < PADDED_UP_TO
        ):
            # OpenCV samples four channels faster than three.
            return cv2.cvtColor(self(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), fill), cv2.COLOR_RGBA2RGB)
        if self.reduced_size != self.source_size:
            image = shrink(image, *self.reduced_size)
        image = prefilter(image if image.strides[-1] == image.itemsize else image.copy(), self.patches)
        (width, height), flag = self.size, INTERPOLATIONS[self.interpolation]
        result = np.empty((height, width, *image.shape[2:]), image.dtype) if out is None else out

        def remap(positions: np.ndarray, part: np.ndarray) -> None:
            cv2.remap(image, positions, None, flag, part, cv2.BORDER_CONSTANT, (fill,) * 4)

        if (self.used and width * height <= MOST_KEPT) or width * height < STREAMED_FROM:
            self.used = True
            remap(self.dense, result)
            return result
        self.used = True

        def remap_band(band: slice) -> None:
            remap(self.map.rows(band.start, band.stop), result[band])

        with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
            list(pool.map(remap_band, self.map.bands()))
        return result

    def _through_floats(self, image: np.ndarray, fill: float) -> np.ndarray:
        """Interpolate the types that OpenCV does not."""
        result = self(image.astype(np.float32), fill)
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


def _rescaled(locate: Locate, scale: np.ndarray) -> Locate:
    def rescaled(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        located, valid = locate(pixels)
        return (located + 0.5) * scale - 0.5, valid

    return rescaled
