"""How a video's stored frames are shown: stretched to square pixels, then turned or mirrored."""

from dataclasses import dataclass
from fractions import Fraction

import cv2
import numpy as np


@dataclass(frozen=True)
class Display:
    stored: tuple[int, int]
    pixel_aspect: Fraction
    matrix: tuple[int, ...] | None  # FFmpeg's display matrix

    @property
    def turn(self) -> np.ndarray:
        """The (2, 2) matrix of 0 and +-1 that takes stored offsets from the middle to displayed ones."""
        return np.eye(2) if self.matrix is None else np.round(np.reshape(self.matrix, (3, 3))[:2, :2].T / 65536)

    @property
    def size(self) -> tuple[int, int]:
        return self._turned(round(self.stored[0] * self.pixel_aspect), self.stored[1])

    @property
    def unstretched_size(self) -> tuple[int, int]:
        return self._turned(*self.stored)

    def from_stored(self) -> np.ndarray:
        """Return the (3, 3) affine map from stored pixels to displayed ones."""
        linear = self.turn * (np.abs(self.turn.T) @ self.size / self.stored)
        offset = (np.array(self.size) - 1) / 2 - linear @ (np.array(self.stored) - 1) / 2
        return np.vstack([np.column_stack([linear, offset]), [0, 0, 1]])

    def show(self, image: np.ndarray) -> np.ndarray:
        """Map a stored picture (H, W, C) to the displayed one."""
        if self.matrix is None and self.pixel_aspect == 1:
            return image
        return cv2.warpAffine(image, self.from_stored()[:2], self.size, borderMode=cv2.BORDER_REPLICATE)

    def _turned(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.turn[0, 1] else (width, height)
