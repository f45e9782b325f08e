"""Matching a 360 camera's two circles where they overlap.

Each circle's outer ring is unrolled into a strip. One strip is then the other turned about both ways.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.calibration.ellipse import Ellipse
from fisheyerec.geometry.lens_models.dual_fisheye import Half
from fisheyerec.geometry.warp import in_frame

COLUMNS = 1440  # of a strip, around the seam
ROW = math.tau / COLUMNS  # radians; as a column is
RIM_INSET = 0.988  # of a circle's radius; the rest is dark or fringed
CIRCLES_DEG = np.arange(183, 241, 1.5)
SECTORS, SECTOR_SLACK = 12, 10  # the coarse search lets each sector slide by so many cells on its own
WINDOW, LEAST_ROWS = 40, 5  # columns of a matched window; and the rows that both strips must show of it
LEAST_CORRELATION, LEAST_CONTRAST = 0.6, 0.01


class Matches(NamedTuple):
    """N points of the scene, each seen in both circles."""

    first: np.ndarray  # (N, 2) pixels
    second: np.ndarray  # (N, 2)
    precisions: np.ndarray  # (N, 2, 2): of a match along and across the seam, in 1 / cell^2 up to a scale


class Pairing(NamedTuple):
    circle_deg: float
    roll: float  # radians by which the second lens is turned about its axis
    score: float


def detail(grey: np.ndarray) -> np.ndarray:
    """Return the logarithm of a uint8 picture, in which the circles' exposures differ only by a constant."""
    return np.log(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), max(grey.shape) / 2400) + 8)


def search_pairing(images: list[np.ndarray], circles: tuple[Ellipse, Ellipse]) -> Pairing:
    """Try every roll and every angle across the circles, as if the lenses were ideal."""
    pairings = []
    for degrees in CIRCLES_DEG:
        reach = min(RIM_INSET * math.radians(degrees / 2) - math.pi / 2, math.radians(8))
        beyond = np.linspace(-reach, reach, max(round(reach / ROW), 2))  # cells are twice as large here
        shares = (math.pi / 2 + beyond) / math.radians(degrees / 2)
        scores = sum(_roll_scores(*_rings(image, circles, shares)) for image in images) / math.sqrt(len(images))
        pairings.append(Pairing(degrees, math.tau * int(np.argmax(scores)) / (COLUMNS // 2), float(np.max(scores))))
    return max(pairings, key=lambda pairing: pairing.score)


def _rings(image: np.ndarray, circles: tuple[Ellipse, Ellipse], shares: np.ndarray) -> list[np.ndarray]:
    """Return both rings (R, COLUMNS / 2), with columns that run the same way round the seam."""
    turn, rings = np.arange(COLUMNS // 2) * 2 * ROW, []
    for circle, rows, turns in ((circles[0], shares, turn), (circles[1], shares[::-1], math.pi - turn)):
        positions = circle.centre + rows[:, None, None] * circle.radii * np.column_stack([np.cos(turns), np.sin(turns)])
        ring = _textured(*_sample(image, positions), wrap=8)
        rings.append(ring / np.sqrt(cv2.blur(ring * ring, (31, 2 * len(ring) + 1)) + LEAST_CONTRAST**2))
    return rings


def _roll_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return how far each shift's correlation (C,) stands out. Off-centre lenses shift each sector a little more."""
    columns = first.shape[1]
    sectors = np.arange(columns) * SECTORS // columns == np.arange(SECTORS)[:, None]
    spectra = np.fft.rfft(first * sectors[:, None]).conj() * np.fft.rfft(second)
    correlations = np.fft.irfft(spectra.sum(1), columns)
    padded = np.pad(correlations, ((0, 0), (SECTOR_SLACK, SECTOR_SLACK)), "wrap")
    scores = cv2.dilate(padded, np.ones((1, SECTOR_SLACK // 2), np.uint8))[:, SECTOR_SLACK:-SECTOR_SLACK].sum(0)
    return (scores - np.median(scores)) / (correlations.std() * math.sqrt(SECTORS) + 1e-9)


def match(image: np.ndarray, halves: tuple[Half, Half], reach: int) -> Matches:
    """Match windows along the seam of `halves`, each within `reach` cells of where they put it."""
    rows = round(min(min(half.lens.max_theta() for half in halves) - math.pi / 2, math.radians(9)) / ROW) + reach
    (first, first_seen), (second, second_seen) = (
        _strip(image, halves[0], half, rows, WINDOW + reach) for half in halves
    )
    first, second = _textured(first, first_seen), _textured(second, second_seen)
    cells, shifts, precisions = [], [], []
    for left in range(WINDOW + reach, WINDOW + reach + COLUMNS, WINDOW // 2):
        window, around = np.s_[reach:-reach, left : left + WINDOW], np.s_[:, left - reach : left + WINDOW + reach]
        if found := _best_shift(first[window], first_seen[window], second[around], second_seen[around]):
            cells.append((left - WINDOW - reach + (WINDOW - 1) / 2, 0))
            shifts.append(found[0] - reach)
            precisions.append(found[1])
    # Each circle takes half of the shift, since the overlap lies between them.
    middles, half_shifts = np.reshape(cells, (-1, 2)), np.reshape(shifts, (-1, 2)) / 2
    first_pixels, second_pixels = (
        half.sight(_seam_rays(halves[0], *(middles + sign * half_shifts).T))[0]
        for half, sign in zip(halves, (-1, 1), strict=True)
    )
    return Matches(first_pixels, second_pixels, np.reshape(precisions, (-1, 2, 2)))


def _seam_rays(first: Half, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    turn, beyond = columns * ROW, rows * ROW
    rays = np.broadcast_arrays(np.cos(beyond) * np.cos(turn), np.cos(beyond) * np.sin(turn), -np.sin(beyond))
    return np.stack(rays, -1) @ np.transpose(first.rotation)


def _strip(image: np.ndarray, first: Half, half: Half, rows: int, wrap: int) -> tuple[np.ndarray, np.ndarray]:
    positions, inside = half.sight(
        _seam_rays(first, np.arange(-wrap, COLUMNS + wrap), np.arange(-rows, rows + 1)[:, None])
    )
    values, seen = _sample(image, positions)
    return values, seen * (inside > (1 - RIM_INSET) * half.lens.max_theta())


def _sample(image: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = in_frame(positions, image.shape[1], image.shape[0], margin=-1).astype(np.float32)
    return cv2.remap(image, positions.astype(np.float32), None, cv2.INTER_LINEAR), seen


def _textured(strip: np.ndarray, seen: np.ndarray, wrap: int = 0) -> np.ndarray:
    """Take out what changes only slowly along the seam: the exposure, and the darkening towards the rim."""
    kernel = (2 * (wrap or WINDOW // 2) + 1, 1)
    return (strip - cv2.blur(strip * seen, kernel) / (cv2.blur(seen, kernel) + 1e-6)) * seen


def _best_shift(
    window: np.ndarray, window_seen: np.ndarray, around: np.ndarray, around_seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the sub-cell place (2,) of the best normalised correlation, and the peak's sharpness (2, 2)."""

    def summed(large: np.ndarray, small: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(large, small, cv2.TM_CCORR)

    shared = summed(around_seen, window_seen)
    floor = LEAST_CONTRAST**2 * shared.clip(1)
    energies = (summed(around * around, window_seen) + floor) * (summed(around_seen, window * window) + floor)
    correlation = summed(around, window) / np.sqrt(energies.clip(1e-12)) * (shared > LEAST_ROWS * WINDOW)
    y, x = np.unravel_index(correlation.argmax(), correlation.shape)
    peak = correlation[y - 1 : y + 2, x - 1 : x + 2].astype(float)
    if peak.shape != (3, 3) or peak[1, 1] < LEAST_CORRELATION or not peak.all():
        return None
    slope = np.array([peak[1, 2] - peak[1, 0], peak[2, 1] - peak[0, 1]]) / 2
    mixed = (peak[2, 2] + peak[0, 0] - peak[0, 2] - peak[2, 0]) / 4
    sharpness = -np.array([[np.diff(peak[1], 2)[0], mixed], [mixed, np.diff(peak[:, 1], 2)[0]]])
    if np.linalg.det(sharpness) <= 0:
        return None
    return np.array([x, y]) + np.linalg.solve(sharpness, slope).clip(-1, 1), sharpness / (1.05 - peak[1, 1])
