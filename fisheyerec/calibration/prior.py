"""What is believed about the lens before its edges are straightened."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.estimator import Guess
from fisheyerec.calibration.family import BULGE, CODE, COUNT, FOCAL, SHIFT_X, SHIFT_Y, STRETCH, Family, shape_of
from fisheyerec.calibration.rim import Rim

RIPPLES = (0.002, 0.0007)  # what the wide profiles of Gyroflow's lens database leave after two coefficients
FISHEYE_SHAPE, FISHEYE_SHAPE_DEVIATION = 0.01, 0.05  # their k2/k1
SQUARE_PIXELS, FREE_PIXELS = 0.0007, 0.03
RIM_OFFSET = 0.005  # between the image circle's centre and the optical axis, in picture sides
SPREAD_TO_DEVIATION = 1.3
CENTRE_FREEDOM, CENTRE_WEIGHT = 2.0, 0.6
CENTRE = [SHIFT_X, SHIFT_Y]


@dataclass(frozen=True)
class Prior:
    """Independent Student distributions on the seven values, and optionally one on k2/k1."""

    mean: np.ndarray
    deviation: np.ndarray
    code: np.ndarray  # (4,): the mean as the network codes a two-coefficient lens
    shape_deviation: float = math.inf

    def equations(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the precision (7, 7) and the gradient (7,) of the negative log density at `values`."""
        slope = np.zeros(COUNT)
        slope[[FOCAL, BULGE]] = shape_of(values) - 1 / 3, -math.exp(values[FOCAL])
        rows, misfit = (
            np.vstack([np.eye(COUNT), slope]),
            np.append(values - self.mean, shape_of(values) - FISHEYE_SHAPE),
        )
        variance = np.append(self.deviation, self.shape_deviation) ** 2
        weight = noise.precision(misfit, variance)
        # A picture is either as the sensor saw it or a crop, so the centre's tail is heavy, and shared by x and y.
        surprise = (misfit[CENTRE] ** 2 / variance[CENTRE]).sum()
        weight[CENTRE] = (CENTRE_FREEDOM + 2) / (CENTRE_FREEDOM + surprise) / variance[CENTRE] * CENTRE_WEIGHT
        weight[STRETCH] = 1 / variance[STRETCH]
        weighted = rows.T * weight
        return weighted @ rows, weighted @ misfit

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.equations(self.mean)[0])

    def with_rim(self, rim: Rim | None, family: Family) -> "Prior":
        if rim is None:
            return self
        seen = (rim.centre - [(family.width - 1) / 2, (family.height - 1) / 2]) / family.side
        seen_variance, variance = (rim.deviation / family.side) ** 2 + RIM_OFFSET**2, self.deviation[CENTRE] ** 2
        mean, deviation = self.mean.copy(), self.deviation.copy()
        mean[CENTRE] += (seen - mean[CENTRE]) * variance / (variance + seen_variance)
        deviation[CENTRE] = np.sqrt(np.minimum(variance, seen_variance)) + 0.3 * np.abs(
            seen - mean[CENTRE]
        )  # the network read the same rim
        return replace(self, mean=mean, deviation=deviation)

    def with_free_pixels(self) -> "Prior":
        return replace(self, deviation=np.where(np.arange(COUNT) == STRETCH, FREE_PIXELS, self.deviation))


def broad_prior(mean: np.ndarray, fisheye: bool) -> Prior:
    deviation = np.array([0.3, 0.4 if fisheye else 0.15, *RIPPLES, 0.012, 0.012, SQUARE_PIXELS])
    return Prior(mean, deviation, mean[CODE], FISHEYE_SHAPE_DEVIATION if fisheye else math.inf)


def network_prior(guesses: list[Guess], family: Family) -> Prior:
    codes, weights = np.array([g.code for g in guesses]), np.array([g.spread for g in guesses]) ** -2
    code = (codes * weights).sum(0) / weights.sum(0)
    prior = replace(broad_prior(family.from_code(code), fisheye=False), code=code)
    # Frames from one camera fool the network in the same way, so more of them help only slowly.
    prior.deviation[CODE] = SPREAD_TO_DEVIATION * weights.mean(0) ** -0.5 * len(guesses) ** -0.15
    return prior
