"""The lens fitted to the black outline alone, which shows how much the `paper` protocol gives away."""

import cv2
import numpy as np
from scipy.optimize import least_squares

from fisheyerec.data.random_lenses import PAPER_FOCAL, PAPER_SCALE, PAPER_SHAPE, PAPER_SHIFT, paper_lens
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.geometry.lenses import Lens


def photo_mask(image: np.ndarray) -> np.ndarray:
    """Return uint8 (H, W): 255 on the photo, which is convex, and 0 on the black around it."""
    lit = cv2.findNonZero(image.max(2))
    mask = np.zeros(image.shape[:2], np.uint8)
    return mask if lit is None else cv2.fillConvexPoly(mask, cv2.convexHull(lit), 255)


def estimate(image: np.ndarray) -> Lens:
    size = len(image)
    low, high = np.array([PAPER_SCALE, PAPER_SHAPE, (-PAPER_SHIFT, PAPER_SHIFT), (-PAPER_SHIFT, PAPER_SHIFT)]).T
    lit = image.max(2) > 0
    # The outline runs between each row's and column's outermost lit pixel and its black neighbour.
    points = []
    for mask, order in ((lit, slice(None)), (lit.T, slice(None, None, -1))):
        rows = np.flatnonzero(mask.any(1))
        for edge in (mask[rows].argmax(1) - 0.5, size - 0.5 - mask[rows, ::-1].argmax(1)):
            points.append(np.stack([edge, rows], 1)[(edge > 0) & (edge < size - 1), order])
    outline = np.concatenate(points)
    photo = Pinhole.centred(size, size, PAPER_FOCAL * size)

    def misfit(values: np.ndarray) -> np.ndarray:
        pixels = photo.project(paper_lens(size, *values).unproject(outline)[0])[0]
        # Bilinear sampling lights a pixel up to one pixel beyond the photo's last.
        return np.append(np.abs(pixels - photo.cx).max(1) - (size + 1) / 2, 1e-3 * (values - (low + high) / 2))

    return paper_lens(
        size, *least_squares(misfit, (low + high) / 2, bounds=(low, high), loss="cauchy", x_scale=high - low).x
    )
