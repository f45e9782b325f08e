"""Finding the picture inside black bars or a plain mat."""

from typing import NamedTuple

import numpy as np

from fisheyerec.geometry.annotations import Box

SAME_LEVEL = 8  # grey levels
MOST_MARKED = 0.04  # the share of a bar's row that may differ from it, such as noise
LEAST_EDGE = 0.4  # the share of a row that must differ just past the bar; a circle's tangent is far shorter
EDGE_ROWS = 3  # over which resampling and compression may smear that edge
WIDEST_BAR = 0.4  # of the frame
BLACK = 32
SAMPLES = 256  # along each row


class _Bar(NamedTuple):
    rows: int
    level: float


def find_picture_box(grey: np.ndarray) -> Box:
    """Return the part of a uint8 picture (H, W) that is left without its bars."""
    top, bottom, left, right = 0, grey.shape[0], 0, grey.shape[1]
    for _ in range(2):  # the sides' bars can hide most of the top's edge, and a mat can lie around bars
        above, below = _opposite_bars(grey[top:bottom, left:right])
        top, bottom = top + above, bottom - below
        before, after = _opposite_bars(grey[top:bottom, left:right].T)
        left, right = left + before, right - after
    return Box(left, top, right, bottom)


def _opposite_bars(grey: np.ndarray) -> tuple[int, int]:
    """Return the rows of bar at the top and the bottom. A light one alone is more likely the sky or a wall."""
    sampled = grey[:, :: 1 + grey.shape[1] // SAMPLES]
    first, last = _top_bar(sampled), _top_bar(sampled[::-1])
    paired = first.rows > 0 and last.rows > 0 and abs(first.level - last.level) < SAME_LEVEL
    return first.rows * (paired or first.level < BLACK), last.rows * (paired or last.level < BLACK)


def _top_bar(grey: np.ndarray) -> _Bar:
    level = float(np.median(grey[0]))
    differing = (np.abs(grey[: int(WIDEST_BAR * len(grey))] - np.float32(level)) > SAME_LEVEL).mean(1)
    # A caption in the bar makes rows differ too, so take the last plain row before the picture starts.
    pictured = np.flatnonzero(differing > LEAST_EDGE)
    if not len(pictured):
        return _Bar(0, level)
    plain = np.flatnonzero(differing[: pictured[0]] <= MOST_MARKED)
    is_bar = len(plain) > 0 and pictured[0] - plain[-1] <= EDGE_ROWS and len(plain) > 0.5 * pictured[0]
    return _Bar(int(pictured[0]) if is_bar else 0, level)
