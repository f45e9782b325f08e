"""Adjusting the lens until the pictures' edges are straight and parallel."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.directions import PARALLEL_CHANCE, STRAY_DENSITY, Directions, find_directions
from fisheyerec.calibration.family import COUNT, STRETCH, Family
from fisheyerec.calibration.merging import group_arcs
from fisheyerec.calibration.prior import Prior
from fisheyerec.calibration.straightness import Lines, fit_lines

LARGEST_STEP = np.array([0.2, 0.3, 0.01, 0.005, 0.03, 0.03, 0.04])
STRETCH_EVIDENCE = 5.0  # deviations from zero
STRETCH_DOUBT = 0.1
EVIDENCE_WEIGHT, PARALLEL_WEIGHT = 0.4, 1.0


@dataclass(frozen=True)
class Stage:
    merge_tolerance: float | None  # pixels; None leaves the arcs apart
    direction_slack: float | None  # radians; None looks for no directions
    doubt: float  # the share of the prior's variance by which a straight line may still look bent
    tries_stretch: bool = False  # whether to ask if the pixels are square


STAGES = (
    Stage(None, None, 1.0),
    Stage(0.8, None, 0.2),
    Stage(0.6, np.radians(0.6), 0.05, True),
    Stage(0.5, np.radians(0.3), 0.02, True),
    Stage(0.5, np.radians(0.15), 0.005),
)
ANNEALING = (1, 0.5, 0.25, 0.12, 0.05, 0.02, 0, 0)


@dataclass(frozen=True)
class Evidence:
    """One picture's arcs."""

    arcs: Curves
    log_odds: np.ndarray  # (C,): what the scene parsing says about each being straight


@dataclass(frozen=True)
class Fit:
    values: np.ndarray  # (7,)
    covariance: np.ndarray  # (7, 7)
    straight: list[np.ndarray]  # per picture (C,): each arc's chance of being part of a straight line
    directions: list[Directions]


class _Equations:
    """One picture's evidence, linearised about one lens. Its directions are unknowns of its own."""

    def __init__(self, evidence: Evidence, family: Family, values: np.ndarray, stage: Stage) -> None:
        arcs = evidence.arcs
        lines, self.group = fit_lines(arcs, family, values), np.arange(len(arcs))
        if stage.merge_tolerance is not None:
            self.group = group_arcs(arcs, lines, stage.merge_tolerance)
            lines = fit_lines(arcs.grouped(self.group), family, values)
        self.lines: Lines = lines
        self.trust = noise.trust_lines(lines, np.bincount(self.group, evidence.log_odds * arcs.counts) / lines.counts)
        self.directions: Directions | None = None
        self.parallel: np.ndarray | None = None

    def add_directions(self, slack: float, doubt: np.ndarray) -> None:
        self.directions = find_directions(self.lines, self.trust, self.straight(np.zeros(COUNT), doubt)[0], slack)

    def straight(self, step: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each line's chance of being straight (C,), and its bends and their variances (C, 2)."""
        slopes, trust = self.lines.bends[..., :COUNT], self.trust
        bends = self.lines.bends @ np.append(step, 1)
        variance = trust.variance[:, None] + ((slopes @ doubt) * slopes).sum(2)
        yes = trust.chance * noise.density(bends[:, 0], variance[:, 0])
        no = (1 - trust.chance) * noise.density(bends[:, 0], variance[:, 0] + trust.curve_variance)
        return yes / (yes + no + 1e-300), bends, variance

    def normal_equations(self, step: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """Return the weighted products (8, 8) of the equations, reweighted at `step`, less the directions."""
        straight, bends, variance = self.straight(step, doubt)
        rows = self.lines.bends.reshape(-1, COUNT + 1)
        products = (rows.T * (straight[:, None] * noise.precision(bends, variance)).ravel()) @ rows
        if self.directions is None or not len(self.directions.line):
            return products
        found = self.directions
        shared, own = found.parallel[:, [*range(COUNT), -1]], found.parallel[:, COUNT:-1]

        def following(weight: np.ndarray) -> np.ndarray:
            """Return the equations (M, 8) once the directions turn, as best they can, with the lens."""
            weighted = own.T * weight
            return shared - own @ np.linalg.solve(weighted @ own + 100 * np.eye(own.shape[1]), weighted @ shared)

        if self.parallel is None:
            misfit = shared[:, COUNT]
            self.parallel = following(noise.precision(misfit, found.variance) * (misfit**2 < 9 * found.variance))
        misfit, slopes = self.parallel @ np.append(step, 1), self.parallel[:, :COUNT]
        variance = found.variance + ((slopes @ doubt) * slopes).sum(1)
        yes = PARALLEL_CHANCE * noise.density(misfit, variance)
        weight = (
            PARALLEL_WEIGHT * straight[found.line] * yes / (yes + STRAY_DENSITY) * noise.precision(misfit, variance)
        )
        self.parallel = following(weight)
        return products + (self.parallel.T * weight) @ self.parallel


def refine(pictures: list[Evidence], family: Family, prior: Prior, stages: tuple[Stage, ...] = STAGES) -> Fit:
    """Return the most probable lens. Time and memory grow linearly with the pictures."""
    values, covariance, wide = prior.mean, prior.covariance, prior.covariance
    systems: dict[int, _Equations] = {}
    step = np.zeros(COUNT)
    for stage in stages:
        systems = {i: _Equations(one, family, values, stage) for i, one in enumerate(pictures) if len(one.arcs)}
        doubt = stage.doubt * wide
        if stage.direction_slack is not None:
            for system in systems.values():
                system.add_directions(stage.direction_slack, doubt / 4)
        if stage.tries_stretch:
            freed = prior.with_free_pixels()
            trial, spread = _solve(
                list(systems.values()), freed, values, doubt + STRETCH_DOUBT * (freed.covariance - prior.covariance)
            )
            if abs(values[STRETCH] + trial[STRETCH]) > STRETCH_EVIDENCE * np.sqrt(spread[STRETCH, STRETCH]):
                prior = freed
        step, covariance = _solve(list(systems.values()), prior, values, doubt)
        values = values + step
    straight = [
        systems[i].straight(step, 0 * wide)[0][systems[i].group] if i in systems else np.zeros(0)
        for i in range(len(pictures))
    ]
    return Fit(values, covariance, straight, [one.directions for one in systems.values() if one.directions])


def _solve(
    systems: list[_Equations], prior: Prior, values: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reweight and solve the linear equations while the doubt shrinks. Returns the step and its covariance."""
    step = np.zeros(COUNT)
    for share in ANNEALING:
        parts = (system.normal_equations(step, share * doubt) for system in systems)
        products = EVIDENCE_WEIGHT * sum(parts, np.zeros((COUNT + 1, COUNT + 1)))
        precision, gradient = prior.equations(values + step)
        covariance = np.linalg.inv(precision + products[:COUNT, :COUNT])
        step = step - covariance @ (gradient + products[:COUNT] @ np.append(step, 1))
        step /= max(1, np.abs(step / LARGEST_STEP).max())
    return step, covariance
