"""Calibrating a 360 camera: each circle's lines give the lens, and their overlap the rest."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from fisheyerec.calibration import seam
from fisheyerec.calibration.ellipse import Ellipse
from fisheyerec.calibration.guess import Guesser
from fisheyerec.calibration.observation import Observation, observe
from fisheyerec.calibration.rim import Rim
from fisheyerec.calibration.sources import Shot, spread_over
from fisheyerec.calibration.verdict import HIGH_BEND, LOW_BEND, RIM_ONLY_BEND
from fisheyerec.calibration.verticals import CONFUSED
from fisheyerec.geometry.annotations import Confidence
from fisheyerec.geometry.lens_models import DualFisheye, Fisheye
from fisheyerec.geometry.lens_models.dual_fisheye import Half
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import rotation_matrix

MOST_PICTURES = 6
RIM_DOUBT_DEG, UNMATCHED_DOUBT_DEG = 8, 20  # of the angle across a circle: the seam is exact, but a real rim is soft
SAME_SCENE, SIMILAR_SCENE = 0.8, 0.5  # correlations of the circles: whatever the seam says, and if that fails
REACHES = (14, 6, 3)  # in a strip's cells, for each round of matching
CENTRE_DEVIATION, FOCAL_DEVIATION = 0.004, 0.004  # from the rim's, in radii; and between the two lenses
ZOOM_DEVIATION, TURN_DEVIATION = 0.05, math.radians(3)  # from what the coarse search found
MATCH_DEVIATION = 1.0  # cells, for a match of unit precision
AGREEING_CELLS, FEWEST_MATCHES, FEWEST_SECTORS = 2.0, 8, 4  # of eight sectors around the seam
STEREO = (
    "the frame's two circles show the same scene, as a stereo pair does, so they cannot be stitched; crop it to one"
)
NO_OVERLAP = (
    "the frame holds two image circles that do not match at their rims, as a 360 camera's would; "
    "give more frames from this camera, or crop it to one circle"
)
Circles = tuple[Rim, Rim]


def calibrate_dual(
    observations: list[Observation], guesser: Guesser | None, calibrate: Callable[[list[Observation]], Lens]
) -> DualFisheye:
    """Return the lens at the size of the observations' `image`. `calibrate` finds one lens for single circles."""
    observations = spread_over(observations, MOST_PICTURES)
    pairs = [one.circle_pair for one in observations if one.circle_pair]
    images = [pair.image for pair in pairs]
    first, second = (Rim.median([pair.rims[index] for pair in pairs]) for index in (0, 1))
    circles, size = (first, second), images[0].shape[1::-1]
    crops = [[_crop(image, circle, first.radius) for circle in circles] for image in images]
    details = [seam.detail(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in images]
    pairing = seam.search_pairing(details, circles)

    halves_seen = [observe(Shot("a circle", crop), guesser) for pair in crops for crop in pair]
    single = calibrate(halves_seen)
    rig = _Rig(size, circles, _shape(single), pairing, _quarter_turns(halves_seen[::2]))
    values = np.zeros(rig.COUNT)
    for reach in REACHES:
        matches = seam.Matches(
            *map(np.concatenate, zip(*(seam.match(one, rig.halves(values), reach) for one in details), strict=True))
        )
        values = rig.fit(values, matches)
    lens = DualFisheye.of(*rig.halves(values))

    reason = None if rig.is_confirmed(values, matches) else NO_OVERLAP
    if np.median([_likeness(*pair) for pair in crops]) > (SIMILAR_SCENE if reason else SAME_SCENE):
        reason = STEREO
    bend = min(single.confidence.bend_px, RIM_ONLY_BEND) if single.confidence else RIM_ONLY_BEND
    level, bend = ("low", LOW_BEND) if reason else ("high" if bend <= HIGH_BEND else "medium", bend)
    doubt = UNMATCHED_DOUBT_DEG if reason else RIM_DOUBT_DEG
    interval = round(lens.fov_deg - doubt, 1), round(lens.fov_deg + doubt, 1)
    return replace(lens, confidence=Confidence(level, interval, bend, reason))


def _crop(image: np.ndarray, circle: Ellipse, radius: float) -> np.ndarray:
    """Return one circle in the middle of a black square, at `radius`."""
    side, scale = 2 * round(1.03 * radius), circle.radii / radius
    placement = np.column_stack([np.diag(scale), circle.centre - scale * (side - 1) / 2])
    crop = cv2.warpAffine(image, placement, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    return cv2.copyTo(crop, Ellipse(np.full(2, (side - 1) / 2), np.full(2, radius)).mask(side, side, -0.005))


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    """Return the best correlation of two circles' coarse detail, allowing for a stereo pair's shift."""
    small = [cv2.resize(crop, (64, 64), interpolation=cv2.INTER_AREA).mean(2, np.float32) for crop in (first, second)]
    inner, outer = (one - cv2.GaussianBlur(one, (0, 0), 4) for one in small)
    return float(cv2.matchTemplate(outer[12:52, 12:52], inner[16:48, 16:48], cv2.TM_CCOEFF_NORMED).max())


def _shape(single: Lens) -> tuple[float, ...]:
    """Return a circle's fisheye coefficients; an equidistant lens's, where its lines settle nothing."""
    settled = isinstance(single, Fisheye) and single.confidence and single.confidence.level != "low"
    return single.k if settled and single.fold_theta() > math.radians(100) else (0.0,) * 4


def _quarter_turns(fronts: list[Observation]) -> int:
    """Many cameras record their circles on their sides. Return how often the first is turned clockwise."""
    guesses = [one.guess for one in fronts if one.guess and one.guess.down_error < CONFUSED]
    downs = [guess.down / guess.down_error for guess in guesses if guess.down is not None]
    x, y, z = np.sum(downs, 0) if downs else (0, 1, 0)
    return round(math.atan2(x, y) / (math.pi / 2)) if math.hypot(x, y) > abs(z) else 0


class _Rig:
    """The nine numbers that the seam adjusts, all zero at first."""

    CENTRES, ZOOM, IMBALANCE, TURN, COUNT = np.s_[:4], 4, 5, np.s_[6:], 9

    def __init__(
        self, size: tuple[int, ...], circles: Circles, k: tuple[float, ...], pairing: seam.Pairing, quarter_turns: int
    ) -> None:
        self.size, self.circles, self.unit = size, circles, Fisheye(1, 1, 1.0, 1.0, 0.0, 0.0, k)
        self.focal = 180 / pairing.circle_deg / float(self.unit.radius_at(np.array(math.pi / 2)))  # in radii
        self.first_rotation = rotation_matrix(0, 0, 90 * quarter_turns)
        self.second_rotation = self.first_rotation @ rotation_matrix(180, 0, math.degrees(pairing.roll))

    def halves(self, values: np.ndarray) -> tuple[Half, Half]:
        rotations = self.first_rotation, self.second_rotation @ cv2.Rodrigues(values[self.TURN])[0]
        halves = []
        for circle, shift, sign, rotation in zip(
            self.circles, values[self.CENTRES].reshape(2, 2), (1, -1), rotations, strict=True
        ):
            focal = self.focal * math.exp(values[self.ZOOM] + sign * values[self.IMBALANCE])
            (fx, fy), (cx, cy) = (focal * circle.radii).tolist(), (circle.centre + shift * circle.radius).tolist()
            rim = math.degrees(self.unit.theta_at(np.array((0.995 - np.linalg.norm(shift)) / focal)))
            lens = Fisheye(self.size[0], self.size[1], fx, fy, cx, cy, self.unit.k, max(rim, 90.5))
            halves.append(Half.of(lens, rotation))
        return halves[0], halves[1]

    def misfits(self, values: np.ndarray, matches: seam.Matches) -> np.ndarray:
        """Return how far apart (N, 2) each match's two rays are, in cells along and across the seam."""
        first, second = self.halves(values)
        own = first.lens.unproject(matches.first)[0]
        other = second.lens.unproject(matches.second)[0] @ np.transpose(second.rotation) @ self.first_rotation
        along = (own[:, 0] * other[:, 1] - own[:, 1] * other[:, 0]) / np.square(own[:, :2]).sum(1)
        return np.column_stack([along, own[:, 2] - other[:, 2]]) / seam.ROW

    def fit(self, values: np.ndarray, matches: seam.Matches) -> np.ndarray:
        """Take Gauss-Newton steps under Cauchy's loss, since near things and repeated patterns match wrongly."""
        centres = np.hypot(np.concatenate([rim.deviation / rim.radius for rim in self.circles]), CENTRE_DEVIATION)
        deviations = np.array([*centres, ZOOM_DEVIATION, FOCAL_DEVIATION, *[TURN_DEVIATION] * 3])
        misfits = self.misfits(values, matches)
        nudged = np.stack([self.misfits(values + 1e-5 * unit, matches) for unit in np.eye(self.COUNT)], -1)
        jacobian, step = (nudged - misfits[..., None]) / 1e-5, np.zeros(self.COUNT)
        for tolerance in np.geomspace(8, 0.7, 12):
            residuals = misfits + jacobian @ step
            squares = np.einsum("ni,nij,nj->n", residuals, matches.precisions, residuals) / MATCH_DEVIATION**2
            weighted = (
                jacobian.mT @ matches.precisions / (MATCH_DEVIATION**2 * (1 + squares / tolerance**2))[:, None, None]
            )
            hessian = (weighted @ jacobian).sum(0) + np.diag(deviations**-2)
            gradient = (weighted @ residuals[..., None]).sum(0)[:, 0] + (values + step) / deviations**2
            step = step - np.linalg.solve(hessian, gradient)
        return values + step

    def is_confirmed(self, values: np.ndarray, matches: seam.Matches) -> bool:
        """Say whether enough matches, from far enough around the seam, agree with these lenses."""
        agreeing = np.linalg.norm(self.misfits(values, matches), axis=1) < AGREEING_CELLS
        x, y = (matches.first[agreeing] - self.circles[0].centre).T
        sectors = np.unique(np.floor(np.arctan2(y, x) / (math.pi / 4)))
        return bool(agreeing.sum() >= FEWEST_MATCHES and len(sectors) >= FEWEST_SECTORS)
