"""Showing which edges a calibration used."""

import cv2
import numpy as np

from fisheyerec.calibration.pipeline import Calibration

USED, REJECTED, BY_HINT = (0, 220, 255), (255, 70, 0), (255, 60, 220)


def draw_edges(image: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Return dimmed RGB (H, W, 3) with the used edges in cyan, the rejected in orange, and a cross at the centre.

    Edges that hints rejected are magenta.
    """
    canvas, width = image // 2, max(round(max(image.shape) / 700), 1)
    colours = [USED if used else REJECTED for used in calibration.used] + [BY_HINT] * len(calibration.rejected)
    for points, colour in zip(calibration.arcs.split() + calibration.rejected.split(), colours, strict=True):
        cv2.polylines(canvas, [(points * 16).round().astype(np.int32)], False, colour, width, cv2.LINE_AA, 4)
    centre = round(calibration.lens.cx), round(calibration.lens.cy)
    return cv2.drawMarker(canvas, centre, (255, 255, 255), cv2.MARKER_CROSS, 16 * width, width)
