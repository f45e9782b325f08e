"""Small pictures for the page. A preview is the full-size result's own warp, sampled at fewer pixels."""

import base64
import math
from dataclasses import dataclass

import numpy as np
import simplejpeg

from fisheyerec.geometry.arrays import pixel_grid, polar
from fisheyerec.geometry.layouts import Mosaic
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.views import View, view_warp
from fisheyerec.geometry.warp import Warp
from fisheyerec.io.resize import shrink
from fisheyerec.rectification.prefilter import FIRST_SHRINK, shrink_factors
from fisheyerec.rectification.resampler import Plane, Resampler
from fisheyerec.rectification.warper import Warper
from fisheyerec.web.opened import open_source
from fisheyerec.web.pyramid import Pyramid
from fisheyerec.web.settings import Settings

DRAFT_SIDE, LARGEST_SIDE, MAP_SIDE = 1000, 2400, 64  # pixels on the longer side
DRAFT_QUALITY, QUALITY = 80, 92


@dataclass(frozen=True)
class Preview:
    jpeg: bytes
    facts: dict[str, object]  # what the page needs to aim and to draw its map


def render_preview(settings: Settings, side: int, draft: bool) -> Preview:
    """Render the view at `side` pixels on its longer side. A `draft` is softer and faster, for while it moves."""
    source = open_source(settings)
    solution = source.solve(settings.lens)
    lens, view = solution.accepted_lens(), solution.view(settings)
    warp, pyramid = view_warp(lens, view), source.frame(settings.time)
    size = _fitted(warp.target.size, side)
    level = pyramid.level(_affordable_shrink(warp, draft) * warp.target.width / size[0])
    level_size = level.shape[1], level.shape[0]
    plane = Plane(size, level_size, _scaling(size, warp.target.size), _scaling(lens.size, level_size))
    pixels = Resampler(warp, plane=plane)(level)
    facts = {"size": warp.target.size, "unchanged": Warper(warp).is_identity, "map": _map(warp), **_aim(warp, view)}
    return Preview(_jpeg(pixels, DRAFT_QUALITY if draft else QUALITY), facts)


def render_source(pyramid: Pyramid, side: int) -> bytes:
    """Return the source as it is, as a JPEG of at most `side` pixels on its longer side."""
    size = _fitted(pyramid.size, side)
    return _jpeg(shrink(pyramid.level(pyramid.size[0] / size[0]), *size), QUALITY)


def _affordable_shrink(warp: Warp, draft: bool) -> float:
    """Return by how much the source may be shrunk for the full-size view. For a draft, hardly a part needs a blur."""
    factors = shrink_factors(warp.locate, warp.target.size, warp.source.size, isinstance(warp.target, Mosaic))[1]
    shown = factors[np.isfinite(factors)]
    if not len(shown):
        return 1
    return float(np.quantile(shown, 0.98) * math.sqrt(2) / FIRST_SHRINK if draft else np.quantile(shown, 0.25))


def _aim(warp: Warp, view: View) -> dict[str, object]:
    """Return the angles, in degrees, that a drag or a zoom starts from. In a layout they are the first tile's."""
    tile = warp.target.tiles[0] if isinstance(warp.target, Mosaic) else warp
    camera = tile.target
    right_edge = camera.unproject(np.array([camera.width - 0.5, camera.cy]))[0]
    middle = tile.rotation @ camera.unproject((np.array(camera.size) - 1) / 2)[0]
    down = Attitude.of_mount(view.mount or "wall").down
    return {
        "fov": 2 * math.degrees(polar(right_edge)[0]),
        "tilt": -math.degrees(math.asin(np.clip(middle @ down, -1, 1))),
        "degreesPerWidth": math.degrees(warp.target.width / camera.focal),
    }


def _map(warp: Warp) -> dict[str, object]:
    """Say which cells of a grid over the source are in view: one bit each, row by row."""
    size = _fitted(warp.source.size, MAP_SIDE)
    shown = Warper(warp).points((pixel_grid(*size) + 0.5) * warp.source.size / size - 0.5)[1]
    return {"size": size, "bits": base64.b64encode(np.packbits(shown).tobytes()).decode()}


def _fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(side / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _scaling(size: tuple[int, int], new_size: tuple[int, int]) -> np.ndarray:
    """Return the affine map (3, 3) from a picture's pixels to those of its copy at `new_size`."""
    sx, sy = np.divide(new_size, size)
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])


def _jpeg(rgba: np.ndarray, quality: int) -> bytes:
    return bytes(simplejpeg.encode_jpeg(rgba, quality, "RGBX", "420"))
