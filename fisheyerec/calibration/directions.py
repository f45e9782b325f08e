"""Vanishing directions: parallel lines pin down the distortion far better than each line alone.

A line runs along a direction when normal . direction is zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.linearised import Linearised
from fisheyerec.calibration.straightness import Lines

MOST_VOTERS, LEAST_STRAIGHT = 700, 0.2  # the longest lines vote, if they have this chance of being straight
SEEDS, CANDIDATES, LEAST_SINE = 120, 250, 0.05  # candidates are where pairs of the longest voters cross
MOST_DIRECTIONS = 5
LEAST_SUPPORT = 19.0  # log-likelihood ratio against chance
FOLLOWER_SUPPORT, CLAIMED_SUPPORT = 0.5, 0.2  # a line that gives this much refines a direction, or belongs to it
PARALLEL_CHANCE, TELLING_LENGTH = 0.25, 42.0
STRAY_DENSITY = 0.4  # of normal . direction, for an unrelated line that is far from the vanishing point
LEAST_DEVIATION = np.radians(0.22)  # nothing built is more exactly parallel
LARGEST_RESIDUAL = 0.1


@dataclass(frozen=True)
class Directions:
    """K vanishing directions, and the M lines that may run along them."""

    vectors: np.ndarray  # (K, 3)
    covariances: np.ndarray  # (K, 3, 3)
    support: np.ndarray  # (K,)
    turn_axes: np.ndarray  # (K, 2, 3): two unit vectors across each direction, along which it can turn
    line: np.ndarray  # (M,): indices into the lines
    residuals: Linearised  # (M,): normal . direction
    turn_jacobian: np.ndarray  # (M, 2K)
    variance: np.ndarray  # (M,)
    stray_density: np.ndarray  # (M,): of the residual, if the line is unrelated


class Direction(NamedTuple):
    vector: np.ndarray
    covariance: np.ndarray
    support: float


def parallel_chance(lines: Lines) -> np.ndarray:
    """Return the chance (C,) that a straight line runs along a given direction. Short ones are often texture."""
    return PARALLEL_CHANCE * np.minimum(lines.lengths / TELLING_LENGTH, 1) ** 2


class Voters:
    """The V lines that choose the directions."""

    def __init__(self, lines: Lines, trust: noise.Trust, straight: np.ndarray, slack: float) -> None:
        longest = np.argsort(-straight * lines.counts, kind="stable")[:MOST_VOTERS]
        self.line, self.slack = longest[straight[longest] > LEAST_STRAIGHT], slack
        # Single precision halves the time of the vote.
        self.normals = lines.normals[self.line].astype(np.float32)
        self.middles = lines.middles[self.line].astype(np.float32)
        self.errors = (lines.normal_noise * trust.point_deviation[:, None, None])[self.line].astype(np.float32)
        self.chance = (parallel_chance(lines) * straight)[self.line, None].astype(np.float32)

    def variances(self, directions: np.ndarray) -> np.ndarray:
        """Return the variance (V, D) of normal . direction for directions (D, 3)."""
        first, second = self.errors[:, 0] @ directions.T, self.errors[:, 1] @ directions.T
        return first * first + second * second + float(LEAST_DEVIATION) ** 2

    def stray_densities(self, directions: np.ndarray) -> np.ndarray:
        """Return the density (V, D) of normal . direction near zero, for a line turned at random about its middle."""
        return STRAY_DENSITY / np.sqrt(1.001 - np.square(self.middles @ directions.T))

    def support(self, directions: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio (V, D) that each line gives each direction."""
        likelihood = noise.density(self.normals @ directions.T, self.variances(directions) + self.slack**2)
        return np.log1p(self.chance * (likelihood / self.stray_densities(directions) - 1))

    def candidates(self) -> np.ndarray:
        first, second = np.random.default_rng(0).integers(min(SEEDS, len(self.line)), size=(2, CANDIDATES))
        crossings = np.cross(self.normals[first], self.normals[second])
        sines = np.linalg.norm(crossings, axis=1)
        return crossings[sines > LEAST_SINE] / sines[sines > LEAST_SINE, None]

    def refine(self, direction: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit `direction` (3,) to the `free` (V,) lines that follow it. Returns it and its covariance."""
        for _ in range(3):
            follows = free & (self.support(direction[None])[:, 0] > FOLLOWER_SUPPORT)
            weight = follows / (self.variances(direction[None])[:, 0].astype(np.float64) + self.slack**2)
            strengths, axes = np.linalg.eigh((self.normals.T * weight) @ self.normals)
            direction = axes[:, 0]
        return direction, axes[:, 1:] / (strengths[1:] + 1) @ axes[:, 1:].T

    def elect(self) -> list[Direction]:
        """Take the best supported direction, set its lines aside, and repeat."""
        candidates, elected = self.candidates(), list[Direction]()
        votes, free = self.support(candidates), np.ones(len(self.line), bool)
        while len(elected) < MOST_DIRECTIONS and len(candidates):
            direction, covariance = self.refine(candidates[(free.astype(np.float32) @ votes).argmax()], free)
            support = free * self.support(direction[None])[:, 0]
            if support.sum() < LEAST_SUPPORT:
                break
            elected.append(Direction(direction, covariance, float(support.sum())))
            free &= support < CLAIMED_SUPPORT
        return elected


def find_directions(lines: Lines, trust: noise.Trust, straight: np.ndarray, slack: float) -> Directions | None:
    """Find the directions that lines share. `straight` (C,) is each line's chance of being straight.

    `slack` is the angle, in radians, by which the lens may still be wrong.
    """
    voters = Voters(lines, trust, straight, slack)
    elected = voters.elect() if len(voters.line) >= 4 else []
    if not elected:
        return None
    vectors, covariances, support = (np.array(field) for field in zip(*elected, strict=True))
    turn_axes = np.linalg.svd(vectors[:, None])[2][:, 1:]

    nearest = voters.support(vectors).argmax(1)
    near = np.abs(np.einsum("vi,vi->v", voters.normals, vectors[nearest])) < LARGEST_RESIDUAL
    line, chosen = voters.line[near], nearest[near]
    residuals = Linearised(
        np.einsum("mi,mi->m", vectors[chosen], lines.normals[line]),
        np.einsum("mi,mip->mp", vectors[chosen], lines.normal_jacobian[line]),
    )
    by_turn = np.zeros((len(line), len(vectors), 2))
    by_turn[np.arange(len(line)), chosen] = np.einsum("mti,mi->mt", turn_axes[chosen], lines.normals[line])
    return Directions(
        vectors=vectors,
        covariances=covariances,
        support=support,
        turn_axes=turn_axes,
        line=line,
        residuals=residuals,
        turn_jacobian=by_turn.reshape(len(line), 2 * len(vectors)),
        variance=voters.variances(vectors)[near, chosen],
        stray_density=voters.stray_densities(vectors)[near, chosen],
    )
