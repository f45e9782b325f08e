"""From a picture to smooth arcs of sub-pixel edge points."""

import cv2
import numpy as np

from fisheyerec.calibration.curves import Curves

CANNY_THRESHOLDS = (0.7, 1.6)  # grey levels per pixel, in a picture of ordinary contrast
CORNER_COSINE = np.cos(np.radians(30))
BORDER = 5
STRIDE = 3  # edge pixels averaged into one point
FEWEST_POINTS = 4
ARC_TOLERANCE = 0.7  # pixels from a circle
MOST_ARCS = 900


def find_arcs(grey: np.ndarray, mask: np.ndarray | None = None, blur: float = 1.0) -> Curves:
    """Return the arcs of a uint8 picture (H, W), where `mask` (H, W) is not zero. Each is close to a circle."""
    chains = _trace(grey, mask, blur)
    return _split_into_circles(_thin_out(chains).longest(2 * MOST_ARCS)).longest(MOST_ARCS)


def _trace(grey: np.ndarray, mask: np.ndarray | None, blur: float) -> Curves:
    """Link Canny edges into chains that have no corners."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), blur)
    dx, dy = (cv2.Scharr(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))  # 32 per grey level per pixel
    gain = 32 * float(np.clip(cv2.meanStdDev(grey, mask=mask)[1][0, 0] / 50, 0.5, 1))
    low, high = (gain * threshold for threshold in CANNY_THRESHOLDS)
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), low, high, L2gradient=True)
    edges[:BORDER] = edges[-BORDER:] = edges[:, :BORDER] = edges[:, -BORDER:] = 0
    contours = cv2.findContours(edges if mask is None else edges & mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    contours = [contour for contour in contours if len(contour) >= STRIDE * FEWEST_POINTS]
    if not contours:
        return Curves.joined([])
    x, y = np.concatenate(contours)[:, 0].T
    owner = np.repeat(np.arange(len(contours)), [len(contour) for contour in contours])
    at = y.astype(np.intp) * grey.shape[1] + x

    def strength(index: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(dx.ravel()[index]) + np.square(dy.ravel()[index]))

    nx, ny = np.stack([dx.ravel()[at], dy.ravel()[at]]) / strength(at)

    # A contour walks along both sides of a thin edge. Keeping one walking direction takes each pixel once.
    forwards = (np.roll(x, -1) - np.roll(x, 1)) * ny - (np.roll(y, -1) - np.roll(y, 1)) * nx > 0
    smooth_turn = np.roll(nx, 2) * np.roll(nx, -2) + np.roll(ny, 2) * np.roll(ny, -2) > CORNER_COSINE
    keep = np.flatnonzero(forwards & smooth_turn)
    chain = np.cumsum((np.diff(keep, prepend=-9) > 1) | (np.diff(owner[keep], prepend=-1) != 0))
    x, y, at, sideways = x[keep], y[keep], at[keep], np.abs(nx[keep]) > np.abs(ny[keep])

    step = np.where(sideways, 1, grey.shape[1])
    before, here, after = strength(at - step), strength(at), strength(at + step)
    shift = np.clip(0.5 * (before - after) / np.minimum(before - 2 * here + after, -1e-3), -1, 1).astype(np.float64)
    return Curves.from_owners(np.stack([x + shift * sideways, y + shift * ~sideways], 1), chain)


def _thin_out(chains: Curves) -> Curves:
    """Average every STRIDE pixels, dropping the leftovers evenly from both ends."""
    chains = chains.select(chains.counts >= STRIDE * FEWEST_POINTS)
    counts = chains.counts // STRIDE
    position = chains.position - chains.spread(chains.counts % STRIDE // 2)
    kept = chains.points[(position >= 0) & (position < chains.spread(counts * STRIDE))]
    return Curves(kept.reshape(-1, STRIDE, 2).mean(1), counts)


def fit_circles(curves: Curves) -> tuple[np.ndarray, np.ndarray]:
    """Fit a (x^2 + y^2) + b x + c y + d = 0 to each curve, scaled so that it gives distances in pixels.

    Returns (a, b, c, d) as (C, 4) and each point's signed distance (N,). Lines are the case a = 0.
    """
    mean = curves.mean(curves.points.T)
    x, y = curves.points.T - curves.spread(mean)
    square = x * x + y * y
    size = np.sqrt(curves.mean(square)) + 1e-9
    # Taubin's fit: with this scaling the unit eigenvector has a mean squared gradient of one.
    terms = np.stack([(square - curves.spread(size**2)) / curves.spread(2 * size), x, y])
    solution = np.linalg.eigh(curves.gram(terms))[1][:, :, 0].T
    a, b, c = solution[0] / (2 * size), solution[1], solution[2]
    d = a * ((mean**2).sum(0) - size**2) - b * mean[0] - c * mean[1]
    return np.stack([a, b - 2 * a * mean[0], c - 2 * a * mean[1], d], 1), (curves.spread(solution) * terms).sum(0)


def _split_into_circles(curves: Curves) -> Curves:
    """Cut each curve where it strays furthest from its circle, until every piece fits one."""
    done = []
    for _ in range(8):
        if not len(curves):
            break
        distance = np.abs(fit_circles(curves)[1])
        worst = curves.max(distance)
        fits = worst < ARC_TOLERANCE + 0.001 * STRIDE * curves.counts  # a long line is not quite a circle
        done.append(curves.select(fits))
        # An end strays most when the kink is further in, so favour the inside.
        along = (curves.position + 0.5) / curves.spread(curves.counts)
        blame = distance * (along * (1 - along)) ** 0.25
        cut = blame == curves.spread(curves.max(blame))
        keep = curves.spread(~fits) & ~cut
        curves = Curves.from_owners(curves.points[keep], (curves.owner + np.cumsum(cut))[keep])
        curves = curves.select(curves.counts >= FEWEST_POINTS)
    return Curves.joined(done)
