"""Choosing the focal length.

Replacing tan(theta) by s tan(theta) keeps every line straight and every set of parallels parallel, so the edges'
fit leaves s open. Right angles, the network, and the shapes that real lenses have settle it here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.directions import STRAY_DENSITY, Directions
from fisheyerec.calibration.family import Family, zoomed
from fisheyerec.calibration.prior import FISHEYE_SHAPE, FISHEYE_SHAPE_DEVIATION, Prior

SCALES = np.exp(np.linspace(-0.9, 0.9, 361))
SQUARE_CHANCE, SQUARE_DEVIATION = 0.5, np.radians(0.35)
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


def _pairs(found: Directions, scales: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each pair of directions with, at every zoom (S,), its cosine, the cosine's gradients by the two
    directions (2, S, 3), and the odds that the pair is at right angles, relative to the chance that it is not.
    """
    stretch = np.stack([scales, scales, np.ones_like(scales)], 1)
    lengths = np.linalg.norm(found.vectors[:, None] * stretch, axis=2, keepdims=True)
    vectors = found.vectors[:, None] * stretch / lengths
    for i, j in combinations(range(len(vectors)), 2):
        cosine, gradients = (vectors[i] * vectors[j]).sum(1), vectors[[j, i]] * stretch / lengths[[i, j]]
        variance = SQUARE_DEVIATION**2 + ((gradients @ found.covariances[[i, j]]) * gradients).sum((0, 2))
        chance = SQUARE_CHANCE * min(found.support[[i, j]].min() / FULL_SUPPORT, 1)
        yield i, j, cosine, gradients, chance / (1 - chance) * noise.density(cosine, variance) / STRAY_DENSITY


def _squareness(found: Directions) -> np.ndarray:
    """Return the log-likelihood, at each zoom, of the angles between the directions."""
    return sum((np.log1p(odds) for *_, odds in _pairs(found, SCALES)), np.zeros(len(SCALES)))


def right_angles(found: Directions, zoom: Zoom) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's slopes (Q, 2K + 1) by the directions' turns and the log zoom, its cosine, and its weight."""
    slopes, cosines, weights = [], [], []
    for i, j, cosine, gradients, odds in _pairs(found, zoom.scale * np.exp([0, 1e-3])):
        row = np.zeros((len(found.vectors), 2))
        row[i], row[j] = found.turns[i] @ gradients[0, 0], found.turns[j] @ gradients[1, 0]
        slopes.append([*row.ravel(), (cosine[1] - cosine[0]) / 1e-3])
        cosines.append(cosine[0])
        weights.append((odds[0] / (1 + odds[0])) ** 2 * noise.precision(cosine[0], SQUARE_DEVIATION**2) + 1e-6)
    return np.array(slopes), np.array(cosines), np.array(weights)
