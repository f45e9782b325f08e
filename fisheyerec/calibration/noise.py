"""How far an edge may be believed. The constants were set on rendered views with known lenses."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.straightness import Lines

FREEDOM = 4.0  # of the Student distributions
BOW_FLOOR, BOW_PER_ROUGHNESS = 0.068, 0.45  # errors wander slowly along an edge, so length does not average them
RIM_COSINE = 0.975  # a ring about the axis is more often the lens's own barrel than a line at 90 degrees
CURVE_PER_LENGTH = 0.012
STRAIGHT_ODDS, ODDS_PER_LOG_LENGTH = 0.5, 0.6
TILT_PER_BOW = 1.5
DIRECTION_FLOOR = np.radians(0.25)


@dataclass(frozen=True)
class Trust:
    point: np.ndarray  # (C,): the deviation of one point, in pixels
    variance: np.ndarray  # (C,): of a straight line's bow
    curve_variance: np.ndarray  # (C,): of the bow of an edge that is not straight
    chance: np.ndarray  # (C,): that the edge is straight, before looking at its bow


def trust_lines(lines: Lines) -> Trust:
    variance = BOW_FLOOR**2 + (BOW_PER_ROUGHNESS * lines.roughness) ** 2
    log_odds = STRAIGHT_ODDS + ODDS_PER_LOG_LENGTH * np.log(lines.lengths.clip(1, 200) / 60)
    point = TILT_PER_BOW * np.sqrt(variance * lines.counts)
    return Trust(
        point,
        variance,
        (CURVE_PER_LENGTH * lines.lengths) ** 2,
        (lines.valid & (np.abs(lines.normals[:, 2, -1]) < RIM_COSINE)) / (1 + np.exp(-log_odds)),
    )


def density(value: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Student's density with four degrees of freedom."""
    spread = 1 + value * value / (FREEDOM * variance)
    return 0.375 / (spread * spread * np.sqrt(spread * variance))


def precision(value: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The least-squares weight that minimises the Student loss."""
    return (FREEDOM + 1) / (FREEDOM * variance + value * value)
