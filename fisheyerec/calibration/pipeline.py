"""Calibration from start to finish: the network's guess, the rim, the edges, the fit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import STRIDE, find_arcs
from fisheyerec.calibration.estimator import Estimator, Guess
from fisheyerec.calibration.family import FOCAL, Family
from fisheyerec.calibration.prior import network_prior
from fisheyerec.calibration.refinement import STAGES, Fit, Stage, refine
from fisheyerec.calibration.rim import Rim, find_rim
from fisheyerec.calibration.search import search_prior
from fisheyerec.calibration.verdict import decide
from fisheyerec.calibration.zoom import Zoom
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.resize import shrink

WORKING_DIAGONAL = 1400
BLURS = (1.0, 1.7)  # fine edges are precise; coarse ones stay whole in noise and texture
SMALLEST_SIDE = 96  # a picture under this is never believed
GUESS_SHARE = 0.1  # the network's errors in focal length and bulge mostly cancel, which its spreads do not say
RIM_MARGIN = 0.035
LONG_ARC, LEAST_LONG_ARCS = 0.03, 0.25  # in diagonals: what counts as long, and how much of it a fit needs


@dataclass(frozen=True)
class Calibration:
    lens: Lens
    arcs: Curves  # of the first picture, in its pixels
    used: np.ndarray  # (C,): which of them the lens makes straight


@dataclass(frozen=True)
class Observation:
    """What is kept of one picture, at the working size."""

    size: tuple[int, int]
    guess: Guess | None
    rim: Rim | None
    arcs: list[Curves]  # for each of BLURS


def observe(image: np.ndarray, estimator: Estimator | None) -> Observation:
    height, width = image.shape[:2]
    scale = min(1, WORKING_DIAGONAL / math.hypot(width, height))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    grey = shrink(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *size)
    rim = find_rim(grey)
    mask = rim.mask(*size, RIM_MARGIN) if rim else None
    arcs = [find_arcs(grey, mask, blur) for blur in BLURS]
    return Observation(size, estimator.guess(image) if estimator else None, rim, arcs)


def calibrate_pictures(
    pictures: Iterable[tuple[str, np.ndarray]], estimator: Estimator | None, stages: tuple[Stage, ...] = STAGES
) -> Calibration:
    """Find one lens for named uint8 RGB pictures, which are read one at a time. With no `stages`, only guess."""
    observations, first = [], None
    for name, image in pictures:
        first = first or (name, image.shape[1], image.shape[0])
        if image.shape[1::-1] != first[1:]:
            raise FisheyeError(
                f"{name} is {image.shape[1]}x{image.shape[0]} but {first[0]} is {first[1]}x{first[2]}: "
                "pictures that share a lens must have one size and orientation"
            )
        observations.append(observe(image, estimator))
    if first is None:
        raise FisheyeError("there is no picture to calibrate from")
    lens, used = solve(observations, stages)
    arcs, scale = observations[0].arcs[0], np.divide(first[1:], observations[0].size)
    return Calibration(lens.resized(*first[1:]), Curves((arcs.points + 0.5) * scale - 0.5, arcs.counts), used)


def solve(observations: list[Observation], stages: tuple[Stage, ...]) -> tuple[Lens, np.ndarray]:
    """Return the lens at the working size, and which of the first picture's arcs it makes straight."""
    width, height = observations[0].size
    diagonal, rim = math.hypot(width, height), _common_rim([one.rim for one in observations])
    family = Family(width, height, min(diagonal / 2, rim.radius) if rim else diagonal / 2)
    pictures = [arcs for one in observations for arcs in one.arcs]
    guesses = [one.guess for one in observations if one.guess]
    prior = network_prior(guesses, family) if guesses else search_prior(pictures, family, rim)
    if stages:
        fit = refine(pictures, family, prior.with_rim(rim, family) if guesses else prior, stages)
    else:
        fit = Fit(
            prior.mean,
            GUESS_SHARE * prior.covariance,
            Zoom(1, prior.deviation[FOCAL] / 2),
            [arcs.counts > 0 for arcs in pictures],
        )
    lengths = np.concatenate([arcs.counts[kept] for arcs, kept in zip(pictures, fit.straight, strict=True)])
    lengths = lengths * STRIDE / diagonal
    supported = min(width, height) >= SMALLEST_SIDE and lengths[lengths > LONG_ARC].sum() > LEAST_LONG_ARCS * len(BLURS)
    return decide(family, fit.values, fit.covariance, fit.zoom, rim, bool(supported)), fit.straight[0] & bool(stages)


def _common_rim(rims: list[Rim | None]) -> Rim | None:
    found = [rim for rim in rims if rim]
    if 3 * len(found) < len(rims):
        return None
    centre, radius, deviation = (np.median([getattr(rim, name) for rim in found], 0) for name in vars(found[0]))
    return Rim(centre, float(radius), deviation)
