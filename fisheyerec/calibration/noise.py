"""How far an edge may be believed. The constants were fitted to rendered views with known lenses."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.straightness import Lines

FREEDOM = 4.0  # of the Student distributions
CORRELATION = 2.0  # neighbouring points share their error, which widens every deviation by this
BOW_FLOOR, BOW_PER_LENGTH = 0.02, 3e-4
CURVE_FLOOR, CURVE_PER_LENGTH = 0.2, 8e-3
STRAIGHT_ODDS = 0.5
DIRECTION_FLOOR = np.radians(0.25)


@dataclass(frozen=True)
class Trust:
    point: np.ndarray  # (C,): the deviation of one point, in pixels
    variance: np.ndarray  # (C,): of a straight line's bow
    curve_variance: np.ndarray  # (C,): of the bow of an edge that is not straight
    chance: np.ndarray  # (C,): that the edge is straight, before looking at its bow


def trust_lines(lines: Lines, log_odds: np.ndarray) -> Trust:
    """`log_odds` (C,) is what the scene parsing adds to the odds of each line being straight."""
    point = CORRELATION * lines.roughness
    variance = point**2 / lines.counts + BOW_FLOOR**2 + (BOW_PER_LENGTH * lines.lengths) ** 2
    curve_variance = variance + CURVE_FLOOR**2 + (CURVE_PER_LENGTH * lines.lengths) ** 2
    return Trust(point, variance, curve_variance, lines.valid / (1 + np.exp(-STRAIGHT_ODDS - log_odds)))


def density(value: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Student's density with four degrees of freedom."""
    spread = 1 + value * value / (FREEDOM * variance)
    return 0.375 / (spread * spread * np.sqrt(spread * variance))


def precision(value: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The least-squares weight that minimises the Student loss."""
    return (FREEDOM + 1) / (FREEDOM * variance + value * value)
