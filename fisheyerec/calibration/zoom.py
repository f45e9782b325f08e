"""Choosing the focal length.

Replacing tan(theta) by s tan(theta) keeps every line straight and every set of parallels parallel, so the edges'
fit leaves s open. Right angles, the network, and the shapes that real lenses have settle it here.
"""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.directions import STRAY_DENSITY, Directions
from fisheyerec.calibration.family import Family, zoomed
from fisheyerec.calibration.prior import FISHEYE_SHAPE, FISHEYE_SHAPE_DEVIATION, Prior

SCALES = np.exp(np.linspace(-0.9, 0.9, 361))
SQUARE_CHANCE, SQUARE_DEVIATION = 0.5, np.radians(0.6)
FULL_SUPPORT = 60.0  # a direction with less is more likely an accident
LEFTOVER = 0.0015  # what two coefficients leave of a real lens, in radii of the picture
SHAPE_WEIGHT = 0.7
PEAK_WIDTH = 0.08


@dataclass(frozen=True)
class Zoom:
    scale: float
    deviation: float  # of its logarithm


def choose_zoom(family: Family, values: np.ndarray, prior: Prior, pictures: list[Directions]) -> Zoom:
    belief = _plausibility(family, values, prior) + sum(_squareness(one) for one in pictures) / np.sqrt(
        max(len(pictures), 1)
    )
    weight, logs = np.exp(belief - belief.max()), np.log(SCALES)
    weight /= weight.sum()
    median = logs[np.searchsorted(weight.cumsum(), 0.5)]
    centre = np.average(logs, weights=weight * (np.abs(logs - median) < PEAK_WIDTH))
    return Zoom(float(np.exp(centre)), float(np.sqrt(weight @ (logs - centre) ** 2)))


def _plausibility(family: Family, values: np.ndarray, prior: Prior) -> np.ndarray:
    """Return the log prior of each zoomed lens, judged by its best two coefficients."""
    lens = family.lens(values)
    radius = np.linspace(0, min(0.92 * family.reach, float(lens.radius_at(np.array(1.55)))), 25)[1:]
    theta = zoomed(lens.theta_at(radius), SCALES[:, None])
    powers = np.stack([theta, theta**3], -1)
    solution = np.linalg.pinv(powers) @ radius
    leftover = np.std((powers @ solution[..., None])[..., 0] - radius, axis=1) / radius[-1]
    focal = np.maximum(solution[:, 0], 1e-3) / family.side
    shape = solution[:, 1] / (focal * family.side)
    code = np.stack([np.log(focal), (1 / 3 - shape) / focal], 1)
    believed = np.log(noise.density(code - prior.code[:2], prior.deviation[:2] ** 2)).sum(1)
    ordinary = 0.25 * noise.density(shape - 0.33, np.array(0.12**2)) * (theta[:, -1] < 1.05)
    usual = noise.density(shape - FISHEYE_SHAPE, np.array(FISHEYE_SHAPE_DEVIATION**2)) + ordinary
    return believed + SHAPE_WEIGHT * np.log(usual * noise.density(leftover, LEFTOVER**2 * (1 + (shape > 0.25) * 3.0)))


def _squareness(found: Directions) -> np.ndarray:
    """Return the log-likelihood ratio, at each zoom, of directions being at right angles."""
    stretch = np.stack([SCALES, SCALES, np.ones_like(SCALES)], 1)[:, None]
    lengths = np.linalg.norm(found.vectors * stretch, axis=2, keepdims=True)
    vectors, total = found.vectors * stretch / lengths, np.zeros(len(SCALES))
    for i, j in zip(*np.triu_indices(len(found.vectors), 1), strict=True):
        variance = SQUARE_DEVIATION**2
        for one, other in ((i, j), (j, i)):
            slope = vectors[:, other] * stretch[:, 0] / lengths[:, one]
            variance = variance + ((slope @ found.covariances[one]) * slope).sum(1)
        chance = SQUARE_CHANCE * min(found.support[[i, j]].min() / FULL_SUPPORT, 1)
        total += np.log1p(
            chance * (noise.density((vectors[:, i] * vectors[:, j]).sum(1), variance) / STRAY_DENSITY - 1)
        )
    return total
