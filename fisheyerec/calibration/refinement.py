"""Adjusting the lens until the pictures' edges are straight, parallel and square.

Each stage linearises the cost at the current lens, and minimises that by iteratively reweighted least squares. While
the lens is still uncertain a straight line may look bent, so the weights allow for a doubt that shrinks to nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.arcs import Arcs
from fisheyerec.calibration.evidence import NO_STEP, Evidence
from fisheyerec.calibration.family import Family
from fisheyerec.calibration.prior import LinearisedPrior, Prior
from fisheyerec.calibration.zoom import Zoom, choose_zoom

LARGEST_STEP = np.array([0.2, 0.3, 0.01, 0.005, 0.03, 0.03, 0.06])
ANNEALING = (1, 0.5, 0.25, 0.12, 0.05, 0.02, 0, 0)  # shares of a stage's doubt
DIRECTION_DOUBT = 0.25  # the share within which lines may vote for directions
Pictures = list[list[Arcs]]  # each picture's arcs at each blur


@dataclass(frozen=True)
class Stage:
    doubt: float  # a share of the start's covariance
    merge_tolerance: float | None = None  # pixels; None leaves the arcs apart
    direction_slack: float | None = None  # degrees; None looks for no directions
    right_angles: bool = False


COARSE = (Stage(0.5), Stage(0.15, 1.25), Stage(0.15, 1.25, 0.5), Stage(0.1, 1.1, 0.35, True))
FINE = (
    Stage(0.05, 1.0, 0.25, True),
    Stage(0.025, 0.75, 0.2, True),
    Stage(0.01, 0.6, 0.12, True),
    Stage(0.002, 0.6, 0.08, True),
)


@dataclass(frozen=True)
class Start:
    parameters: np.ndarray  # (7,)
    doubt: np.ndarray  # (7, 7): how far the truth may be
    prior: Prior


@dataclass(frozen=True)
class Fit:
    parameters: np.ndarray  # (7,)
    covariance: np.ndarray  # (7, 7)
    # The last stage's linear problem, and the step that solved it.
    evidence: list[Evidence]
    prior: LinearisedPrior
    step: np.ndarray


def refine(pictures: Pictures, family: Family, start: Start, stages: Sequence[Stage]) -> Fit:
    """Return the most probable lens near `start`. Time and memory grow linearly with the pictures."""
    parameters = start.parameters
    for stage in stages:
        evidence = [Evidence(layers, family, parameters, stage.merge_tolerance) for layers in pictures]
        doubt, prior = stage.doubt * start.doubt, start.prior.linearised(parameters)
        if stage.direction_slack is not None:
            for one in evidence:
                one.add_directions(math.radians(stage.direction_slack), DIRECTION_DOUBT * doubt)
        if stage.right_angles:
            zoom = best_zoom(evidence, family, parameters, start.prior)
            for one in evidence:
                one.add_right_angles(zoom)
        step, covariance = solve(evidence, prior, doubt)
        parameters = parameters + step
    return Fit(parameters, covariance, evidence, prior, step)


def solve_prior(start: Start) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable parameters, and their covariance, where there are no edges."""
    parameters = start.parameters
    for _ in COARSE:
        step, covariance = solve([], start.prior.linearised(parameters), start.doubt)
        parameters = parameters + step
    return parameters, covariance


def best_zoom(evidence: list[Evidence], family: Family, parameters: np.ndarray, prior: Prior) -> Zoom:
    return choose_zoom(family, parameters, prior, [one.directions for one in evidence if one.directions])


def solve(
    evidence: list[Evidence], prior: LinearisedPrior, doubt: np.ndarray, used: Sequence[np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best step (7,) and its covariance (7, 7). `used` picks some of each picture's lines."""
    step = NO_STEP
    for share in ANNEALING:
        total = prior.normal_equations(step)
        for index, one in enumerate(evidence):
            total += one.normal_equations(step, share * doubt, True if used is None else used[index])
        covariance = np.linalg.inv(total.hessian)
        step = step - covariance @ total.gradient
        step /= max(1, np.abs(step / LARGEST_STEP).max())
    return step, covariance
