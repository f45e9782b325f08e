"""Finding the image circle: where the picture gives way to a plain surround, black, grey or white."""

from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import fit_circles

SIDE = 400
TOLERANCE = 1.6  # pixels at that size
TRIALS = 300
THRESHOLDS = ((7, 0.08), (14, 0.2), (22, 0.35), (32, 0.55))  # grey levels, and shares of the picture's own contrast
STEP_WIDTH, LEAST_STEP = 10, 7  # pixels inwards, and the grey levels that they must gain


@dataclass(frozen=True)
class Rim:
    centre: np.ndarray  # (2,)
    radius: float
    deviation: np.ndarray  # (2,): of the centre, in pixels

    def mask(self, width: int, height: int, margin: float) -> np.ndarray:
        """Return uint8 (height, width): 255 inside the circle shrunk by the fraction `margin`."""
        centre = round(self.centre[0]), round(self.centre[1])
        return cv2.circle(np.zeros((height, width), np.uint8), centre, round(self.radius * (1 - margin)), 255, -1)


def find_rim(grey: np.ndarray) -> Rim | None:
    """Look for an image circle, whole or cropped, in a uint8 picture (H, W)."""
    scale = max(grey.shape) / SIDE
    width, height = (round(side / scale) for side in grey.shape[::-1])
    if min(width, height) < 40:
        return None
    small = cv2.medianBlur(cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA), 3)
    corners = [
        small[rows, columns] for rows in (np.s_[2:12], np.s_[-12:-2]) for columns in (np.s_[2:12], np.s_[-12:-2])
    ]
    levels = np.array([np.median(corner) for corner in corners if corner.std() < 6])
    agreeing = np.abs(levels[:, None] - levels) < 14
    if not len(levels) or agreeing.sum(1).max() < 2:
        return None
    difference = np.abs(small - np.median(levels[agreeing[agreeing.sum(1).argmax()]]).astype(np.float32))
    typical = float(np.median(difference[height // 4 : -height // 4, width // 4 : -width // 4]))
    # Glare spoils a low threshold and a dark scene a high one, so the circle with the clearest step wins.
    fits = (_fit(difference, max(floor, share * typical)) for floor, share in THRESHOLDS)
    found = sorted((fit for fit in fits if fit), key=lambda fit: -fit[0])
    if not found:
        return None
    rim, stretch = found[0][1], np.array(grey.shape[::-1]) / (width, height)
    rivals = np.array([other.centre for step, other in found if step >= 0.6 * found[0][0]])
    deviation = np.hypot(rim.deviation, np.sqrt(np.square(rivals - rim.centre).mean(0)))
    return Rim((rim.centre + 0.5) * stretch - 0.5, rim.radius * scale, deviation * scale)


def _fit(difference: np.ndarray, threshold: float) -> tuple[float, Rim] | None:
    """Fit a circle to where `difference` passes `threshold`. Returns how clear its step is, and the rim."""
    picture, (height, width) = difference > threshold, difference.shape
    solid = cv2.morphologyEx(picture.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))  # drops captions
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    points = np.concatenate([np.zeros((0, 1, 2)), *contours])[:, 0]
    points = points[((points > 1) & (points < [width - 2, height - 2])).all(1)]
    if len(points) < 40:
        return None
    sample = points[:: 1 + len(points) // 400]
    triples = sample[np.random.default_rng(0).integers(len(sample), size=(TRIALS, 3))]
    triples = triples[np.abs(np.linalg.det(triples[:, 1:] - triples[:, :1])) > 0.5]
    sides, squares = 2 * (triples[:, 1:] - triples[:, :1]), np.square(triples).sum(2)
    centres = np.linalg.solve(sides, (squares[:, 1:] - squares[:, :1])[..., None])[..., 0]
    radii = np.hypot(*(triples[:, 0] - centres).T)
    beyond = np.hypot(sample[:, 0] - centres[:, :1], sample[:, 1] - centres[:, 1:]) - radii[:, None]
    plausible = (np.hypot(*(centres - [width / 2, height / 2]).T) < 0.15 * SIDE) & (radii > 0.3 * min(width, height))
    # Dark scenery bites into the circle, but little lies outside it.
    votes = (np.abs(beyond) < TOLERANCE).sum(1) - (beyond > 3 * TOLERANCE).sum(1)
    if not plausible.any():
        return None
    best = np.flatnonzero(plausible)[votes[plausible].argmax()]
    centre, radius = centres[best], radii[best]
    for _ in range(3):
        on_rim = points[np.abs(np.hypot(*(points - centre).T) - radius) < 1.5 * TOLERANCE]
        if len(on_rim) < 30:
            return None
        (a, b, c, d), distance = (part.squeeze() for part in fit_circles(Curves(on_rim, np.array([len(on_rim)]))))
        if abs(a) < 0.5 / SIDE:
            return None
        centre = np.array([b, c]) / (-2 * a)
        radius = float(np.sqrt(centre @ centre - d / a))
    turn = np.linspace(0, 2 * np.pi, round(2 * np.pi * radius))
    circle = centre + radius * np.stack([np.cos(turn), np.sin(turn)], 1)
    seen = len(on_rim) / max(((circle > 1) & (circle < [width - 2, height - 2])).all(1).sum(), 1)
    outside = Rim(centre, radius, centre).mask(width, height, -0.03) == 0
    quadrants = np.bincount((on_rim > centre) @ [1, 2], minlength=4)
    if seen < 0.3 or (quadrants >= 8).sum() < 3 or not outside.any() or solid[outside].mean() > 0.15:
        return None
    inward = np.clip(on_rim - (on_rim - centre) * (STEP_WIDTH / radius), 0, [width - 1, height - 1]).astype(int)
    if np.median(difference[inward[:, 1], inward[:, 0]]) < threshold + LEAST_STEP:
        return None  # a vignetted sky fades as a circle too, but slowly
    design = np.column_stack([(on_rim - centre) / radius, np.ones(len(on_rim))])
    variance = (
        np.linalg.inv(design.T @ design + 1e-6 * np.eye(3)).diagonal()[:2] * 100 * distance.var()
    )  # neighbours agree
    near, far = (
        np.clip(centre + (circle - centre) * (1 + shift / radius), 0, [width - 1, height - 1]).astype(int)
        for shift in (-3, 3)
    )
    step = np.log((difference[near[:, 1], near[:, 0]] + 12) / (difference[far[:, 1], far[:, 0]] + 12))
    return float(step.clip(0, 1.5).sum()), Rim(centre, radius + 0.5, np.sqrt(variance) / min(seen, 1))
