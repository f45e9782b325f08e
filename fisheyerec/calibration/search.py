"""A first lens from edges alone, for when there is no network."""

import math

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import BULGE, COUNT, FOCAL, Family
from fisheyerec.calibration.prior import FISHEYE_SHAPE, Prior, broad_prior
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.straightness import fit_lines

ORDINARY_FOCAL = 0.85  # in picture sides
ORDINARY_BULGES = (0.0, 0.1, 0.2, -0.1)
FISHEYE_DEGREES = range(85, 235, 12)
ARCS = 200


def search_prior(pictures: list[Curves], family: Family, rim: Rim | None) -> Prior:
    """Try ordinary and fisheye lenses of every width, and return a broad prior about the straightest."""
    candidates = [] if rim else [_candidate(family, ORDINARY_FOCAL, bulge, False, None) for bulge in ORDINARY_BULGES]
    for degrees in FISHEYE_DEGREES:
        theta = math.radians(degrees) / 2
        focal = family.reach / family.side / (theta + FISHEYE_SHAPE * theta**3)
        candidates.append(_candidate(family, focal, (1 / 3 - FISHEYE_SHAPE) / focal, True, rim))
    # An image circle nearly always spans about 190 degrees.
    scores = np.array([-(((d - 190) / 25) ** 2) for d in FISHEYE_DEGREES]) if rim else np.zeros(len(candidates))
    for arcs in (picture.longest(ARCS) for picture in pictures if len(picture)):
        for index, candidate in enumerate(candidates):
            lines = fit_lines(arcs, family, candidate.mean)
            trust, bow = noise.trust_lines(lines), lines.bends[:, 0, COUNT]
            variance = trust.variance + (0.05 * lines.bends[:, 0, BULGE]) ** 2  # the grid is coarse
            likelihood = trust.chance * noise.density(bow, variance) + 0.3 * noise.density(bow, trust.curve_variance)
            scores[index] += np.log(likelihood + 1e-4).sum()
    return candidates[scores.argmax()]


def _candidate(family: Family, focal: float, bulge: float, fisheye: bool, rim: Rim | None) -> Prior:
    values = np.zeros(COUNT)
    values[[FOCAL, BULGE]] = math.log(focal), bulge
    return broad_prior(values, fisheye).with_rim(rim, family)
