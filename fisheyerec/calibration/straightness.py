"""How bent curves are under a lens, and how that changes with the lens.

A curve's distances from its great circle are split into four orthogonal modes. The first two, a shift and a tilt,
only move the circle. The bow (a parabola) and the wave (a cubic) are what a wrong lens adds. The rest is roughness.
"""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import COUNT, RADIAL, SHIFT_X, SHIFT_Y, STRETCH, Family
from fisheyerec.calibration.great_circles import Across, GreatCircles, Sightings, fit_great_circles
from fisheyerec.calibration.linearised import Linearised

MOVES, BOW, WAVE = np.s_[:2], 2, 3  # the modes
TYPICAL_ROUGHNESS = 0.08  # pixels; two imagined points this rough steady the estimate for a short curve
NEAR_FOLD = 0.995


@dataclass(frozen=True)
class Lines:
    """C curves, each fitted with a great circle."""

    bow: Linearised  # (C,): RMS pixels
    wave: Linearised  # (C,)
    roughness: np.ndarray  # (C,): RMS pixels that no lens explains
    normals: np.ndarray  # (C, 3): of each great circle's plane
    normal_jacobian: np.ndarray  # (C, 3, 7)
    normal_noise: np.ndarray  # (C, 2, 3): the normal's two error directions, per pixel of noise in one point
    middles: np.ndarray  # (C, 3): unit rays
    counts: np.ndarray  # (C,): points
    lengths: np.ndarray  # (C,): end to end in pixels, gaps included
    valid: np.ndarray  # (C,): short of the lens's fold


def fit_lines(curves: Curves, family: Family, parameters: np.ndarray) -> Lines:
    lens = family.lens(parameters)
    circles = fit_great_circles(curves, lens)

    # Derivatives belong on the line, not at the edge point: there, zooming in would seem to straighten everything.
    seen, distances = circles.sightings, circles.distances
    feet = seen.feet(circles.across, distances)
    across = feet.across(curves.spread(circles.normals.T))

    basis = _mode_basis(curves, circles, feet, across)
    orthonormalise = _inverse_cholesky(curves.gram(basis))
    modes = (orthonormalise @ curves.sum(basis * distances).T[..., None])[..., 0]
    mode_jacobian = orthonormalise @ curves.products(basis, _distance_jacobian(family, parameters, feet, across))

    def per_point(mode: int) -> Linearised:
        root = np.sqrt(curves.counts)
        return Linearised(modes[:, mode] / root, mode_jacobian[:, mode] / root[:, None])

    normal_per_move = orthonormalise[:, MOVES, MOVES] @ np.stack([circles.middles, circles.tangents], 1)
    leftover = np.maximum(curves.sum(distances**2) - np.square(modes).sum(1), 0)
    return Lines(
        bow=per_point(BOW),
        wave=per_point(WAVE),
        roughness=np.sqrt((leftover + 2 * TYPICAL_ROUGHNESS**2) / (curves.counts - 2)),
        normals=circles.normals - np.einsum("cmi,cm->ci", normal_per_move, modes[:, MOVES]),
        normal_jacobian=-normal_per_move.mT @ mode_jacobian[:, MOVES],
        normal_noise=normal_per_move,
        middles=circles.middles,
        counts=curves.counts,
        lengths=curves.lengths,
        valid=curves.max(seen.radius) < NEAR_FOLD * lens.radii[-1],
    )


def _distance_jacobian(family: Family, parameters: np.ndarray, feet: Sightings, across: Across) -> np.ndarray:
    """Return the derivatives (7, N) of each point's distance from its great circle, which is held still."""
    table = family.radial_jacobian(parameters)
    radial = table.take(feet.row, 1) + feet.past_row * np.diff(table).take(feet.row, 1)
    stretch = np.exp(parameters[STRETCH])
    jacobian = np.empty((COUNT, len(feet.x)))
    jacobian[RADIAL] = -(across.x * feet.cos + across.y * feet.sin) * radial
    jacobian[SHIFT_X] = -family.side * stretch * across.x
    jacobian[SHIFT_Y] = -family.side / stretch * across.y
    jacobian[STRETCH] = across.x * feet.x - across.y * feet.y
    return jacobian


def _mode_basis(curves: Curves, circles: GreatCircles, feet: Sightings, across: Across) -> np.ndarray:
    """Return the shift, tilt, parabola and cubic (4, N), not yet orthogonal."""
    ahead, sideways = ((curves.spread(axis.T) * feet.rays).sum(0) for axis in (circles.middles, circles.tangents))
    angle = np.arctan2(sideways, ahead)
    first, last = -curves.max(-angle), curves.max(angle)
    along = (angle - curves.spread((first + last) / 2)) / curves.spread((last - first) / 2 + 1e-9)  # -1 to 1
    return np.stack([ahead * across.pixels, sideways * across.pixels, along * along, along * along * along])


def _inverse_cholesky(gram: np.ndarray) -> np.ndarray:
    """Return the lower triangular matrices (C, 4, 4) that make bases with these Gram matrices orthonormal."""
    return np.linalg.inv(np.linalg.cholesky(gram * (1 + 1e-9 * np.eye(4)) + 1e-9 * np.eye(4)))
