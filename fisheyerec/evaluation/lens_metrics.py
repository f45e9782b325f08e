"""How wrong an estimated lens is: `bend` and `ray`. Both lenses describe the same picture."""

import math

import numpy as np

from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.symmetric import SymmetricLens
from fisheyerec.geometry.tabulated import Tabulated
from fisheyerec.geometry.warp import in_frame

LINES, POINTS_PER_TURN, SHORTEST_LINE = 240, 360, 15
WIDEST_LINE = math.radians(85)  # a perspective view shows nothing beyond


def lens_errors(truth: Lens, estimate: Lens) -> dict[str, float]:
    """Return `bend` (pixels at a 1000 px diagonal) and `ray` (degrees), over what the true lens sees."""
    truth, estimate = (Tabulated.of(lens) if isinstance(lens, SymmetricLens) else lens for lens in (truth, estimate))
    rays = _seen(truth)[1]
    return {"bend": _bend(truth, estimate, rays[rays[:, 2] > math.cos(WIDEST_LINE)]), "ray": ray_error(truth, estimate)}


def ray_error(truth: Lens, estimate: Lens) -> float:
    pixels, rays = _seen(truth)
    return math.degrees(np.arccos(np.einsum("ij,ij->i", rays, estimate.unproject(pixels)[0]).clip(-1, 1)).mean())


def _seen(truth: Lens) -> tuple[np.ndarray, np.ndarray]:
    """Return an even grid of the picture's pixels (N, 2), and their rays (N, 3)."""
    pixels = 1 + pixel_grid(48, 48).reshape(-1, 2) / 47 * [truth.width - 3, truth.height - 3]
    rays, seen = truth.unproject(pixels)
    return pixels[seen], rays[seen]


def _bend(truth: Lens, estimate: Lens, anchors: np.ndarray) -> float:
    """Average, over world lines through random `anchors` (N, 3), the RMS distance from the estimate's best line."""
    rng = np.random.default_rng(1)
    first = rng.choice(anchors, LINES)
    second = np.cross(first, rng.standard_normal((LINES, 3)))
    second /= np.linalg.norm(second, axis=1, keepdims=True)
    angle = np.arange(POINTS_PER_TURN)[:, None] * (2 * np.pi / POINTS_PER_TURN)
    circles = first[:, None] * np.cos(angle) + second[:, None] * np.sin(angle)
    pixels, seen = truth.project(circles)
    seen &= in_frame(pixels, truth.width, truth.height) & (circles[..., 2] > math.cos(WIDEST_LINE))
    seen = seen & (seen.sum(1, keepdims=True) >= SHORTEST_LINE)
    line = np.unique(np.nonzero(seen)[0], return_inverse=True)[1]
    pixels = pixels[seen]
    rays = estimate.unproject(pixels)[0]
    scatter = np.add.reduceat(rays[:, :, None] * rays[:, None], np.flatnonzero(np.diff(line, prepend=-1)))
    normals = np.linalg.eigh(scatter)[1][line, :, 0]
    nearest = estimate.project(rays - normals * np.einsum("ij,ij->i", rays, normals)[:, None])[0]
    mean_square = np.bincount(line, np.square(nearest - pixels).sum(1)) / np.bincount(line)
    return float(np.sqrt(mean_square).mean() * 1000 / truth.diagonal)
