"""The dense map that resampling needs: for each output pixel, where to sample the source."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.arrays import pixel_grid, point_grid
from fisheyerec.geometry.warp import in_frame

# Maps output pixels (..., 2) to source pixels (..., 2) and validity (...). The source's frame is not checked.
Locate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Result = TypeVar("Result")
Area = tuple[slice, slice]  # rows and columns
BLANK = -1e4  # a map's value where there is nothing to show
MAP_TOLERANCE = 0.02  # pixels
TILE = 1024, 256  # width and height; its map and its pixels stay in the cache
THREADED_FROM = 1 << 20  # pixels; below, threads cost more than they save
STEPS, FEWEST_CELLS = (16, 8, 4), 16000  # the grid's spacings, in pixels
MOST_EXACT = 0.08  # if a larger share of the cells must be solved pixel by pixel, a finer grid is cheaper


def _as_map(positions: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return positions (..., 2) as float32 that OpenCV can sample at, and BLANK where they are not valid (...)."""
    result = np.fmin(np.fmax(positions, BLANK), -10 * BLANK).astype(np.float32, order="C", copy=False)
    if not valid.all():
        result[~valid] = BLANK
    return result


class Part(NamedTuple):
    """A rectangle of a map: nodes to interpolate between, and the pixels that were solved one by one."""

    size: tuple[int, int]
    step: int
    nodes: np.ndarray  # float32 (rows, columns, 2)
    exact_pixels: np.ndarray = np.empty((0, 2), np.intp)  # x and y, in this part
    exact_positions: np.ndarray = np.empty((0, 2), np.float32)

    def bounds(self) -> Box:
        """Return whole source pixels that hold every position."""
        left, top, width, height = cv2.boundingRect(np.concatenate([self.nodes.reshape(-1, 2), self.exact_positions]))
        return Box(left, top, left + width, top + height)

    def dense(self, origin: tuple[int, int] = (0, 0)) -> np.ndarray:
        """Return the positions, float32 (h, w, 2), counted from the source's pixel `origin`."""
        (width, height), step = self.size, self.step
        dense = cv2.resize(cv2.subtract(self.nodes, origin), None, fx=step, fy=step)[step:, step:]
        if len(self.exact_pixels):
            x, y = self.exact_pixels.T
            dense[y, x] = self.exact_positions - np.array(origin, np.float32)
        return dense[:height, :width]


class Map:
    """For each output pixel, the source position to sample, within MAP_TOLERANCE.

    It is solved on a coarse grid and interpolated, tile by tile. Cells where it bends sharply or ends are solved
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

    def part(self, area: Area) -> Part:
        """Solve one of `areas`."""
        step, (rows, columns) = self.step, area
        cell_rows, cell_columns = (slice(span.start // step, -(-span.stop // step)) for span in area)
        nodes = self.nodes[cell_rows.start : cell_rows.stop + 2, cell_columns.start : cell_columns.stop + 2]
        part = Part((columns.stop - columns.start, rows.stop - rows.start), step, nodes)
        if not (exact := self.exact[cell_rows, cell_columns]).any():
            return part
        cells = np.argwhere(exact)[:, None, ::-1]
        pixels = (cells * step + pixel_grid(step, step).reshape(-1, 2)).reshape(-1, 2)
        positions = _as_map(*self.locate(pixels + np.array([columns.start, rows.start])))
        return part._replace(exact_pixels=pixels.astype(np.intp), exact_positions=positions)

    def dense(self) -> np.ndarray:
        """Return the whole map, float32 (height, width, 2)."""
        dense = np.empty((self.height, self.width, 2), np.float32)
        self.for_each_area(lambda area: np.copyto(dense[area], self.part(area).dense()))
        return dense

    def for_each_area(self, work: Callable[[Area], Result]) -> list[Result]:
        """Call `work` with each tile's area; for a large map, on all cores."""
        if self.width * self.height < THREADED_FROM:
            return list(map(work, self.areas()))
        with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
            return list(pool.map(work, self.areas()))

    def areas(self) -> list[Area]:
        """Split the map into tiles."""
        width, height = TILE
        return [
            (slice(top, min(top + height, self.height)), slice(left, min(left + width, self.width)))
            for top in range(0, self.height, height)
            for left in range(0, self.width, width)
        ]
