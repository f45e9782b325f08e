"""A picture at ever smaller sizes, so that a preview costs the same whatever the source's size."""

import math

import cv2
import numpy as np

from fisheyerec.io.resize import shrink

SMALLEST_SIDE = 128


class Pyramid:
    """Each level is smaller than the last by the root of two. They are RGBA, which OpenCV samples fastest."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.size = rgb.shape[1], rgb.shape[0]
        self.levels = [cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)]
        while max(self.levels[-1].shape) > SMALLEST_SIDE:
            width, height = (max(round(side / math.sqrt(2) ** len(self.levels)), 1) for side in self.size)
            self.levels.append(shrink(self.levels[max(len(self.levels) - 2, 0)], width, height))

    def level(self, most_shrink: float) -> np.ndarray:
        """Return the smallest level that is shrunk by no more than `most_shrink`."""
        return self.levels[min(int(2 * math.log2(max(most_shrink, 1))), len(self.levels) - 1)]
