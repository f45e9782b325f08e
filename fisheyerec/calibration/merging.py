"""Joining arcs that are pieces of one straight line."""

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.straightness import Lines

NORMAL_COSINE = np.cos(np.radians(6))
GAP_PIXELS, GAP_LENGTHS = 12.0, 1.0
ROUNDS = 6


def group_arcs(arcs: Curves, lines: Lines, tolerance: float) -> np.ndarray:
    """Number the arcs (C,) by line, from 0. A join may move the smaller part by `tolerance` pixels RMS."""
    normals, ends = lines.normals[:, :, -1].astype(np.float32), arcs.ends
    left, right = np.nonzero(np.abs(normals @ normals.T) > NORMAL_COSINE)
    middles, half = ends.mean(1), lines.lengths / 2
    gap = np.hypot(*(middles[left] - middles[right]).T) - half[left] - half[right]
    shorter = np.minimum(lines.lengths[left], lines.lengths[right])
    near = (
        (left < right)
        & (gap < GAP_PIXELS + GAP_LENGTHS * shorter)
        & (gap > -0.2 * shorter - 0.1 * half[left] - 0.1 * half[right])
    )
    left, right, gap = left[near], right[near], gap[near]

    group, scatter, counts = np.arange(len(arcs)), lines.scatter.copy(), arcs.counts.copy()
    for _ in range(ROUNDS):
        a, b, alone = group[left], group[right], _misfit(scatter)
        cost = (_misfit(scatter[a] + scatter[b]) - alone[a] - alone[b]) / np.minimum(counts[a], counts[b])
        fits = np.flatnonzero((a != b) & (cost < tolerance**2))
        if not len(fits):
            break
        order = fits[np.argsort(cost[fits] / tolerance**2 + gap[fits] / 50, kind="stable")]
        a, b, rank = a[order], b[order], np.arange(len(order))
        best = np.full(len(arcs), len(order))
        np.minimum.at(best, np.concatenate([a, b]), np.concatenate([rank, rank]))
        mutual = (best[a] == rank) & (best[b] == rank)
        a, b = a[mutual], b[mutual]
        scatter[a] += scatter[b]
        counts[a] += counts[b]
        renamed = np.arange(len(arcs))
        renamed[b] = a
        group = renamed[group]
    return np.unique(group, return_inverse=True)[1]


def _misfit(scatter: np.ndarray) -> np.ndarray:
    """Return the least eigenvalue of matrices (C, 3, 3), which is far below the other two."""
    (a, b, c), (_, d, e), (_, _, f) = scatter.transpose(1, 2, 0)
    minor = d * f - e * e
    return (a * minor - b * (b * f - c * e) + c * (b * e - c * d)) / (minor + a * f - c * c + a * d - b * b + 1e-12)
