"""From fitted values to the lens that users get: its model, and how far to trust it."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import BULGE, COUNT, FOCAL, RIPPLE5, RIPPLE7, Family, zoomed
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.straightness import fit_lines
from fisheyerec.calibration.zoom import Zoom
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import convert
from fisheyerec.geometry.lenses import Confidence, Lens, Pinhole
from fisheyerec.geometry.warp import in_frame

# The interval's half-width: so many deviations of the fit and of the zoom, and this share of the angle itself.
# Edges' errors are not independent, so these are set to hold nine rendered lenses in ten.
MARGINS = np.array([7.0, 3.0, 0.05])
BEND_DEVIATIONS = 2.0
HIGH_BEND, LOW_BEND = 1.2, 6.0  # pixels at a 1000 px diagonal
INVISIBLE_BEND, ORDINARY_BEND, SIGNIFICANCE = 0.6, 5.0, 2.0
ORDINARY_FOV_DEG, WIDEST_FRAME_DEG = 100, 190
LOOSE_FOCAL = 0.1


def decide(
    family: Family, values: np.ndarray, covariance: np.ndarray, zoom: Zoom, rim: Rim | None, supported: bool
) -> Lens:
    """Return a pinhole if nothing is measurably bent, a radial lens if it is an ordinary one, else a fisheye.

    `supported` says whether the pictures held enough edges to be believed at all.
    """
    probes, to_thousand = _probe_lines(family, values), 1000 / math.hypot(family.width, family.height)
    slopes = fit_lines(probes, family, values).bends[..., :COUNT]
    error = BEND_DEVIATIONS * to_thousand * float(np.sqrt(((slopes @ covariance) * slopes).sum((1, 2))).mean())
    flat = np.where(np.isin(np.arange(COUNT), [BULGE, RIPPLE5, RIPPLE7]), 0, values)
    distortion = to_thousand * np.linalg.norm(fit_lines(probes, family, flat).bends[..., COUNT], axis=1).mean()

    lens: Lens = family.fisheye(values, zoom.scale)
    assumed = zoom.deviation > LOOSE_FOCAL
    if rim:
        lens = replace(
            lens,
            max_theta_deg=math.degrees(zoomed(family.lens(values).theta_at(np.array(0.99 * rim.radius)), zoom.scale)),
        )
    elif distortion < np.clip(SIGNIFICANCE * error, INVISIBLE_BEND, ORDINARY_BEND):
        lens = replace(
            Pinhole.centred(family.width, family.height, math.sqrt(lens.fx * lens.fy)), focal_assumed=assumed
        )
    elif lens.fov_deg < ORDINARY_FOV_DEG:
        with suppress(FisheyeError):  # too strong for the radial model, so it stays a fisheye
            lens = replace(convert(lens, "radial"), focal_assumed=assumed)

    half = _fov_margin(family, values, covariance, zoom)
    level = "low" if not supported or error > LOW_BEND else "medium" if error > HIGH_BEND else "high"
    fov = lens.fov_deg
    if rim is None and fov > WIDEST_FRAME_DEG:
        half = max(half, fov - WIDEST_FRAME_DEG + 15)  # so wide a picture usually ends at a rim that was missed
    interval = round(max(fov - half, 0), 1), round(min(fov + half, 360), 1)
    return replace(lens, confidence=Confidence(level, interval, round(error, 2)))


def _fov_margin(family: Family, values: np.ndarray, covariance: np.ndarray, zoom: Zoom) -> float:
    def fov(at: np.ndarray, scale: float = zoom.scale) -> float:
        return 2 * math.degrees(zoomed(family.lens(at).theta_at(np.array(0.98 * family.reach)), scale))

    # The zoom stands for the focal length's uncertainty, so take that out of the fit's.
    variances, axes = np.linalg.eigh(
        covariance - np.outer(covariance[FOCAL], covariance[FOCAL]) / covariance[FOCAL, FOCAL]
    )
    fit = math.hypot(*((fov(values + step) - fov(values - step)) / 2 for step in (axes * np.sqrt(np.abs(variances))).T))
    by_zoom = (
        fov(values, zoom.scale * math.exp(zoom.deviation)) - fov(values, zoom.scale / math.exp(zoom.deviation))
    ) / 2
    return float(np.linalg.norm(MARGINS * np.array([fit, by_zoom, fov(values)])))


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
    seen = (in_frame(pixels, lens.width, lens.height) | (min(family.width, family.height) < 0.2 * family.side)) & (
        rays[..., 2] > math.cos(widest)
    )
    curves = Curves.from_owners(pixels[seen], np.nonzero(seen)[0])
    return curves.select(curves.counts >= 8)
