"""Adjusting the lens until the pictures' edges are straight, parallel and square."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.equations import Equations
from fisheyerec.calibration.family import COUNT, STRETCH, Family
from fisheyerec.calibration.prior import Prior
from fisheyerec.calibration.zoom import Zoom, choose_zoom

LARGEST_STEP = np.array([0.2, 0.3, 0.01, 0.005, 0.03, 0.03, 0.04])
STRETCH_EVIDENCE = 5.0  # deviations from zero
STRETCH_DOUBT = 0.1
ANNEALING = (1, 0.5, 0.25, 0.12, 0.05, 0.02, 0, 0)


@dataclass(frozen=True)
class Stage:
    doubt: float  # the share of the prior's variance by which a straight line may still look bent
    merge_tolerance: float | None = None  # pixels; None leaves the arcs apart
    direction_slack: float | None = None  # degrees; None looks for no directions
    right_angles: bool = False


STAGES = (
    Stage(1.0),
    Stage(0.3, 1.0),
    Stage(0.3, 1.0, 1.0),
    Stage(0.2, 0.9, 0.7, True),
    Stage(0.1, 0.8, 0.5, True),
    Stage(0.05, 0.6, 0.4, True),
    Stage(0.02, 0.5, 0.25, True),
    Stage(0.005, 0.5, 0.15, True),
)


@dataclass(frozen=True)
class Fit:
    values: np.ndarray  # (7,)
    covariance: np.ndarray  # (7, 7)
    zoom: Zoom
    straight: list[np.ndarray]  # per picture (C,): whether each arc is part of a straight line


def refine(pictures: list[Curves], family: Family, prior: Prior, stages: tuple[Stage, ...] = STAGES) -> Fit:
    """Return the most probable lens for each picture's arcs. Time and memory grow linearly with the pictures."""
    values, covariance, step = prior.mean, prior.covariance, np.zeros(COUNT)
    systems: list[Equations] = []
    for stage in stages:
        systems = [Equations(arcs, family, values, stage.merge_tolerance) for arcs in pictures if len(arcs)]
        doubt, believed = stage.doubt * prior.covariance, prior
        if stage.direction_slack is not None:
            for system in systems:
                system.add_directions(np.radians(stage.direction_slack), doubt / 4)
            if stage.right_angles:
                zoom = choose_zoom(family, values, prior, [one.directions for one in systems if one.directions])
                for system in systems:
                    system.add_right_angles(zoom)
            believed = _judge_pixels(systems, prior, values, doubt)
        step, covariance = _solve(systems, believed, values, doubt)
        values = values + step
    zoom = choose_zoom(family, values, prior, [one.directions for one in systems if one.directions])
    chances = (system.straight(step, 0 * doubt)[0][system.group] for system in systems)
    return Fit(values, covariance, zoom, [next(chances) > 0.5 if len(arcs) else np.zeros(0, bool) for arcs in pictures])


def _judge_pixels(systems: list[Equations], prior: Prior, values: np.ndarray, doubt: np.ndarray) -> Prior:
    """Let pixels be other than square only while the edges clearly ask for it."""
    freed = prior.with_free_pixels()
    step, covariance = _solve(systems, freed, values, doubt + STRETCH_DOUBT * (freed.covariance - prior.covariance))
    return freed if (values + step)[STRETCH] ** 2 > STRETCH_EVIDENCE**2 * covariance[STRETCH, STRETCH] else prior


def _solve(
    systems: list[Equations], prior: Prior, values: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reweight and solve the linear equations while the doubt shrinks. Returns the step and its covariance."""
    step = np.zeros(COUNT)
    for share in ANNEALING:
        products = sum((system.products(step, share * doubt) for system in systems), np.zeros((COUNT + 1, COUNT + 1)))
        precision, gradient = prior.equations(values + step)
        covariance = np.linalg.inv(precision + products[:COUNT, :COUNT])
        step = step - covariance @ (gradient + products[:COUNT] @ np.append(step, 1))
        step /= max(1, np.abs(step / LARGEST_STEP).max())
    return step, covariance
