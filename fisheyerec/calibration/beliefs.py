"""What is believed about a lens before its edges are straightened."""

import math

import numpy as np

from fisheyerec.calibration.family import (
    CENTRE,
    CODE,
    LOG_FOCAL,
    RIPPLE5,
    RIPPLE7,
    STRETCH,
    Family,
    shapes,
)
from fisheyerec.calibration.prior import Belief, Prior
from fisheyerec.calibration.rim import Rim
from fisheyerec.geometry.coding import PINHOLE_SHAPE, LensCode, shape_angle

# From the wide profiles of Gyroflow's lens database: their shapes, and their ripples at USUAL_ANGLE off the axis.
FISHEYE_SHAPE, CIRCULAR_SHAPE, SHAPE_DEVIATION = 0.01, -0.01, 0.06
RIPPLE_MEAN, RIPPLE_DEVIATIONS, USUAL_ANGLE = np.array([-0.0007, 0]), np.array([0.0025, 0.0009]), math.radians(70)
SQUARE_PIXELS = 0.0007
# A network's covariance is widened, since it has looked at the same edges that the fit will count.
FOCAL_AND_BULGE_WIDENING, CENTRE_WIDENING = 2.4, 1.6
RIM_OFFSET = 0.005  # between the image circle's centre and the optical axis, in picture sides
CIRCLE_DEG, WHOLE_CIRCLE_DEVIATION, CROPPED_CIRCLE_DEVIATION = 190.0, 12.0, 20.0
EXIF_DEVIATION, GUESS_DEVIATION = 0.03, 0.2  # of an ordinary lens's log focal length
SEARCH_COVARIANCE = np.diag(np.square(LensCode(log_focal=0.2, bulge=0.15, shift_x=0.009, shift_y=0.009)))
HEAVY_TAIL, LIGHT_TAIL = 2.0, 30.0  # degrees of freedom


def lens_prior(code: LensCode, covariance: np.ndarray, family: Family, rim: Rim | None) -> Prior:
    """Return the prior about a guess at the lens, whose `covariance` (4, 4) is that of its code."""
    optics, centre = np.s_[:2], np.s_[2:]
    mean, reach_in_focals = np.array(code), family.reach / family.side / math.exp(code.log_focal)
    beliefs = [
        _student("optics", CODE[optics], mean[optics], FOCAL_AND_BULGE_WIDENING**2 * covariance[optics, optics]),
        # A picture is either as the sensor saw it or a crop, so the centre's tail is heavier.
        _student("centre", CENTRE, mean[centre], CENTRE_WIDENING**2 * covariance[centre, centre], freedom=3),
        _ripples(float(shape_angle(code.shape, np.array(reach_in_focals)))),
        pixels(0, SQUARE_PIXELS, HEAVY_TAIL),
    ]
    if rim:
        beliefs += [_shape(CIRCULAR_SHAPE), _rim_centre(rim, family), _rim_angle(rim, family)]
    elif code.shape < (FISHEYE_SHAPE + PINHOLE_SHAPE) / 2:
        beliefs.append(_shape(FISHEYE_SHAPE))
    return Prior(tuple(beliefs))


def pixels(stretch: float, deviation: float, freedom: float = LIGHT_TAIL) -> Belief:
    return _about_one("stretch", STRETCH, stretch, deviation, freedom)


def exif_focal(focal: float) -> Belief:
    """`focal` is in picture sides. A crop leaves EXIF as it was, so right angles may overrule it."""
    return _about_one("exif", LOG_FOCAL, math.log(focal), EXIF_DEVIATION)


def guessed_focal(parameters: np.ndarray) -> Belief:
    """Nothing tells a network the focal length of an ordinary photo, whatever its covariance says."""
    return _about_one("optics", LOG_FOCAL, parameters[LOG_FOCAL], GUESS_DEVIATION)


def _shape(usual: float) -> Belief:
    return Belief("shape", lambda parameters: (shapes(parameters)[:, None] - usual) / SHAPE_DEVIATION, HEAVY_TAIL)


def _ripples(angle: float) -> Belief:
    """The further off the axis a lens reaches, the further it strays from a smooth curve."""
    relative = angle / USUAL_ANGLE
    deviations = RIPPLE_DEVIATIONS * max(relative, 1) ** 2
    return _student("ripples", [RIPPLE5, RIPPLE7], RIPPLE_MEAN * relative**4, np.diag(deviations**2))


def _rim_centre(rim: Rim, family: Family) -> Belief:
    variances = (rim.deviation / family.side) ** 2 + RIM_OFFSET**2
    return _student("rim centre", CENTRE, (rim.centre - family.box.middle) / family.side, np.diag(variances))


def _rim_angle(rim: Rim, family: Family) -> Belief:
    """An image circle nearly always spans a little over 180 degrees, the more surely if the frame shows all of it."""
    whole = (2 * rim.radii < 1.05 * np.array(family.box.size)).all()
    deviation = WHOLE_CIRCLE_DEVIATION if whole else CROPPED_CIRCLE_DEVIATION

    def residuals(parameters: np.ndarray) -> np.ndarray:
        angle = shape_angle(shapes(parameters), rim.radius / family.side / np.exp(parameters[:, LOG_FOCAL]))
        return (2 * np.degrees(angle)[:, None] - CIRCLE_DEG) / deviation

    return Belief("rim angle", residuals)


def _about_one(name: str, which: int, mean: float, deviation: float, freedom: float = 4) -> Belief:
    return _student(name, [which], np.array([mean]), np.array([[deviation**2]]), freedom)


def _student(name: str, which: list[int], mean: np.ndarray, covariance: np.ndarray, freedom: float = 4) -> Belief:
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    return Belief(name, lambda parameters: (parameters[:, which] - mean) @ whitener.T, freedom)
