"""Joining arcs that are pieces of one straight line. A long line shows a wrong lens far better than its pieces do."""

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.great_circles import fit_great_circles
from fisheyerec.geometry.tabulated import Tabulated

NORMAL_COSINE = np.cos(np.radians(6))
GAP_PIXELS, GAP_LENGTHS = 12.0, 1.5  # the widest gap: so many pixels, and so many of the shorter arc
OVERLAP_OF_SHORTER, OVERLAP_OF_BOTH = 0.2, 0.05  # more than this, and the arcs lie side by side
GAP_PER_TOLERANCE = 50  # pixels of gap that count against a join as much as a misfit at the tolerance
ROUNDS = 6


def group_arcs(arcs: Curves, lens: Tabulated, tolerance: float) -> np.ndarray:
    """Number the arcs (C,) by line, from 0. A join may move the smaller part by `tolerance` pixels RMS."""
    circles = fit_great_circles(arcs, lens)
    left, right, gap = _neighbours(arcs, circles.normals)
    # normal' scatter normal is a curve's summed squared distance, in pixels, from that normal's great circle.
    scatter = arcs.gram(circles.sightings.rays * circles.across.pixels)
    group, counts = np.arange(len(arcs)), arcs.counts.copy()
    for _ in range(ROUNDS):
        first, second, alone = group[left], group[right], _least_misfit(scatter)
        added_misfit = _least_misfit(scatter[first] + scatter[second]) - alone[first] - alone[second]
        cost = added_misfit / np.minimum(counts[first], counts[second]) / tolerance**2
        allowed = np.flatnonzero((first != second) & (cost < 1))
        if not len(allowed):
            break
        order = allowed[np.argsort(cost[allowed] + gap[allowed] / GAP_PER_TOLERANCE, kind="stable")]
        kept, absorbed = _mutual_favourites(first[order], second[order], len(arcs))
        scatter[kept] += scatter[absorbed]
        counts[kept] += counts[absorbed]
        renamed = np.arange(len(arcs))
        renamed[absorbed] = kept
        group = renamed[group]
    return np.unique(group, return_inverse=True)[1]


def _neighbours(arcs: Curves, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs of arcs that nearly continue each other, and the gap between them in pixels."""
    normals = normals.astype(np.float32)
    left, right = np.divmod(np.flatnonzero(np.abs(normals @ normals.T) > NORMAL_COSINE), len(arcs))
    left, right = left[left < right], right[left < right]
    middles, lengths = arcs.ends.mean(1), arcs.lengths
    both, shorter = lengths[left] + lengths[right], np.minimum(lengths[left], lengths[right])
    gap = np.hypot(*(middles[left] - middles[right]).T) - both / 2
    near = (gap < GAP_PIXELS + GAP_LENGTHS * shorter) & (-gap < OVERLAP_OF_SHORTER * shorter + OVERLAP_OF_BOTH * both)
    return left[near], right[near], gap[near]


def _mutual_favourites(first: np.ndarray, second: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of pairs listed from the best down, keep those that are the best for both of their members."""
    rank, best = np.arange(len(first)), np.full(count, len(first))
    np.minimum.at(best, np.concatenate([first, second]), np.concatenate([rank, rank]))
    mutual = (best[first] == rank) & (best[second] == rank)
    return first[mutual], second[mutual]


def _least_misfit(scatter: np.ndarray) -> np.ndarray:
    """Return the least eigenvalue of matrices (C, 3, 3), which is far below the other two."""
    (a, b, c), (_, d, e), (_, _, f) = scatter.transpose(1, 2, 0)
    minor = d * f - e * e
    determinant = a * minor - b * (b * f - c * e) + c * (b * e - c * d)
    return determinant / (minor + a * f - c * c + a * d - b * b + 1e-12)
