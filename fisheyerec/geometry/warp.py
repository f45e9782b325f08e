"""The correspondence between two cameras' pixels, and the dense map that resampling needs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.arrays import pixel_grid, point_grid
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import is_turned

# Maps output pixels (..., 2) to source pixels (..., 2) and validity (...). The source's frame is not checked.
Locate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
BLANK = -1e4  # a map's value where there is nothing to show
MAP_TOLERANCE = 0.02  # pixels
BAND_PIXELS = 1 << 16
THREADED_FROM = 1 << 20  # pixels; below, threads cost more than they save
STEPS, FEWEST_CELLS = (16, 8, 4), 16000  # the grid's spacings, in pixels
MOST_EXACT = 0.08  # if a larger share of the cells must be solved pixel by pixel, a finer grid is cheaper


class Inset(NamedTuple):
    """A part of the source that is copied into the target unwarped."""

    source: Box
    target: Box

    @classmethod
    def placed(cls, box: Box, source: Lens, target: Lens) -> "Inset":
        """Keep its share of the free room on either side, so a corner stays a corner. Shrink it only to fit."""
        if box.right > source.width or box.bottom > source.height:
            raise FisheyeError(f"the part to keep reaches outside the {source.width}x{source.height} picture")
        size, corner = np.array(box.size), np.array([box.left, box.top])
        new_size = size * min(1, *(target.size / size))
        new_corner = corner * (target.size - new_size) / np.maximum(source.size - size, 1)
        new_corner = (new_corner - (new_corner - corner) % 2).clip(0)  # an even move keeps video's colour in place
        return cls(box, Box(*new_corner.tolist(), *(new_corner + new_size).tolist()))

    def locate(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.target.corners[0]) * self.source.size[0] / self.target.size[0] + self.source.corners[0]


@dataclass(frozen=True, eq=False)
class Warp:
    source: Lens
    target: Lens
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))  # takes the target's rays to the source's
    insets: tuple[Inset, ...] = ()

    def locate(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map the target's pixels (..., 2) to the source's, with validity (...). Neither frame is checked."""
        rays, seen = self.source_rays(pixels)
        located, valid = self.source.project(rays)
        valid = valid & seen
        for inset in self.insets:
            covered = inset.target.holds(pixels, 0.5)
            located, valid = np.where(covered[..., None], inset.locate(pixels), located), valid | covered
        return located, valid

    def source_rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map the target's pixels (..., 2) to the source's rays (..., 3), of any length, with validity (...)."""
        rays, seen = self.target.sight_lines(pixels)
        return rays @ self.rotation.T.astype(rays.dtype) if is_turned(self.rotation) else rays, seen

    @property
    def inverse(self) -> "Warp":
        return Warp(self.target, self.source, self.rotation.T)


def in_frame(pixels: np.ndarray, width: float, height: float, margin: float = 0.5) -> np.ndarray:
    """Say which pixels (..., 2) are within `margin` of the outermost pixel centres."""
    return Box(0, 0, width, height).holds(pixels, margin)


def _as_map(positions: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return positions (..., 2) as float32 that OpenCV can sample at, and BLANK where they are not valid (...)."""
    result = positions.clip(BLANK, -10 * BLANK).astype(np.float32, order="C", copy=False)
    if not valid.all():
        result[~valid] = BLANK
    return result


class Map:
    """For each output pixel, the source position to sample, within MAP_TOLERANCE.

    It is solved on a coarse grid and interpolated, band by band. Cells where it bends sharply or ends are solved
    pixel by pixel, as all are with `exact`.
    """

    def __init__(
        self, locate: Locate, width: int, height: int, source_size: tuple[int, int], exact: bool = False
    ) -> None:
        self.locate, self.width, self.height = locate, width, height
        for step in STEPS:
            if width * height >= FEWEST_CELLS * step**2 or step == STEPS[-1]:
                self._solve_grid(step, source_size)
                if self.exact.mean() < MOST_EXACT:
                    break
        self.exact |= exact

    def _solve_grid(self, step: int, source_size: tuple[int, int]) -> None:
        self.step, locate, width, height = step, self.locate, self.width, self.height
        # One node to spare on every side; cv2.resize puts node i at (i - 0.5) step - 0.5.
        x, y = ((np.arange(-(-side // step) + 3, dtype=np.float32) - 0.5) * step - 0.5 for side in (width, height))
        located, valid = locate(point_grid(x, y))
        self.nodes = _as_map(located, valid)
        shown = (valid & in_frame(self.nodes, *source_size, 8 * step)).astype(np.uint8)
        second = np.array([1, -2, 1], np.float32)
        bend = sum(np.abs(cv2.filter2D(self.nodes, -1, kernel)) for kernel in (second[None], second[:, None]))
        rough = np.maximum(bend[..., 0], bend[..., 1]) > 7 * MAP_TOLERANCE  # type: ignore[index]
        rough[[0, -1]] = rough[[1, -2]]  # the outermost nodes have no second difference of their own
        rough[:, [0, -1]] = rough[:, [1, -2]]
        around = np.ones((3, 3), np.uint8)
        rough = cv2.dilate(rough.astype(np.uint8), around) & cv2.dilate(shown, around) > 0
        self.exact = (rough | (cv2.morphologyEx(valid.astype(np.uint8), cv2.MORPH_GRADIENT, around) > 0))[1:, 1:]

    def rows(self, top: int, bottom: int) -> np.ndarray:
        """Return float32 (bottom - top, width, 2). `top` must be a multiple of 16."""
        step, first, last = self.step, top // self.step, -(-bottom // self.step)
        dense = cv2.resize(self.nodes[first : last + 2], None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
        dense = dense[step:, step:]
        exact = self.exact[first:last, : -(-self.width // step)]
        if exact.any():
            rows, columns = np.nonzero(exact)
            offsets = pixel_grid(step, step).reshape(-1, 2).astype(np.intp)
            x, y = columns[:, None] * step + offsets[:, 0], rows[:, None] * step + offsets[:, 1]
            dense[y, x] = _as_map(*self.locate(np.stack([x, y + top], -1).astype(np.float64)))
        return dense[: bottom - top, : self.width]

    def dense(self) -> np.ndarray:
        """Return the whole map, float32 (height, width, 2)."""
        dense = np.empty((self.height, self.width, 2), np.float32)

        def solve(band: slice) -> None:
            dense[band] = self.rows(band.start, band.stop)

        self.for_each_band(solve)
        return dense

    def for_each_band(self, work: Callable[[slice], None]) -> None:
        """Call `work` with each band's rows; for a large map, on all cores."""
        if self.width * self.height < THREADED_FROM:
            for band in self.bands():
                work(band)
            return
        with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
            list(pool.map(work, self.bands()))

    def bands(self) -> list[slice]:
        """Split the rows, so that each part's map and its working arrays stay in the cache."""
        rows = 16 * max(BAND_PIXELS // self.width // 16, 2)
        return [slice(top, min(top + rows, self.height)) for top in range(0, self.height, rows)]
