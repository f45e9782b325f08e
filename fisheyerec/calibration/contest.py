"""Fitting from several starts, and keeping the most likely lens."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fisheyerec.calibration import beliefs
from fisheyerec.calibration.arcs import Arcs
from fisheyerec.calibration.evidence import STRAIGHT_WEIGHT, Evidence
from fisheyerec.calibration.family import STRETCH, Family, from_code
from fisheyerec.calibration.prior import Prior
from fisheyerec.calibration.refinement import COARSE, FINE, Fit, Pictures, Start, refine
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.search import search
from fisheyerec.geometry.coding import LensCode

TRIAL_PICTURES, TRIAL_ARCS = 6, 500  # the starts compete on so much of the input, in arcs per blur
OVERRULING_MARGIN = 3.0  # by so much log-likelihood the edges alone must beat the network's start
FREE_STRETCH, RIM_STRETCH, STRETCH_DOUBT = 0.05, 0.01, 0.03  # deviations: with no rim, about a rim's, at the start
STRETCH_RANGE = (0.012, 0.17)  # less bends little, and no camera has more than 4:3 recorded as 16:9
STRETCH_HINT, STRETCH_PROOF = 3.0, 5.5  # deviations from zero that earn a full fit, and that are believed


@dataclass(frozen=True)
class Contest:
    winner: Fit
    prior: Prior  # that it was fitted under
    rival: Fit  # from the other start
    square_pixels: bool


def start_from(code: LensCode, covariance: np.ndarray, family: Family, rim: Rim | None) -> Start:
    prior, parameters = beliefs.lens_prior(code, covariance, family, rim), from_code(code)
    return Start(parameters, prior.linearised(parameters).covariance, prior)


def searched_start(pictures: Pictures, family: Family, rim: Rim | None) -> Start:
    return start_from(search(pictures, family, rim), beliefs.SEARCH_COVARIANCE, family, rim)


def hold_contest(pictures: Pictures, family: Family, guessed: Start | None, rim: Rim | None) -> Contest:
    """Fit from a network's start, if there is one, and from the edges' own; then try pixels that are not square."""
    few = _trial_pictures(pictures)
    starts = [start for start in (guessed, searched_start(few, family, rim)) if start]
    trials = [refine(few, family, start, COARSE) for start in starts]
    best = 0
    if guessed:
        fitted = np.array([trial.parameters for trial in trials])
        likelihoods = log_likelihoods([trial.evidence for trial in trials], family, fitted)
        scores = STRAIGHT_WEIGHT * likelihoods - guessed.prior.cost(fitted)
        best = int(scores[1] > scores[0] + OVERRULING_MARGIN)
    start, rival = replace(starts[best], parameters=trials[best].parameters), trials[-1 - best]

    freed = _with_free_pixels(start, rim)
    trial = refine(few, family, freed, COARSE[1:])
    if _is_stretched(trial, STRETCH_HINT):
        fit = refine(pictures, family, replace(freed, parameters=trial.parameters), FINE)
        if _is_stretched(fit, STRETCH_PROOF):
            return Contest(fit, freed.prior, trial, square_pixels=False)
    return Contest(refine(pictures, family, start, FINE), start.prior, rival, square_pixels=True)


def log_likelihoods(mergings: list[list[Evidence]], family: Family, lenses: np.ndarray) -> np.ndarray:
    """Return the summed log-likelihood (L,) of the lines' bows under each of `lenses` (L, 7).

    Merging favours the lens that it was done with, so each lens is scored on the lines of all `mergings`.
    """
    total = np.zeros(len(lenses))
    for picture in zip(*mergings, strict=True):
        lines = [Arcs.joined([evidence.arcs for evidence in picture])]
        total += [Evidence(lines, family, parameters, None).log_likelihoods().sum() for parameters in lenses]
    return total / len(mergings)


def _trial_pictures(pictures: Pictures) -> Pictures:
    chosen = np.unique(np.linspace(0, len(pictures) - 1, TRIAL_PICTURES).round().astype(int))
    return [[arcs.longest(TRIAL_ARCS) for arcs in pictures[index]] for index in chosen]


def _with_free_pixels(start: Start, rim: Rim | None) -> Start:
    stretch = rim.pixel_stretch if rim else 0.0
    deviation = min(math.hypot(rim.pixel_stretch_deviation, RIM_STRETCH), FREE_STRETCH) if rim else FREE_STRETCH
    parameters, doubt = start.parameters.copy(), start.doubt.copy()
    parameters[STRETCH], doubt[STRETCH, STRETCH] = stretch, min(deviation, STRETCH_DOUBT) ** 2
    return Start(parameters, doubt, start.prior.replacing(beliefs.pixels(stretch, deviation)))


def _is_stretched(fit: Fit, deviations: float) -> bool:
    stretch, (least, most) = abs(fit.parameters[STRETCH]), STRETCH_RANGE
    return bool(max(least, deviations * math.sqrt(fit.covariance[STRETCH, STRETCH])) < stretch < most)
