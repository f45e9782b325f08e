"""From fitted values to the lens that users get: its model, and how far to trust it."""

import math
from dataclasses import replace

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import BULGE, COUNT, FOCAL, RIPPLE5, RIPPLE7, Family
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import convert
from fisheyerec.geometry.lenses import Confidence, Lens, Pinhole

INTERVAL_DEVIATIONS = 3.0  # edges' errors are not independent; this holds nine rendered lenses in ten
BEND_DEVIATIONS = 2.0
HIGH_BEND, LOW_BEND = 1.2, 6.0  # pixels at a 1000 px diagonal
INVISIBLE_BEND, ORDINARY_BEND, SIGNIFICANCE = 0.6, 5.0, 2.0
ORDINARY_FOV_DEG = 100
LOOSE_FOCAL = 0.1


def decide(family: Family, values: np.ndarray, covariance: np.ndarray, rim: Rim | None, supported: bool) -> Lens:
    """Return a pinhole if nothing is measurably bent, a radial lens if it is an ordinary one, else a fisheye.

    `supported` says whether the pictures held enough edges to be believed at all.
    """
    probes, to_thousand = _probe_lines(family, values), 1000 / math.hypot(family.width, family.height)
    slopes = fit_lines(probes, family, values).bends[..., :COUNT]
    error = BEND_DEVIATIONS * to_thousand * float(np.sqrt(((slopes @ covariance) * slopes).sum((1, 2))).mean())
    flat = np.where(np.isin(np.arange(COUNT), [BULGE, RIPPLE5, RIPPLE7]), 0, values)
    distortion = to_thousand * np.linalg.norm(fit_lines(probes, family, flat).bends[..., COUNT], axis=1).mean()

    lens: Lens = family.fisheye(values)
    assumed = bool(covariance[FOCAL, FOCAL] > LOOSE_FOCAL**2)
    if rim:
        lens = replace(lens, max_theta_deg=math.degrees(family.lens(values).theta_at(np.array(0.99 * rim.radius))))
    elif distortion < np.clip(SIGNIFICANCE * error, INVISIBLE_BEND, ORDINARY_BEND):
        lens = replace(
            Pinhole.centred(family.width, family.height, math.sqrt(lens.fx * lens.fy)), focal_assumed=assumed
        )
    elif lens.fov_deg < ORDINARY_FOV_DEG:
        try:
            lens = replace(convert(lens, "radial"), focal_assumed=assumed)
        except FisheyeError:
            pass  # too strong for K1 and K2, so it stays a fisheye

    half = INTERVAL_DEVIATIONS * _fov_deviation(family, values, covariance)
    level = "low" if not supported or error > LOW_BEND else "medium" if error > HIGH_BEND else "high"
    fov = lens.fov_deg
    interval = round(max(fov - half, 0), 1), round(min(fov + half, 360), 1)
    return replace(lens, confidence=Confidence(level, interval, round(error, 2)))


def _fov_deviation(family: Family, values: np.ndarray, covariance: np.ndarray) -> float:
    def fov(at: np.ndarray) -> float:
        return 2 * math.degrees(family.lens(at).theta_at(np.array(0.98 * family.reach)))

    variances, axes = np.linalg.eigh(covariance)
    return math.hypot(
        *((fov(values + step) - fov(values - step)) / 2 for step in (axes * np.sqrt(np.abs(variances))).T)
    )


def _probe_lines(family: Family, values: np.ndarray) -> Curves:
    """Return the images of straight world lines that cross the picture in every direction."""
    lens = family.lens(values)
    widest = min(float(lens.theta_at(np.array(family.reach))), math.radians(85), 0.95 * lens.fold_theta())
    tilt, turn = np.meshgrid(widest * np.array([0.1, 0.3, 0.5, 0.7]), np.arange(8) * math.pi / 4)
    nearest = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], -1).reshape(-1, 1, 3)
    along = np.stack([-np.sin(turn), np.cos(turn), 0 * turn], -1).reshape(-1, 1, 3)
    angle = np.linspace(-widest, widest, 41)[:, None]
    rays = nearest * np.cos(angle) + along * np.sin(angle)
    pixels = lens.project(rays)[0]
    seen = (lens.contains(pixels) | (min(family.width, family.height) < 0.2 * family.side)) & (
        rays[..., 2] > math.cos(widest)
    )
    curves = Curves.from_owners(pixels[seen], np.nonzero(seen)[0])
    return curves.select(curves.counts >= 8)
