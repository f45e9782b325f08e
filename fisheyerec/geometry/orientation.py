"""EXIF's eight orientations, as (2, 2) matrices of 0 and +-1 that act on offsets from a picture's middle."""

import numpy as np

AS_STORED = 1
_TO_DISPLAYED = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}
ORIENTATIONS = tuple(_TO_DISPLAYED)


def turn_between(old: int, new: int) -> np.ndarray:
    """Return the turn from a sensor's picture as displayed under one orientation to the same under another."""
    return np.array(_TO_DISPLAYED[new]) @ np.array(_TO_DISPLAYED[old]).T


def turn_size(size: tuple[int, int], turn: np.ndarray) -> tuple[int, int]:
    return (size[1], size[0]) if turn[0, 1] else size


def turn_pixels(pixels: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Turn a picture (H, W, ...)."""
    across, down = turn.sum(1).tolist()
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if turn[0, 1] else pixels)[::down, ::across])
