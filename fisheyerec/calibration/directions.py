"""Vanishing directions: parallel lines pin down the distortion far better than each line alone."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.family import COUNT
from fisheyerec.calibration.straightness import Lines

SEEDS, CANDIDATES, MOST_DIRECTIONS, VOTERS = 60, 350, 5, 350
LEAST_SUPPORT = 14.0  # log-likelihood ratio against chance
PARALLEL_CHANCE, TELLING_LENGTH = 0.2, 50.0
STRAY_DENSITY = 0.5  # of normal . direction, for an unrelated line


@dataclass(frozen=True)
class Directions:
    """K vanishing directions, and M equations that say that a line runs along one of them."""

    line: np.ndarray  # (M,)
    parallel: np.ndarray  # (M, 8): normal . direction, after its slopes by the seven values
    turning: np.ndarray  # (M, 2K): its slopes by two turns of each direction
    variance: np.ndarray  # (M,)
    turns: np.ndarray  # (K, 2, 3): the two unit vectors across each direction
    vectors: np.ndarray  # (K, 3)
    covariances: np.ndarray  # (K, 3, 3)
    support: np.ndarray  # (K,)


def parallel_chance(lines: Lines) -> np.ndarray:
    """Return the chance (C,) that a straight line runs along a given direction. Short ones are often texture."""
    return PARALLEL_CHANCE * np.minimum(lines.lengths / TELLING_LENGTH, 1) ** 2


def find_directions(lines: Lines, trust: noise.Trust, straight: np.ndarray, slack: float) -> Directions | None:
    """Find the directions that lines share. `straight` (C,) is each line's chance of being straight.

    `slack` is the angle, in radians, by which the lens may still be wrong.
    """
    voters = np.argsort(-straight * lines.counts, kind="stable")[:VOTERS]
    voters = voters[straight[voters] > 0.2]
    normals, errors = lines.normals[voters, :, COUNT], lines.normal_noise[voters] * trust.point[voters, None, None]

    def variances(directions: np.ndarray) -> np.ndarray:
        return (
            np.square(errors[:, 0] @ directions.T) + np.square(errors[:, 1] @ directions.T) + noise.DIRECTION_FLOOR**2
        )

    def support(directions: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio (lines, directions) that each line gives each direction."""
        ratio = noise.density(normals @ directions.T, variances(directions) + slack**2) / STRAY_DENSITY
        return np.log1p((parallel_chance(lines) * straight)[voters, None] * (ratio - 1))

    found: list[np.ndarray] = []
    covariances, supports = [], []
    if len(voters) >= 4:
        first, second = np.random.default_rng(0).integers(min(SEEDS, len(voters)), size=(2, CANDIDATES))
        candidates = np.cross(normals[first], normals[second])
        sines = np.linalg.norm(candidates, axis=1)
        candidates = candidates[sines > 0.05] / sines[sines > 0.05, None]
        votes, free = support(candidates), np.ones(len(voters))
        while len(found) < MOST_DIRECTIONS and len(candidates):
            direction = candidates[(free @ votes).argmax()]
            for _ in range(3):
                weight = free * (support(direction[None])[:, 0] > 0.5) / (variances(direction[None])[:, 0] + slack**2)
                strengths, axes = np.linalg.eigh((normals.T * weight) @ normals)
                direction = axes[:, 0]
            gained = free * support(direction[None])[:, 0]
            if gained.sum() < LEAST_SUPPORT:
                break
            found.append(direction)
            covariances.append(axes[:, 1:] / (strengths[1:] + 1) @ axes[:, 1:].T)
            supports.append(gained.sum())
            free = free * (gained < 0.2)
    if not found:
        return None

    directions = np.array(found)
    turns = np.linalg.svd(directions[:, None])[2][:, 1:]  # (K, 2, 3): two unit vectors across each direction
    chosen, index = support(directions).argmax(1), np.arange(len(voters))
    against = np.einsum("ci,cij->cj", directions[chosen], lines.normals[voters])
    turned = np.zeros((len(voters), len(found), 2))
    turned[index, chosen] = np.einsum("cji,ci->cj", turns[chosen], normals)
    near = np.abs(against[:, COUNT]) < 0.1

    variance = variances(directions)[index, chosen]
    equations = (part[near] for part in (voters, against, turned.reshape(len(voters), -1), variance))
    line, parallel, turning, variance = equations
    return Directions(line, parallel, turning, variance, turns, directions, np.array(covariances), np.array(supports))
