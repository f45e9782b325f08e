"""Joining what several pictures from one camera show."""

import math
from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.family import Family
from fisheyerec.calibration.observation import Observation
from fisheyerec.calibration.refinement import Pictures
from fisheyerec.calibration.rim import Rim
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.coding import LensCode

QUORUM = 1 / 3  # the share of the pictures that must show a rim, or two circles
POOLING_POWER = 0.3  # frames from one camera fool a network alike, so its variance falls only this slowly


@dataclass(frozen=True)
class PooledGuess:
    code: LensCode  # about the family's box
    covariance: np.ndarray  # (4, 4)


@dataclass(frozen=True)
class Pooled:
    family: Family
    pictures: Pictures  # those that have arcs
    rim: Rim | None
    guess: PooledGuess | None
    exif_focal: float | None  # in the family's sides


def pool(observations: list[Observation]) -> Pooled:
    """Pictures that show nothing, such as a clip's black first frames, have no say while others do."""
    telling = [one for one in observations if one.arcs or one.rim] or observations
    box = Box(*np.median([one.box for one in telling], 0).round().tolist())
    rims = [one.rim for one in telling if one.rim]
    rim = Rim.median(rims) if len(rims) >= QUORUM * len(telling) else None
    family = Family(*telling[0].size, box, reach=min(math.hypot(*box.size) / 2, rim.radius if rim else math.inf))
    focals = [one.exif_focal * math.hypot(*one.size) / family.side for one in telling if one.exif_focal]
    return Pooled(
        family=family,
        pictures=[one.arcs for one in telling if one.arcs],
        rim=rim,
        guess=_pooled_guess(telling, box),
        exif_focal=float(np.median(focals)) if focals else None,
    )


def _pooled_guess(observations: list[Observation], box: Box) -> PooledGuess | None:
    codes, precisions = [], []
    for one in observations:
        if one.guess:
            codes.append(one.guess.code.reframed(one.box, box))
            precisions.append(np.linalg.inv(one.guess.covariance))
    if not codes:
        return None
    total = np.sum(precisions, 0)
    mean = np.linalg.solve(total, np.einsum("nij,nj->i", precisions, codes))
    return PooledGuess(LensCode(*mean.tolist()), np.linalg.inv(total) * len(codes) ** (1 - POOLING_POWER))
