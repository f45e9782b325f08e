"""What the two arc-based baselines share: their arcs, and how straight a division model makes them."""

import cv2
import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import find_arcs
from fisheyerec.calibration.rim import find_rim
from fisheyerec.evaluation.baselines.outline import photo_mask
from fisheyerec.geometry.lens_models import Division

WORKING_SIDE = 640  # small pictures are enlarged to this, which keeps their short arcs
# A model is (cx, cy, lambda), in picture sides from the picture's middle. These bounds hold every real fisheye.
LOWEST, HIGHEST = np.array([-0.06, -0.06, -9.0]), np.array([0.06, 0.06, -0.01])
FALLBACK = np.array([0, 0, -2.0])


def scene_arcs(image: np.ndarray, outline: bool) -> Curves:
    """Return arcs in picture sides from the middle. The rim, or with `outline` the photo's border, is left out."""
    scale = WORKING_SIDE / max(image.shape)
    size = round(image.shape[1] * scale), round(image.shape[0] * scale)
    grey = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    if outline:
        mask = cv2.erode(
            cv2.resize(photo_mask(image), size, interpolation=cv2.INTER_NEAREST), np.ones((15, 15), np.uint8)
        )
    else:
        mask = rim.mask(*size, 0.04) if (rim := find_rim(grey)) else None
    arcs = find_arcs(grey, mask)
    return Curves((arcs.points - (np.array(size) - 1) / 2) / WORKING_SIDE, arcs.counts)


def distances(curves: Curves, model: np.ndarray) -> np.ndarray:
    """Return each point's distance (N,), in working pixels, from the image of its curve's best straight line."""
    x, y = (curves.points - model[:2]).T
    rays = np.stack([x, y, 1 + model[2] * (x * x + y * y)])
    normals = np.linalg.eigh(curves.products(rays, rays))[1][:, :, 0]
    lead = np.einsum(
        "ci,ic->c",
        normals[:, :2],
        np.stack([y, -x])[:, curves.starts] - np.stack([y, -x])[:, curves.starts + curves.counts - 1],
    )
    a, b, c = curves.spread(normals.T * np.where(lead < 0, -1, 1))  # one sign per curve, whatever the model
    slope = np.hypot(a + 2 * model[2] * c * x, b + 2 * model[2] * c * y)
    return WORKING_SIDE * (a * x + b * y + c * rays[2]) / np.maximum(slope, 1e-9)


def straightness(curves: Curves, model: np.ndarray) -> float:
    """Score a model by the length of the arcs that it makes straight, counting long ones more."""
    mean_square = curves.mean(distances(curves, model) ** 2)
    return float(-(curves.counts * np.log1p(np.minimum(mean_square, 4) / 0.2**2)).sum())


def to_lens(image: np.ndarray, model: np.ndarray) -> Division:
    height, width = image.shape[:2]
    side, (cx, cy, coefficient) = float(max(width, height)), model.clip(LOWEST, HIGHEST).tolist()
    return Division(
        width, height, side, side, (width - 1) / 2 + cx * side, (height - 1) / 2 + cy * side, (coefficient,)
    )
