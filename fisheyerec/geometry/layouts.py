"""Several views in one picture, as security recorders show them."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fisheyerec.geometry.framing import Frame
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.geometry.strips import find_strip, strip_warp
from fisheyerec.geometry.warp import Warp, in_frame

LAYOUTS = ("quad", "double")
QUARTER_DEG, OVERLAP = 90.0, 1.3  # the widest of four views; on a wall they are this much wider than their share
STEEP_TILT = 42.0


@dataclass(frozen=True)
class Mosaic(Lens):
    """Equal tiles, row by row. Its rays are the source lens's. A ray that two tiles show projects into the first."""

    model = "mosaic"
    tiles: tuple[Warp, ...] = field(kw_only=True)
    columns: int = field(kw_only=True)

    @classmethod
    def of(cls, tiles: list[Warp], columns: int) -> "Mosaic":
        first = tiles[0].target
        frame = columns * first.width, len(tiles) // columns * first.height, first.fx, first.fy, first.cx, first.cy
        return cls(*frame, tiles=tuple(tiles), columns=columns)

    def corner(self, index: int) -> np.ndarray:
        return np.array(divmod(index, self.columns)[::-1]) * self.tiles[0].target.size

    def fold_theta(self) -> float:
        return math.pi

    def unproject(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        last = self.columns - 1, len(self.tiles) // self.columns - 1
        column, row = np.moveaxis(((pixels + 0.5) // self.tiles[0].target.size).clip(0, last), -1, 0)
        rays, valid = np.zeros((*pixels.shape[:-1], 3)), np.zeros(pixels.shape[:-1], bool)
        for index, tile in enumerate(self.tiles):
            inside = row * self.columns + column == index
            own, valid[inside] = tile.target.unproject(pixels[inside] - self.corner(index))
            rays[inside] = own @ tile.rotation.T
        return rays, valid

    def project(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels, valid = np.zeros((*rays.shape[:-1], 2)), np.zeros(rays.shape[:-1], bool)
        for index, tile in reversed(list(enumerate(self.tiles))):
            own, seen = tile.target.project(rays @ tile.rotation)
            seen = seen & in_frame(own, *tile.target.size)
            pixels, valid = np.where(seen[..., None], own + self.corner(index), pixels), valid | seen
        return pixels, valid

    def to_dict(self, model: str | None = None) -> dict[str, object]:
        tiles = [
            tile.target.to_dict() | {"corner": self.corner(index).tolist(), "rotation": tile.rotation.tolist()}
            for index, tile in enumerate(self.tiles)
        ]
        return {"model": self.model, "width": self.width, "height": self.height, "tiles": tiles}


def quad(
    lens: Lens,
    attitude: Attitude,
    world: np.ndarray,
    projection: str,
    size: tuple[int, int] | None,
    fov: float | None,
    tilt: float | None,
) -> Warp:
    """Four upright views: all around a ceiling or sky camera, or from left to right. `world` is turned by the pan."""
    strip = find_strip(lens, world, attitude, whole=False)
    width, height = size or (4 * round(max(lens.size) / 4), 4 * round(max(lens.size) * 3 / 16))
    around = strip.span > 0.9 * math.tau
    share = 90 if around else math.degrees(strip.span) / (3 + OVERLAP)
    pans = np.arange(4) * share if around else (np.arange(4) - 1.5) * share
    if tilt is None:
        middle = math.degrees(math.atan(math.sinh(-(strip.top + strip.bottom) / 2)))
        tilt = math.copysign(max(STEEP_TILT, abs(middle)), attitude.pitch) if around and not lens.sees_all else middle
    tile = max(width // 2, 1), max(height // 2, 1)
    frames = [Frame(lens, projection, tile, world @ rotation_matrix(pan, tilt, 0)) for pan in pans]
    tiles = [frame.across(fov or min(QUARTER_DEG, OVERLAP * share)) for frame in frames]
    if fov is None:  # one zoom for all, and no blank pixel in any
        focal = max(warp.target.fx for warp in (*tiles, *(frame.filled() for frame in frames)))
        tiles = [replace(warp, target=warp.target.zoomed(focal / warp.target.fx)) for warp in tiles]
    return Warp(lens, Mosaic.of(tiles, columns=2))


def double(lens: Lens, attitude: Attitude, world: np.ndarray, size: tuple[int, int] | None, whole: bool) -> Warp:
    """The panorama's two halves, one above the other. All around, the upper one is centred on the heading."""
    strip = find_strip(lens, world, attitude, whole)
    half = strip._replace(span=strip.span / 2)
    pans = (0, 180) if strip.span > 0.99 * math.tau else math.degrees(half.span) * np.array([-0.5, 0.5])
    tile = size and (size[0], max(size[1] // 2, 1))
    return Warp(lens, Mosaic.of([strip_warp(lens, world @ rotation_matrix(pan, 0, 0), half, tile) for pan in pans], 1))
