"""Sampling a picture tile by tile, each from a copy of just the part that it shows.

A map wanders across the source's rows, so the processor cannot fetch ahead. Copying reads them in order, and leaves
them in the cache.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.geometry.maps import Area, Map

MARGIN = 6  # pixels; Lanczos reaches four
MOST_COPIED = 10  # source pixels for each of the tile's; beyond, as across a seam, sampling in place is cheaper


class Tile(NamedTuple):
    area: Area  # of the result
    window: Area  # of the source
    positions: np.ndarray  # float32 (h, w, 2), in the window

    @classmethod
    def of(cls, map: Map, area: Area, source_size: tuple[int, int]) -> "Tile":
        part, (width, height) = map.part(area), source_size
        bounds = part.bounds()
        columns, rows = _span(bounds.left, bounds.right, width), _span(bounds.top, bounds.bottom, height)
        return cls(area, (rows, columns), part.dense((columns.start, rows.start)))

    def sample(self, image: np.ndarray, interpolation: int, fill: float, result: np.ndarray) -> None:
        """Fill this tile's area of `result` (H, W, ...) from `image`. `interpolation` is one of OpenCV's."""

        def remap(source: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
            return cv2.remap(source, self.positions, None, interpolation, out, cv2.BORDER_CONSTANT, (fill,) * 4)

        window, part = image[self.window], result[self.area]
        if window.size > MOST_COPIED * part.size:
            remap(window, part)
        elif image.shape[2:] == (3,) and image.dtype == np.uint8:  # OpenCV samples four channels faster than three
            cv2.cvtColor(remap(cv2.cvtColor(window, cv2.COLOR_RGB2RGBA)), cv2.COLOR_RGBA2RGB, part)
        else:
            remap(window.copy(), part)


def _span(low: float, high: float, side: int) -> slice:
    """Return the pixels that sampling from `low` to `high` reads, of those that exist; at least one."""
    start = min(max(int(low) - MARGIN, 0), side - 1) // 2 * 2  # even, so that halves round as in the whole picture
    return slice(start, min(max(int(high) + MARGIN, start + 1), side))
