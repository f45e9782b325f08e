"""One picture's evidence as weighted linear equations in a small change of the lens."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.directions import STRAY_DENSITY, Directions, find_directions, parallel_chance
from fisheyerec.calibration.family import COUNT, Family
from fisheyerec.calibration.merging import group_arcs
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.calibration.zoom import Zoom, right_angles

EVIDENCE_WEIGHT = 0.22  # edges repeat one another's errors: at each blur, on both sides of a pole, along a fence
TURN_PRECISION = 100.0  # keeps a direction that lost its lines in place


@dataclass(frozen=True)
class Square:
    """Equations in the directions' turns and the zoom, for pairs that may be at right angles."""

    slopes: np.ndarray  # (Q, 2K + 1)
    cosines: np.ndarray  # (Q,)
    weights: np.ndarray  # (Q,)
    zoom_precision: float


class Equations:
    """A last axis of 8 holds the slopes by the seven values, then the misfit."""

    def __init__(self, arcs: Curves, family: Family, values: np.ndarray, merge_tolerance: float | None) -> None:
        self.lines, self.group = fit_lines(arcs, family, values), np.arange(len(arcs))
        if merge_tolerance is not None:
            self.group = group_arcs(arcs, self.lines, merge_tolerance)
            self.lines = fit_lines(arcs.grouped(self.group), family, values)
        self.trust = noise.trust_lines(self.lines)
        self.directions: Directions | None = None
        self.square: Square | None = None
        self._following: np.ndarray | None = None

    def add_directions(self, slack: float, doubt: np.ndarray) -> None:
        self.directions = find_directions(self.lines, self.trust, self.straight(np.zeros(COUNT), doubt)[0], slack)

    def add_right_angles(self, zoom: Zoom) -> None:
        if self.directions is not None and len(self.directions.vectors) > 1:
            self.square = Square(*right_angles(self.directions, zoom), max(zoom.deviation, 0.08) ** -2)

    def straight(self, step: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each line's chance of being straight (C,), and its bends and their variances (C, 2).

        `doubt` (7, 7) is a covariance of the lens, by which a straight line may still look bent.
        """
        slopes, trust = self.lines.bends[..., :COUNT], self.trust
        bends = self.lines.bends @ np.append(step, 1)
        variance = trust.variance[:, None] + ((slopes @ doubt) * slopes).sum(2)
        yes = trust.chance * noise.density(bends[:, 0], variance[:, 0])
        no = (1 - trust.chance) * noise.density(bends[:, 0], variance[:, 0] + trust.curve_variance)
        return yes / (yes + no + 1e-300), bends, variance

    def products(self, step: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """Return the equations' weighted products (8, 8), reweighted at `step`. The directions are solved out."""
        straight, bends, variance = self.straight(step, doubt)
        rows = self.lines.bends.reshape(-1, COUNT + 1)
        products = EVIDENCE_WEIGHT * (rows.T * (straight[:, None] * noise.precision(bends, variance)).ravel()) @ rows
        if self.directions is None or not len(self.directions.line):
            return products
        found = self.directions
        if self._following is None:
            misfit = found.parallel[:, COUNT]
            self._turn(found, noise.precision(misfit, found.variance) * (misfit**2 < 9 * found.variance))
        assert self._following is not None
        misfit, slopes = self._following @ np.append(step, 1), self._following[:, :COUNT]
        variance = found.variance + ((slopes @ doubt) * slopes).sum(1)
        yes = parallel_chance(self.lines)[found.line] * noise.density(misfit, variance)
        weight = (
            EVIDENCE_WEIGHT * straight[found.line] * yes / (yes + STRAY_DENSITY) * noise.precision(misfit, variance)
        )
        turns, stiffness = self._turn(found, weight)
        products += (self._following.T * weight) @ self._following
        if self.square is not None:
            by_turn, by_zoom = self.square.slopes[:, :-1], self.square.slopes[:, -1]
            rows = by_turn @ turns
            rows[:, COUNT] += self.square.cosines
            covariance = np.diag(1 / self.square.weights) + by_turn @ np.linalg.solve(stiffness, by_turn.T)
            products += rows.T @ np.linalg.solve(
                covariance + np.outer(by_zoom, by_zoom) / self.square.zoom_precision, rows
            )
        return products

    def _turn(self, found: Directions, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let the directions turn with the lens. Returns those turns (2K, 8) and their precision (2K, 2K)."""
        weighted = found.turning.T * weight
        stiffness = weighted @ found.turning + TURN_PRECISION * np.eye(len(weighted))
        turns = -np.linalg.solve(stiffness, weighted @ found.parallel)
        self._following = found.parallel + found.turning @ turns
        return turns, stiffness
