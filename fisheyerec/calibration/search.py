"""A first lens from edges alone: the straightest of a coarse list."""

import math

import numpy as np

from fisheyerec.calibration.arcs import Arcs
from fisheyerec.calibration.beliefs import CIRCLE_DEG, FISHEYE_SHAPE
from fisheyerec.calibration.evidence import Evidence
from fisheyerec.calibration.family import BULGE, COUNT, Family, from_code
from fisheyerec.calibration.refinement import Pictures
from fisheyerec.calibration.rim import Rim
from fisheyerec.geometry.coding import LensCode, bulge_of, shape_curve

ORDINARY_FOCAL = 0.85  # in picture sides
ORDINARY_BULGES = (0.0, 0.1, 0.2, -0.1)
FISHEYE_DEGREES = np.arange(85, 235, 12)
CIRCLE_SPREAD = 25.0  # degrees
ROUND_CROP_COST = 20.0  # log-likelihood; an ordinary photo seldom has a rim
BULGE_DOUBT = 0.05  # the list is this coarse
ARCS = 150


def search(pictures: Pictures, family: Family, rim: Rim | None) -> LensCode:
    """Try ordinary and fisheye lenses of every width."""
    shift = ((rim.centre - family.box.middle) / family.side).tolist() if rim else (0.0, 0.0)
    focals = family.reach / family.side / shape_curve(FISHEYE_SHAPE, np.radians(FISHEYE_DEGREES) / 2)
    codes = [LensCode(math.log(focal), bulge_of(focal, FISHEYE_SHAPE), *shift) for focal in focals.tolist()]
    codes += [LensCode(math.log(ORDINARY_FOCAL), bulge, *shift) for bulge in ORDINARY_BULGES]
    scores = np.zeros(len(codes))
    if rim:
        scores -= np.append(
            ((FISHEYE_DEGREES - CIRCLE_DEG) / CIRCLE_SPREAD) ** 2, [ROUND_CROP_COST] * len(ORDINARY_BULGES)
        )
    if pictures:
        longest = [Arcs.joined([arcs.longest(ARCS) for layers in pictures for arcs in layers])]
        doubt = np.diag((np.arange(COUNT) == BULGE) * BULGE_DOUBT**2)
        for index, code in enumerate(codes):
            evidence = Evidence(longest, family, from_code(code, rim.stretch if rim else 0), None)
            scores[index] += evidence.log_likelihoods(doubt).sum()
    return codes[scores.argmax()]
