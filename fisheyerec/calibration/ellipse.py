"""Upright ellipses, and fitting one to an outline of which only a part follows it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

TRIALS, TRIAL_POINTS, FEWEST_POINTS = 300, 400, 30
TOLERANCE = 0.004  # in picture sides
FARTHEST_CENTRE = 0.15  # from the picture's middle, in picture sides
LEAST_RADIUS = 0.3  # of the picture's shorter side
MOST_OVAL = 1.45  # the ratio of the radii
OVAL_ADVANTAGE, OVAL_MAJORITY = 1.3, 0.6  # an oval needs this many times the circle's votes, and this share of all
ALIKE_POINTS = 100  # so many neighbours share their error


@dataclass(frozen=True)
class Ellipse:
    centre: np.ndarray  # (2,), or a batch (..., 1, 2)
    radii: np.ndarray  # in x and y

    @property
    def radius(self) -> float:
        """Of the circle with the same area."""
        return math.sqrt(self.radii.prod())

    @property
    def stretch(self) -> float:
        return math.log(self.radii[1] / self.radii[0]) / 2

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """Return about how many pixels points (..., 2) lie outside."""
        offset = (points - self.centre) / self.radii
        return (np.hypot(offset[..., 0], offset[..., 1]) - 1) * self.radii.mean(-1)

    def points(self, scale: float = 1, count: int | None = None) -> np.ndarray:
        """Return points (N, 2) around the ellipse scaled about its centre; by default a pixel apart."""
        turn = np.linspace(0, 2 * np.pi, count or round(2 * np.pi * self.radius), endpoint=False)
        return self.centre + scale * self.radii * np.stack([np.cos(turn), np.sin(turn)], 1)

    def mask(self, width: int, height: int, margin: float) -> np.ndarray:
        """Return uint8 (height, width): 255 inside the ellipse shrunk by the fraction `margin`."""
        corners = self.points(1 - margin, 360).round().astype(np.int32)
        return cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 255)


@dataclass(frozen=True)
class EllipseFit:
    ellipse: Ellipse
    inliers: np.ndarray  # (N, 2)
    oval: Ellipse  # the same outline fitted with free radii, even if `ellipse` is a circle

    def deviations(self) -> tuple[np.ndarray, float]:
        """Return those of the centre, in pixels (2,), and of the oval's stretch."""
        x, y = ((self.inliers - self.ellipse.centre) / self.ellipse.radii).T
        jacobian = np.stack([x, y, np.ones_like(x), self.ellipse.radius * (y * y - x * x)])
        variance = ALIKE_POINTS * self.ellipse.beyond(self.inliers).var()
        as_circle, as_oval = (
            np.linalg.inv(rows @ rows.T + 1e-6 * np.eye(len(rows))) for rows in (jacobian[:3], jacobian)
        )
        return np.sqrt(variance * as_circle.diagonal()[:2]), math.sqrt(variance * as_oval[3, 3])


def fit_ellipse(points: np.ndarray, width: int, height: int) -> EllipseFit | None:
    """Fit a roughly central circle, or an oval if that is clearly better, to a picture's outline (N, 2)."""
    if len(points) < FEWEST_POINTS:
        return None
    conics = _Conics(width, height)
    sample = points[:: 1 + len(points) // TRIAL_POINTS]
    (circle_votes, circle), (oval_votes, oval) = (conics.most_voted(sample, is_oval) for is_oval in (False, True))
    is_oval = oval_votes > max(OVAL_ADVANTAGE * circle_votes, OVAL_MAJORITY * len(sample))
    ellipse = conics.polish(oval if is_oval else circle, points, is_oval)
    if ellipse is None:
        return None
    return EllipseFit(ellipse, conics.inliers(ellipse, points), conics.polish(ellipse, points, True) or ellipse)


class _Conics:
    """Ellipses as a x^2 + b y^2 + c x + d y = 1, in picture sides from the middle, which is linear in a to d."""

    def __init__(self, width: int, height: int) -> None:
        self.middle, self.side, self.short = (
            np.array([width - 1, height - 1]) / 2,
            max(width, height),
            min(width, height),
        )
        self.tolerance = TOLERANCE * self.side

    def through(self, points: np.ndarray, is_oval: bool) -> Ellipse:
        """Return the least-squares ellipse or circle of each set of points (..., N, 2)."""
        position = (points - self.middle) / self.side
        squares = position**2 if is_oval else np.square(position).sum(-1, keepdims=True)
        design = np.concatenate([squares, position], -1)
        normal = design.mT @ design + 1e-14 * np.eye(design.shape[-1])
        solution = np.linalg.solve(normal, design.sum(-2)[..., None])[..., 0]
        quadratic, linear = np.maximum(solution[..., :-2], 1e-6), solution[..., -2:]
        centre = -linear / (2 * quadratic)
        radii = np.sqrt((1 + (quadratic * centre**2).sum(-1, keepdims=True)) / quadratic) * np.ones(2)
        return Ellipse(self.middle + self.side * centre, self.side * radii)

    def plausible(self, ellipse: Ellipse) -> np.ndarray:
        least, most = ellipse.radii.min(-1), ellipse.radii.max(-1)
        central = np.linalg.norm(ellipse.centre - self.middle, axis=-1) < FARTHEST_CENTRE * self.side
        return central & (least > LEAST_RADIUS * self.short) & (most < MOST_OVAL * least) & (most < self.side)

    def inliers(self, ellipse: Ellipse, points: np.ndarray) -> np.ndarray:
        return points[np.abs(ellipse.beyond(points)) < 1.5 * self.tolerance]

    def polish(self, ellipse: Ellipse, points: np.ndarray, is_oval: bool) -> Ellipse | None:
        """Refit to the inliers a few times."""
        for _ in range(3):
            if not self.plausible(ellipse) or len(inliers := self.inliers(ellipse, points)) < FEWEST_POINTS:
                return None
            ellipse = self.through(inliers, is_oval)
        return ellipse if self.plausible(ellipse) else None

    def most_voted(self, points: np.ndarray, is_oval: bool) -> tuple[float, Ellipse]:
        """RANSAC."""
        chosen = np.random.default_rng(0).integers(len(points), size=(TRIALS, 4 if is_oval else 3))
        trials = self.through(points[chosen], is_oval)
        beyond = Ellipse(trials.centre[:, None], trials.radii[:, None]).beyond(points)
        # Dark scenery bites into the circle, but little lies outside it.
        votes = (np.abs(beyond) < self.tolerance).sum(1) - (beyond > 3 * self.tolerance).sum(1)
        votes = np.where(self.plausible(trials), votes, -np.inf)
        best = votes.argmax()
        return float(votes[best]), Ellipse(trials.centre[best], trials.radii[best])
