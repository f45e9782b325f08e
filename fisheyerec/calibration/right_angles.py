"""Right angles between vanishing directions. They are the only thing in a picture that tells its focal length."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.directions import Directions

SQUARE_CHANCE, SQUARE_DEVIATION = 0.5, np.radians(0.27)
FULL_SUPPORT = 140.0  # a direction with less is more likely an accident
OBLIQUE_DENSITY = 0.5  # of the cosine between unrelated directions
ZOOM_DIFFERENCE = 1e-3


class _Pair(NamedTuple):
    """Two directions, at each of S zooms."""

    indices: tuple[int, int]
    cosine: np.ndarray  # (S,)
    gradients: np.ndarray  # (2, S, 3): of the cosine, by each direction
    odds: np.ndarray  # (S,): that they are at right angles


@dataclass(frozen=True)
class RightAngles:
    """The cosines of Q pairs of directions, as residuals."""

    cosines: np.ndarray  # (Q,)
    turn_jacobian: np.ndarray  # (Q, 2K)
    zoom_jacobian: np.ndarray  # (Q,): by the zoom's logarithm
    weights: np.ndarray  # (Q,)


def log_likelihood(found: Directions, scales: np.ndarray) -> np.ndarray:
    """Return the log-likelihood (S,) of the angles between the directions, at each zoom."""
    return sum((np.log1p(pair.odds) for pair in _pairs(found, scales)), np.zeros(len(scales)))


def right_angles(found: Directions, scale: float) -> RightAngles:
    """Linearise every pair's cosine at the zoom `scale`."""
    pairs = list(_pairs(found, scale * np.exp([0, ZOOM_DIFFERENCE])))
    by_turn = np.zeros((len(pairs), len(found.vectors), 2))
    for row, pair in enumerate(pairs):
        for index, gradient in zip(pair.indices, pair.gradients[:, 0], strict=True):
            by_turn[row, index] = found.turn_axes[index] @ gradient
    here, further = np.array([pair.cosine for pair in pairs]).T
    odds = np.array([pair.odds[0] for pair in pairs])
    weights = (odds / (1 + odds)) ** 2 * noise.weight(here, SQUARE_DEVIATION**2) + 1e-6
    return RightAngles(here, by_turn.reshape(len(pairs), -1), (further - here) / ZOOM_DIFFERENCE, weights)


def _pairs(found: Directions, scales: np.ndarray) -> Iterator[_Pair]:
    zoom = np.stack([scales, scales, np.ones_like(scales)], 1)
    lengths = np.linalg.norm(found.vectors[:, None] * zoom, axis=2, keepdims=True)
    vectors = found.vectors[:, None] * zoom / lengths
    for i, j in combinations(range(len(vectors)), 2):
        cosine, gradients = (vectors[i] * vectors[j]).sum(1), vectors[[j, i]] * zoom / lengths[[i, j]]
        variance = SQUARE_DEVIATION**2 + ((gradients @ found.covariances[[i, j]]) * gradients).sum((0, 2))
        chance = SQUARE_CHANCE * min(found.support[[i, j]].min() / FULL_SUPPORT, 1)
        yield _Pair(
            (i, j), cosine, gradients, chance / (1 - chance) * noise.density(cosine, variance) / OBLIQUE_DENSITY
        )
