"""Finding the image circle, which non-square pixels make an oval: from a plain surround, or from a network's map."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fisheyerec.calibration.ellipse import Ellipse, EllipseFit, fit_ellipse
from fisheyerec.calibration.guess import Guess
from fisheyerec.geometry.warp import in_frame
from fisheyerec.io.resize import shrink

SIDE, SHORTEST_SIDE = 400, 40  # pixels; the search runs on a copy of this size
CORNER = (np.s_[2:12], np.s_[-12:-2])
FLAT_CORNER, SAME_SURROUND = 6, 14  # grey levels
THRESHOLDS = ((7, 0.08), (14, 0.2), (22, 0.35), (32, 0.55))  # grey levels, and shares of the picture's own contrast
STEP_WIDTH, LEAST_STEP = 10, 7  # pixels inwards, and the grey levels that they must gain
RIVAL_CLARITY = 0.6  # a circle this share as clear as the best one casts doubt on its centre
LEAST_SEEN = 0.3  # the share of the circle, within the frame, that the outline must follow
QUADRANT_POINTS, LEAST_QUADRANTS = 8, 3
MOST_SPILL = 0.15  # the share of the outside that may look like picture
SAME_RADIUS = 0.05
MAP_DEVIATION = 0.5  # pixels at SIDE; the map is smooth even where it is wrong


@dataclass(frozen=True)
class Rim(Ellipse):
    deviation: np.ndarray  # (2,): of the centre, in pixels
    pixel_stretch: float  # what its outline says of the pixels, also where that is too little to call it an oval
    pixel_stretch_deviation: float

    @classmethod
    def of(cls, fit: EllipseFit) -> "Rim":
        centre_deviation, stretch_deviation = fit.deviations()
        radii = fit.ellipse.radii + 0.5  # an outline runs through the last pixels inside
        return cls(fit.ellipse.centre, radii, centre_deviation, fit.oval.stretch, stretch_deviation)

    @classmethod
    def median(cls, rims: list["Rim"]) -> "Rim":
        centre, radii, deviation = np.median([(rim.centre, rim.radii, rim.deviation) for rim in rims], 0)
        stretch = np.median([(rim.pixel_stretch, rim.pixel_stretch_deviation) for rim in rims], 0)
        return cls(centre, radii, deviation, *stretch.tolist())

    def scaled(self, scale: np.ndarray) -> "Rim":
        """Return the rim of the picture resized by `scale` (2,)."""
        centre, stretch = (self.centre + 0.5) * scale - 0.5, self.pixel_stretch + math.log(scale[1] / scale[0]) / 2
        return Rim(centre, self.radii * scale, self.deviation * scale, stretch, self.pixel_stretch_deviation)


def choose_rim(by_surround: Rim | None, by_map: Rim | None) -> Rim | None:
    """The network knows better what is a rim, and the surround shows better where it is."""
    if not (by_surround and by_map and abs(by_surround.radius / by_map.radius - 1) < SAME_RADIUS):
        return by_map or by_surround
    return replace(by_surround, centre=(by_surround.centre + by_map.centre) / 2)  # their errors are unrelated


def rim_from_map(guess: Guess, grey: np.ndarray) -> Rim | None:
    """Fit the edge of the network's map of the image circle, if the uint8 picture (H, W) changes there."""
    size = np.array([guess.letterbox.width, guess.letterbox.height])
    small = np.round(size * SIDE / size.max()).astype(int)
    if guess.inside is None or small.min() < SHORTEST_SIDE:
        return None
    inside = guess.letterbox.crop(guess.inside, *small.tolist()) > 0
    fit = _fit_outline(inside.astype(np.uint8), border=4)  # the map also ends, softly, at the frame
    if fit is None:
        return None
    rim = Rim.of(fit)
    rim = replace(rim, deviation=rim.deviation + MAP_DEVIATION).scaled(size / small)
    shown = _within(rim.points(), grey.shape[1], grey.shape[0], border=1)
    inner, outer = (_sample(grey, rim.points(scale)[shown]).astype(int) for scale in (0.9, 1.05))
    return rim if shown.any() and np.quantile(np.abs(inner - outer), 0.75) >= LEAST_STEP else None


def find_rim(grey: np.ndarray) -> Rim | None:
    """Look for where a uint8 picture (H, W) gives way to a black, grey or white surround."""
    contrast = surround_contrast(grey)
    if contrast is None:
        return None
    height, width = contrast.shape
    typical = float(np.median(contrast[height // 4 : -height // 4, width // 4 : -width // 4]))
    # Glare spoils a low threshold and a dark scene a high one, so the circle with the clearest step wins.
    fits = [fit for floor, share in THRESHOLDS if (fit := _fit_at(contrast, max(floor, share * typical)))]
    if not fits:
        return None
    clarity = np.array([_clarity(contrast, fit.ellipse) for fit in fits])
    best = fits[clarity.argmax()]
    rivals = np.array([fit.ellipse.centre for fit in fits])[clarity >= RIVAL_CLARITY * clarity.max()]
    doubt = np.sqrt(np.square(rivals - best.ellipse.centre).mean(0))
    rim = Rim.of(best)
    deviation = np.hypot(rim.deviation / min(_seen_share(best, width, height), 1), doubt)
    return replace(rim, deviation=deviation).scaled(np.divide(grey.shape[::-1], (width, height)))


def surround_contrast(grey: np.ndarray) -> np.ndarray | None:
    """Return how far a small copy (h, w) is from the grey level that its corners share, if they do share one."""
    width, height = (round(side * SIDE / max(grey.shape)) for side in grey.shape[::-1])
    if min(width, height) < SHORTEST_SIDE:
        return None
    small = cv2.medianBlur(shrink(grey, width, height), 3)
    corners = [small[rows, columns] for rows in CORNER for columns in CORNER]
    levels = np.array([np.median(corner) for corner in corners if corner.std() < FLAT_CORNER])
    agreeing = np.abs(levels[:, None] - levels) < SAME_SURROUND
    if not len(levels) or agreeing.sum(1).max() < 2:
        return None
    return np.abs(small - np.median(levels[agreeing[agreeing.sum(1).argmax()]]).astype(np.float32))


def solid_part(contrast: np.ndarray, threshold: float) -> np.ndarray:
    """Return uint8 (h, w): 1 where there is picture, without thin things such as captions."""
    return cv2.morphologyEx((contrast > threshold).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))


def _fit_at(contrast: np.ndarray, threshold: float) -> EllipseFit | None:
    fit = _fit_outline(solid_part(contrast, threshold), border=1)
    if fit is None:
        return None
    centre = fit.ellipse.centre
    inward = centre + (fit.inliers - centre) * (1 - STEP_WIDTH / fit.ellipse.radius)
    # A vignetted sky fades as a circle too, but slowly.
    return fit if np.median(_sample(contrast, inward)) >= threshold + LEAST_STEP else None


def _fit_outline(picture: np.ndarray, border: int) -> EllipseFit | None:
    """Fit the outline of a mask (h, w), away from the frame. It must follow the fit on most sides."""
    height, width = picture.shape
    contours = cv2.findContours(picture, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = np.concatenate([np.zeros((0, 1, 2)), *contours])[:, 0]
    fit = fit_ellipse(outline[_within(outline, width, height, border)], width, height)
    if fit is None or _seen_share(fit, width, height) < LEAST_SEEN:
        return None
    quadrants = np.bincount((fit.inliers > fit.ellipse.centre) @ [1, 2], minlength=4)
    outside = picture[fit.ellipse.mask(width, height, margin=-0.03) == 0]
    all_around = (quadrants >= QUADRANT_POINTS).sum() >= LEAST_QUADRANTS
    return fit if all_around and outside.size and outside.mean() <= MOST_SPILL else None


def _seen_share(fit: EllipseFit, width: int, height: int) -> float:
    return len(fit.inliers) / max(_within(fit.ellipse.points(), width, height, 1).sum(), 1)


def _clarity(contrast: np.ndarray, ellipse: Ellipse) -> float:
    """Sum, around the ellipse, how many times more contrast lies just inside than just outside."""
    inside, outside = (_sample(contrast, ellipse.points(1 + shift / ellipse.radius)) for shift in (-3, 3))
    return float(np.log((inside + 12) / (outside + 12)).clip(0, 1.5).sum())


def _within(points: np.ndarray, width: int, height: int, border: int) -> np.ndarray:
    return in_frame(points, width, height, margin=-border - 0.5)


def _sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = np.clip(points, 0, np.array(image.shape[::-1]) - 1).round().astype(int).T
    return image[y, x]
