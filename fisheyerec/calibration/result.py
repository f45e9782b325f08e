"""From fitted parameters and a verdict to the lens that users get: its model, its rim and its interval."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fisheyerec.calibration.family import LOG_FOCAL, Family, zoomed
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.verdict import Verdict
from fisheyerec.calibration.zoom import Zoom
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import Box, Confidence
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.warp import in_frame

ORDINARY_FOV_DEG = 100  # a narrower lens is given in the radial model
WIDEST_PINHOLE_DEG = 140  # hardly a lens is wider, and the fisheye model could not express it
GUESSED_FOCAL = 0.12  # a focal length with a larger relative deviation is a guess
RIM_INSET = 0.995
# The interval reaches so many times the zoom's own 90% range, so many deviations of the fit, and this share of the
# angle itself. Edges' errors are not independent, so these are set to hold nine rendered lenses in ten.
ZOOM_MARGIN, FIT_MARGIN, ANGLE_MARGIN = 1.0, 4.0, 0.04
USUAL_CIRCLES_DEG = (170, 210)
WIDEST_FRAME_DEG, MISSED_RIM_DEG = 190, 175  # so wide a picture usually ends at a rim that was missed


@dataclass(frozen=True)
class Estimate:
    parameters: np.ndarray  # (7,)
    covariance: np.ndarray  # (7, 7)
    zoom: Zoom
    square_pixels: bool = True


def final_lens(estimate: Estimate, verdict: Verdict, family: Family, rim: Rim | None, size: tuple[int, int]) -> Lens:
    """Return a pinhole, a radial lens or a fisheye, for the pictures at their own `size`."""
    lens: Lens
    if verdict.distorted:
        lens = family.fisheye(estimate.parameters, estimate.zoom.scale)
        lens = replace(lens, max_theta_deg=rim and _rim_angle(estimate, family, rim))
    else:
        focal = family.side * math.exp(estimate.parameters[LOG_FOCAL]) / estimate.zoom.scale
        focal = max(focal, math.hypot(*family.box.size) / 2 / math.tan(math.radians(WIDEST_PINHOLE_DEG / 2)))
        lens = Pinhole(family.width, family.height, focal, focal, *family.box.middle)
    barred = family.box != Box(0, 0, family.width, family.height)
    lens = replace(lens, picture_box=family.box if barred else None).stretched(*size)
    if estimate.square_pixels:
        lens = replace(lens, fx=math.sqrt(lens.fx * lens.fy), fy=math.sqrt(lens.fx * lens.fy))
    if verdict.distorted and not rim and lens.fov_deg < ORDINARY_FOV_DEG:
        with suppress(FisheyeError):  # too strong for the radial model, so it stays a fisheye
            radial = lens.converted("radial")
            radial.converted(lens.model)  # users of OpenCV's fisheye model must be able to have it back
            lens = radial

    below, above = _fov_margins(estimate, family)
    lowest, highest = max(lens.fov_deg - below, 0), min(lens.fov_deg + above, 360)
    if rim is None and lens.fov_deg > WIDEST_FRAME_DEG:
        lowest = min(lowest, MISSED_RIM_DEG)
    if verdict.rests_on_rim:
        lowest, highest = min(lowest, USUAL_CIRCLES_DEG[0]), max(highest, USUAL_CIRCLES_DEG[1])
    confidence = Confidence(
        verdict.level, (round(lowest, 1), round(highest, 1)), round(verdict.bend, 2), verdict.reason
    )
    return replace(lens, focal_assumed=estimate.zoom.deviation > GUESSED_FOCAL, confidence=confidence)


def _rim_angle(estimate: Estimate, family: Family, rim: Rim) -> float:
    """Return the widest angle, in degrees, that stays inside the rim wherever the frame shows it."""
    points, box = rim.points(RIM_INSET, count=180), family.box
    shown = in_frame(points - (box.left, box.top), *box.size)
    rays = family.lens(estimate.parameters).unproject(points[shown] if shown.any() else points)[0]
    return math.degrees(zoomed(np.arccos(rays[:, 2].max()), estimate.zoom.scale))


def _fov_margins(estimate: Estimate, family: Family) -> tuple[float, float]:
    """Return how far the field of view may lie below and above the estimate's, in degrees."""
    parameters, covariance, zoom = estimate.parameters, estimate.covariance, estimate.zoom

    def fov(at: np.ndarray = parameters, scale: float = zoom.scale) -> float:
        return 2 * math.degrees(zoomed(family.lens(at).theta_at(np.array(0.98 * family.reach)), scale))

    # The zoom stands for the focal length's uncertainty, so take that out of the fit's.
    by_focal = np.outer(covariance[LOG_FOCAL], covariance[LOG_FOCAL]) / (covariance[LOG_FOCAL, LOG_FOCAL] + 1e-12)
    variances, axes = np.linalg.eigh(covariance - by_focal)
    steps = (axes * np.sqrt(np.abs(variances))).T
    fit_deviation = math.hypot(*((fov(parameters + step) - fov(parameters - step)) / 2 for step in steps))
    shared = math.hypot(FIT_MARGIN * fit_deviation, ANGLE_MARGIN * fov())
    # Zooming out widens a view under 180 degrees, and narrows one over.
    below, above = sorted(ZOOM_MARGIN * (fov(scale=scale) - fov()) for scale in (zoom.lowest, zoom.highest))
    return math.hypot(below, shared), math.hypot(above, shared)
