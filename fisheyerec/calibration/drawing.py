"""Showing which edges a calibration used."""

import cv2
import numpy as np

from fisheyerec.calibration.pipeline import Calibration

USED, REJECTED = (0, 220, 255), (255, 70, 0)


def draw_edges(image: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Return dimmed RGB (H, W, 3) with the used edges in cyan, the rejected in orange, and a cross at the centre."""
    canvas, width = image // 2, max(round(max(image.shape) / 700), 1)
    for points, used in zip(calibration.arcs.split(), calibration.used, strict=True):
        cv2.polylines(
            canvas, [(points * 16).round().astype(np.int32)], False, USED if used else REJECTED, width, cv2.LINE_AA, 4
        )
    centre = round(calibration.lens.cx), round(calibration.lens.cy)
    return cv2.drawMarker(canvas, centre, (255, 255, 255), cv2.MARKER_CROSS, 16 * width, width)
