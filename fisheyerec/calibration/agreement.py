"""How bent a fitted lens probably leaves lines.

A fit's own covariance assumes that edges err independently, which paving, a car's body or a bent board do not. So it
is joined by two disagreements: between fits to halves of the picture, and between fits from different starts.
"""

import math
from collections.abc import Callable

import numpy as np

from fisheyerec.calibration.contest import Contest
from fisheyerec.calibration.evidence import Evidence
from fisheyerec.calibration.probes import Probes
from fisheyerec.calibration.refinement import Fit, solve

# Their proportions were fitted to the errors on rendered views; real cameras' errors are a third larger, as these are.
HALVES_WEIGHT, RIVAL_WEIGHT, COVARIANCE_WEIGHT = 0.66, 0.37, 0.84
DOUBT = 0.1  # of the prior's covariance: room for a part of the evidence to go its own way
FAILED_RIVAL = 6.0  # pixels; a rival further off than this only shows that its start was bad


def expected_bend(contest: Contest, probes: Probes) -> float:
    """Return pixels at a 1000 px diagonal."""
    fit = contest.winner
    doubt = DOUBT * fit.prior.covariance
    # Parallels overstate their precision most, so this covariance is that of straightness alone.
    covariance = solve([one.without_directions() for one in fit.evidence], fit.prior, doubt)[1]
    return math.hypot(
        HALVES_WEIGHT * halves_disagreement(fit, probes, doubt),
        RIVAL_WEIGHT * min(probes.bend_under(contest.rival.parameters), FAILED_RIVAL),
        COVARIANCE_WEIGHT * probes.expected_bend(covariance),
    )


def halves_disagreement(fit: Fit, probes: Probes, doubt: np.ndarray) -> float:
    """Return the RMS bend between the lenses of the left and right lines, the upper and lower, the inner and outer."""
    middle = probes.family.box.middle
    orders: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda points: points[:, 0],
        lambda points: points[:, 1],
        lambda points: np.linalg.norm(points - middle, axis=1),
    ]
    bends = []
    for order in orders:
        upper = [_upper_half(one, fit.step, order(one.arcs.curves.middles)) for one in fit.evidence]
        first, second = (solve(fit.evidence, fit.prior, doubt, used)[0] for used in (upper, [~half for half in upper]))
        bends.append(probes.expected_bend(np.outer(first - second, first - second)))
    return float(np.sqrt(np.mean(np.square(bends))))


def _upper_half(evidence: Evidence, step: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Split the lines at the median of their `places` (C,), counting long straight ones most."""
    weights = evidence.straight_chance(step) * evidence.lines.lengths**2 + 1e-9
    return places > np.quantile(places, 0.5, weights=weights, method="inverted_cdf")
