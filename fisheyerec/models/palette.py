"""A colour for each parsing label. Label 0 is black."""

import colorsys

import numpy as np

# Golden-ratio steps keep the common classes, which have low numbers, far apart in hue.
_COLOURS = [colorsys.hsv_to_rgb(i * 0.618034 % 1, 0.85 - 0.2 * (i % 3), 0.95 - 0.25 * (i // 3 % 2)) for i in range(255)]
PALETTE = (np.array([(0, 0, 0), *_COLOURS]) * 255).astype(np.uint8)
