"""What one picture's lines say about a small step of the lens: that they are straight, parallel and square."""

from copy import copy
from typing import NamedTuple

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.arcs import Arcs
from fisheyerec.calibration.directions import Directions, find_directions, parallel_chance
from fisheyerec.calibration.family import COUNT, Family
from fisheyerec.calibration.linearised import Linearised, NormalEquations
from fisheyerec.calibration.merging import group_arcs
from fisheyerec.calibration.right_angles import RightAngles, right_angles
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.calibration.zoom import Zoom

# Edges repeat one another's errors: at each blur, on both sides of a pole, along a fence.
STRAIGHT_WEIGHT, PARALLEL_WEIGHT = 0.33, 0.2
TURN_PRECISION = 100.0  # keeps a direction that lost its lines in place
LEAST_DENSITY = 1e-4
FIRST_GATE = 3.0  # deviations within which a line places its direction at first
LEAST_ZOOM_DEVIATION = 0.04
NO_STEP, NO_DOUBT = np.zeros(COUNT), np.zeros((COUNT, COUNT))


class _Turns(NamedTuple):
    """How the K directions best follow a step of the lens."""

    angles: Linearised  # (2K,)
    hessian: np.ndarray  # (2K, 2K)
    residuals: Linearised  # (M,): of the parallel lines, once the directions have followed


class Evidence:
    """One picture's arcs, linearised at one lens.

    `doubt`, below, is a covariance (7, 7) of the lens, by which a straight line may still look bent.
    """

    def __init__(self, layers: list[Arcs], family: Family, parameters: np.ndarray, tolerance: float | None) -> None:
        """`layers` holds the arcs at each blur. They are merged into lines unless `tolerance` is None."""
        lens = family.lens(parameters)
        self.groups = [
            np.arange(len(arcs)) if tolerance is None else group_arcs(arcs.curves, lens, tolerance) for arcs in layers
        ]
        self.arcs = Arcs.joined([arcs.grouped(group) for arcs, group in zip(layers, self.groups, strict=True)])
        self.lines = fit_lines(self.arcs.curves, family, parameters)
        self.trust = noise.trust_lines(self.lines, self.arcs.hints)
        self.directions: Directions | None = None
        self._right_angles: RightAngles | None = None

    def add_directions(self, slack: float, doubt: np.ndarray) -> None:
        self.directions = found = find_directions(self.lines, self.trust, self.straight_chance(doubt=doubt), slack)
        if found is not None:
            residuals = found.residuals.value
            gated = noise.weight(residuals, found.variance) * (residuals**2 < FIRST_GATE**2 * found.variance)
            self._turns = _follow(found, gated)

    def add_right_angles(self, zoom: Zoom) -> None:
        if self.directions is not None and len(self.directions.vectors) > 1:
            self._right_angles = right_angles(self.directions, zoom.scale)
            self._zoom_variance = max(zoom.deviation, LEAST_ZOOM_DEVIATION) ** 2

    def without_directions(self) -> "Evidence":
        bare = copy(self)
        bare.directions = None
        return bare

    def likelihoods(self, step: np.ndarray = NO_STEP, doubt: np.ndarray = NO_DOUBT) -> tuple[np.ndarray, np.ndarray]:
        """Return the joint density (C,) of each line's bow and its being straight, and its being a curve."""
        bow, trust = self.lines.bow.after(step), self.trust
        variance = trust.bow_variance + self.lines.bow.variance(doubt)
        as_line, as_curve = noise.density(bow, variance), noise.density(bow, variance + trust.curve_variance)
        return trust.chance * as_line, (1 - trust.chance) * as_curve

    def log_likelihoods(self, doubt: np.ndarray = NO_DOUBT) -> np.ndarray:
        """Return the log density (C,) of each line's bow."""
        return np.log(sum(self.likelihoods(doubt=doubt)) + LEAST_DENSITY)

    def straight_chance(self, step: np.ndarray = NO_STEP, doubt: np.ndarray = NO_DOUBT) -> np.ndarray:
        """Return each line's chance (C,) of being straight in the world."""
        as_line, as_curve = self.likelihoods(step, doubt)
        return as_line / (as_line + as_curve + 1e-300)

    def normal_equations(self, step: np.ndarray, doubt: np.ndarray, used: np.ndarray | bool = True) -> NormalEquations:
        """Reweight the `used` (C,) lines at `step`, and sum their equations."""
        straight = self.straight_chance(step, doubt) * used
        total = NormalEquations(NO_DOUBT, NO_STEP)
        for mode, scale in ((self.lines.bow, 1.0), (self.lines.wave, noise.WAVE_PER_BOW)):
            weight = noise.weight(mode.after(step), scale**2 * self.trust.bow_variance + mode.variance(doubt))
            total += mode.normal_equations(step, STRAIGHT_WEIGHT * straight * weight)
        if self.directions is None:
            return total
        weight = PARALLEL_WEIGHT * straight[self.directions.line] * self._parallel_weight(self.directions, step, doubt)
        self._turns = _follow(self.directions, weight)
        total += self._turns.residuals.normal_equations(step, weight)
        return total if self._right_angles is None else total + self._square_equations(self._right_angles, step)

    def _parallel_weight(self, found: Directions, step: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        residuals = self._turns.residuals.after(step)
        variance = found.variance + self._turns.residuals.variance(doubt)
        as_parallel = parallel_chance(self.lines)[found.line] * noise.density(residuals, variance)
        return as_parallel / (as_parallel + found.stray_density) * noise.weight(residuals, variance)

    def _square_equations(self, square: RightAngles, step: np.ndarray) -> NormalEquations:
        """The directions and the zoom are uncertain too, which adds to the cosines' covariance."""
        cosines = self._turns.angles.mapped(square.turn_jacobian)
        covariance = (
            np.diag(1 / square.weights)
            + square.turn_jacobian @ np.linalg.solve(self._turns.hessian, square.turn_jacobian.T)
            + np.outer(square.zoom_jacobian, square.zoom_jacobian) * self._zoom_variance
        )
        weighted = np.linalg.solve(covariance, cosines.jacobian).T
        return NormalEquations(weighted @ cosines.jacobian, weighted @ (square.cosines + cosines.after(step)))


def _follow(found: Directions, weight: np.ndarray) -> _Turns:
    """Solve the directions' turns out of the weighted residuals (M,): the Schur complement, kept as residuals."""
    weighted = found.turn_jacobian.T * weight
    hessian = weighted @ found.turn_jacobian + TURN_PRECISION * np.eye(len(weighted))
    angles = found.residuals.mapped(-np.linalg.inv(hessian) @ weighted)
    return _Turns(angles, hessian, found.residuals + angles.mapped(found.turn_jacobian))
