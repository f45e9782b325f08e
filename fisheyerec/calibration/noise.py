"""How far an edge may be believed. The constants were set on rendered views with known lenses.

An edge is either straight in the world, and then bows only by noise, or it is a curve, and then bows in proportion
to its length. Both bows follow Student's distribution, so no single edge can overrule the rest.
"""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.edges import STRIDE
from fisheyerec.calibration.straightness import Lines

FREEDOM = 4.0  # of the Student distributions
BOW_FLOOR, BOW_PER_ROUGHNESS = 0.035, 0.78  # errors wander slowly along an edge, so length hardly averages them
AVERAGING = 0.16  # the power of its length by which that variance falls all the same
CURVE_PER_LENGTH = 0.013
WAVE_PER_BOW = 0.85
STRAIGHT_ODDS, ODDS_PER_LOG_LENGTH, ODDS_PER_HINT = 0.6, 0.6, 0.27
USUAL_LENGTH, LONGEST_TELLING = 60.0, 200.0  # pixels
RING_COSINE = 0.975  # a ring about the axis is more often the lens's own barrel than a line at 90 degrees
TILT_PER_BOW = 1.5


@dataclass(frozen=True)
class Trust:
    bow_variance: np.ndarray  # (C,): of an edge that is straight
    curve_variance: np.ndarray  # (C,): what an edge that is not straight adds to that
    chance: np.ndarray  # (C,): that the edge is straight, before looking at its bow
    point_deviation: np.ndarray  # (C,): the noise in each point that would tilt the line as much as it does tilt


def trust_lines(lines: Lines, hints: np.ndarray) -> Trust:
    """`hints` (C,) are a network's log odds that each line is straight."""
    variance = BOW_FLOOR**2 + (BOW_PER_ROUGHNESS * lines.roughness) ** 2
    variance *= (STRIDE * lines.counts / USUAL_LENGTH) ** -AVERAGING
    log_length = np.log(lines.lengths.clip(1, LONGEST_TELLING) / USUAL_LENGTH)
    log_odds = STRAIGHT_ODDS + ODDS_PER_LOG_LENGTH * log_length + ODDS_PER_HINT * hints
    possible = lines.valid & (np.abs(lines.normals[:, 2]) < RING_COSINE)
    return Trust(
        bow_variance=variance,
        curve_variance=(CURVE_PER_LENGTH * lines.lengths) ** 2,
        chance=possible / (1 + np.exp(-log_odds)),
        point_deviation=TILT_PER_BOW * np.sqrt(variance * lines.counts),
    )


def density(value: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Student's density with four degrees of freedom."""
    spread = 1 + value * value / (FREEDOM * variance)
    return 0.375 / (spread * spread * np.sqrt(spread * variance))


def weight(value: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """The least-squares weight whose reweighted solution minimises the Student loss."""
    return (FREEDOM + 1) / (FREEDOM * variance + value * value)
