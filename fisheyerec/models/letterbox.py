"""Fitting a picture of any shape into the network's square input."""

from dataclasses import dataclass

import cv2
import numpy as np

from fisheyerec.io.resize import shrink

PADDING = 0.5


@dataclass(frozen=True)
class Letterbox:
    """A width x height picture, scaled and centred on a size x size canvas."""

    width: int
    height: int
    size: int

    @property
    def inner(self) -> np.ndarray:
        """The scaled picture's width and height; even, so that it is exactly centred."""
        sides = np.array([self.width, self.height])
        return np.maximum(2 * np.round(sides * self.size / sides.max() / 2), 2).astype(int)

    @property
    def scale(self) -> np.ndarray:
        """Picture pixels per canvas pixel, in x and y."""
        return np.array([self.width, self.height]) / self.inner

    def fit(self, image: np.ndarray) -> np.ndarray:
        """Map uint8 RGB (H, W, 3), the picture at any resolution, to float32 (3, size, size) in 0..1."""
        (width, height), (left, top) = self.inner, (self.size - self.inner) // 2
        canvas = np.full((3, self.size, self.size), PADDING, np.float32)
        small = shrink(image, width, height)
        canvas[:, top : top + height, left : left + width] = small.transpose(2, 0, 1) / 255
        return canvas

    def crop(self, canvas_map: np.ndarray, width: int, height: int) -> np.ndarray:
        """Resample a map (M, M) over the canvas to (height, width) over the picture alone."""
        step = self.inner / (width, height) * len(canvas_map) / self.size
        first = (len(canvas_map) - 1) / 2 - step * (np.array([width, height]) - 1) / 2
        matrix, flags = np.column_stack([np.diag(step), first]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(canvas_map, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
