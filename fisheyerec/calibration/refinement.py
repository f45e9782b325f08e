"""Adjusting the lens until the pictures' edges are straight, parallel and square."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.directions import PARALLEL_CHANCE, STRAY_DENSITY, Directions, find_directions
from fisheyerec.calibration.family import COUNT, STRETCH, Family
from fisheyerec.calibration.merging import group_arcs
from fisheyerec.calibration.prior import Prior
from fisheyerec.calibration.straightness import Lines, fit_lines

SQUARE_CHANCE, SQUARE_DEVIATION = 0.6, np.radians(0.5)
LARGEST_STEP = np.array([0.2, 0.3, 0.01, 0.005, 0.03, 0.03, 0.04])
STRETCH_EVIDENCE = 5.0  # deviations from zero
EVIDENCE_WEIGHT = 1.0


@dataclass(frozen=True)
class Stage:
    merge_tolerance: float | None  # pixels; None leaves the arcs apart
    direction_slack: float | None  # radians; None looks for no directions
    doubt: float  # the share of the prior's variance by which a straight line may still look bent


STAGES = (
    Stage(None, None, 1.0),
    Stage(0.8, None, 0.2),
    Stage(0.6, np.radians(0.6), 0.05),
    Stage(0.5, np.radians(0.3), 0.02),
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
        self.turns = np.zeros(0)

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

    def normal_equations(self, step: np.ndarray, doubt: np.ndarray, zoom_doubt: np.ndarray) -> np.ndarray:
        """Return the weighted products (8, 8) of the equations, reweighted at `step`, less the directions."""
        straight, bends, variance = self.straight(step, doubt)
        weight = straight[:, None] * noise.precision(bends, variance)
        rows = self.lines.bends.reshape(-1, COUNT + 1)
        products = (rows.T * weight.ravel()) @ rows
        if self.directions is None or not len(self.directions.line):
            return products
        found, size = self.directions, self.directions.parallel.shape[1]
        own, shared = np.arange(COUNT, size - 1), np.append(np.arange(COUNT), size - 1)

        def eliminated(full: np.ndarray) -> np.ndarray:
            """Return the directions' best turns as a linear function (2K, 8) of the step."""
            return -np.linalg.solve(full[np.ix_(own, own)] + 100 * np.eye(len(own)), full[np.ix_(own, shared)])

        def follow(rows: np.ndarray, turns: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return the rows' misfit, and its variance for a lens that is uncertain by `covariance`."""
            rows = rows[:, shared] + rows[:, own] @ turns
            return rows @ np.append(step, 1), ((rows[:, :COUNT] @ covariance) * rows[:, :COUNT]).sum(1)

        if not len(self.turns):
            start = noise.precision(found.parallel[:, -1], found.variance) * (
                found.parallel[:, -1] ** 2 < 9 * found.variance
            )
            self.turns = eliminated((found.parallel.T * start) @ found.parallel)
        misfit, extra = follow(found.parallel, self.turns, doubt)
        yes = PARALLEL_CHANCE * noise.density(misfit, found.variance + extra)
        weight = straight[found.line] * yes / (yes + STRAY_DENSITY) * noise.precision(misfit, found.variance + extra)
        full = (found.parallel.T * weight) @ found.parallel
        self.turns = eliminated(full)

        cosine, extra = follow(found.square, self.turns, zoom_doubt)
        turn_covariance = np.linalg.inv(full[np.ix_(own, own)] + 100 * np.eye(len(own)))
        extra += ((found.square[:, own] @ turn_covariance) * found.square[:, own]).sum(1)
        gate = SQUARE_DEVIATION**2 + extra
        yes = SQUARE_CHANCE * noise.density(cosine, gate)
        weight = (
            yes
            / (yes + (1 - SQUARE_CHANCE) * STRAY_DENSITY)
            * noise.precision(cosine, gate)
            * gate
            / SQUARE_DEVIATION**2
        )
        full += (found.square.T * weight) @ found.square
        return products + full[np.ix_(shared, shared)] + full[np.ix_(shared, own)] @ eliminated(full)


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
        if stage.direction_slack is not None and stage is not stages[-1]:
            freed = prior.with_free_pixels()
            trial, spread = _solve(
                list(systems.values()), freed, values, doubt + 0.1 * (freed.covariance - prior.covariance), covariance
            )
            if abs(values[STRETCH] + trial[STRETCH]) > max(STRETCH_EVIDENCE * np.sqrt(spread[STRETCH, STRETCH]), 0.006):
                prior = freed
        step, covariance = _solve(list(systems.values()), prior, values, doubt, covariance)
        values = values + step
    straight = [
        systems[i].straight(step, 0 * wide)[0][systems[i].group] if i in systems else np.zeros(0)
        for i in range(len(pictures))
    ]
    return Fit(values, covariance, straight)


def _solve(
    systems: list[_Equations], prior: Prior, values: np.ndarray, doubt: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reweight and solve the linear equations while the doubt shrinks. Returns the step and its covariance."""
    step, zoom_doubt = np.zeros(COUNT), 4 * covariance + doubt
    for share in ANNEALING:
        parts = (system.normal_equations(step, share * doubt, share * zoom_doubt) for system in systems)
        products = EVIDENCE_WEIGHT * sum(parts, np.zeros((COUNT + 1, COUNT + 1)))
        precision, gradient = prior.equations(values + step)
        covariance = np.linalg.inv(precision + products[:COUNT, :COUNT])
        step = step - covariance @ (gradient + products[:COUNT] @ np.append(step, 1))
        step /= max(1, np.abs(step / LARGEST_STEP).max())
    return step, covariance
