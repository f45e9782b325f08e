"""Straight lines of the world across each sample, along which the losses measure a lens."""

import math

import torch
from torch import Tensor

from fisheyerec.data.batch import Batch
from fisheyerec.geometry.arrays import length

WIDEST_CHORD = math.radians(85)


def even_chords(count: int) -> Tensor:
    """Return the ends (1, count, 2, 2) of evenly spread lines, as fractions of a picture from its middle."""
    return torch.quasirandom.SobolEngine(4, scramble=True, seed=0).draw(count).view(1, count, 2, 2) - 0.5


def chord_rays(batch: Batch, chords: Tensor) -> Tensor:
    """Return the true rays (B, N, 2, 3) of the ends of `chords` (1, N, 2, 2), pulled inside the picture."""
    truth, size, sides = batch.true_lenses(), batch.fisheye.shape[-1], batch.picture[:, None, None]
    centre, focals = torch.stack([truth.cx, truth.cy], -1), torch.stack([truth.fx, truth.fy], -1)
    reach = focals * truth.radius_at(truth.max_theta().clamp(max=WIDEST_CHORD))[..., None]
    to_middle = (size - 1) / 2 - centre
    offsets = (chords * sides + to_middle) * (2 * reach / sides).clamp(max=1)  # a small circle in a large frame
    offsets = offsets.clamp(to_middle - sides / 2, to_middle + sides / 2)
    offsets = offsets / length(*(offsets / reach).unbind(-1)).clamp(min=1)[..., None]
    return truth.unproject(centre + offsets)[0]
