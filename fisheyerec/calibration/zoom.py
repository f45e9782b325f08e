"""Choosing the focal length.

Replacing tan(theta) by s tan(theta) keeps every line straight and every set of parallels parallel, so the edges
leave the zoom s open. Right angles and the prior settle it. They can have several peaks, so all zooms are tried.
"""

import math
from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import right_angles
from fisheyerec.calibration.directions import Directions
from fisheyerec.calibration.family import Family
from fisheyerec.calibration.prior import Prior

LOG_SCALES = np.linspace(-1, 1, 401)
PRIOR_STRIDE = 4  # the prior is smooth, so it is interpolated
PEAK_WIDTH = 0.08
DEVIATIONS_TO_90 = 1.645
PRIOR_WEIGHT = 0.62  # its beliefs overlap: the network has seen the rim, and knows the shapes of lenses


@dataclass(frozen=True)
class Zoom:
    """The best s, and the ends of its 90% interval."""

    scale: float
    lowest: float
    highest: float

    @classmethod
    def about_one(cls, deviation: float) -> "Zoom":
        return cls(1, math.exp(-DEVIATIONS_TO_90 * deviation), math.exp(DEVIATIONS_TO_90 * deviation))

    @property
    def deviation(self) -> float:
        """Of its logarithm."""
        return math.log(self.highest / self.lowest) / (2 * DEVIATIONS_TO_90)


def choose_zoom(family: Family, parameters: np.ndarray, prior: Prior, pictures: list[Directions]) -> Zoom:
    coarse = LOG_SCALES[::PRIOR_STRIDE]
    log_prior = -PRIOR_WEIGHT * np.interp(LOG_SCALES, coarse, prior.cost(family.zoom(parameters, np.exp(coarse))))
    # Frames from one camera often show the same right angles, so more of them help only slowly.
    log_likelihoods = [right_angles.log_likelihood(found, np.exp(LOG_SCALES)) for found in pictures]
    log_posterior = log_prior + sum(log_likelihoods) / np.sqrt(max(len(pictures), 1))
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    lowest, median, highest = np.interp([0.05, 0.5, 0.95], posterior.cumsum() - posterior / 2, LOG_SCALES)
    peak = np.average(LOG_SCALES, weights=(posterior + 1e-12) * (np.abs(LOG_SCALES - median) < PEAK_WIDTH))
    return Zoom(*np.exp([peak, min(lowest, peak), max(highest, peak)]).tolist())
