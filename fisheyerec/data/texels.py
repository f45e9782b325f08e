"""Source pictures as texels: one int32 for each pixel, whose bytes are R, G, B and the label."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

LABEL_SHIFT = 24


class Placement(NamedTuple):
    """Where each sample's picture lies, row by row, in a flat buffer of texels. All are int64 (B, 1, 1, 1)."""

    start: Tensor
    height: Tensor
    width: Tensor


def pack(image: np.ndarray, labels: np.ndarray | None, width: int, height: int) -> np.ndarray:
    """Resize uint8 RGB (H, W, 3) and its labels, of any size, into texels (height, width)."""
    filtering = cv2.INTER_AREA if height < len(image) else cv2.INTER_LINEAR
    packed = cv2.cvtColor(cv2.resize(image, (width, height), interpolation=filtering), cv2.COLOR_RGB2RGBA)
    packed[..., 3] = 0 if labels is None else cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return packed.view(np.int32)[..., 0]


def colour_of(texels: Tensor) -> Tensor:
    """Map texels (B, 1, H, W) to RGB in 0..255 (B, 3, H, W)."""
    shifts = torch.arange(0, LABEL_SHIFT, 8, dtype=texels.dtype, device=texels.device)
    return ((texels >> shifts[:, None, None]) & 255).float()


def label_of(texels: Tensor) -> Tensor:
    return (texels >> LABEL_SHIFT) & 255


def fetch(buffer: Tensor, place: Placement, column: Tensor, row: Tensor, wrap: bool) -> Tensor:
    """Read the texels at whole positions (B, 1, H, W).

    Outside the picture there is zero, or with `wrap` its opposite side and its top and bottom rows.
    """
    return _read(buffer, _across(place, column, wrap), _down(place, row, wrap))


def sample(buffer: Tensor, place: Placement, x: Tensor, y: Tensor, wrap: bool) -> tuple[Tensor, Tensor]:
    """Sample at positions (B, 1, H, W): RGB in 0..1 (B, 3, H, W) bilinearly, and the nearest label (B, 1, H, W)."""
    left, top = x.floor(), y.floor()
    right_share, lower_share = x - left, y - top
    columns, rows = [_across(place, left + dx, wrap) for dx in (0, 1)], [_down(place, top + dy, wrap) for dy in (0, 1)]
    corners = [_read(buffer, column, row) for row in rows for column in columns]
    a, b, c, d = map(colour_of, corners)
    colour = a.lerp(b, right_share).lerp(c.lerp(d, right_share), lower_share) / 255
    upper, lower = (torch.where(right_share < 0.5, corners[i], corners[i + 1]) for i in (0, 2))
    return colour, label_of(torch.where(lower_share < 0.5, upper, lower))


class _Step(NamedTuple):
    """One coordinate's part in the addresses of texels (B, 1, H, W)."""

    offset: Tensor
    inside: Tensor | None  # None where every position shows something


def _across(place: Placement, column: Tensor, wrap: bool) -> _Step:
    width = place.width.float()
    if wrap:
        column = column - width * (column / width).floor()
    nearest = torch.minimum(column.clamp(min=0), width - 1)
    return _Step(nearest.long(), None if wrap else nearest == column)


def _down(place: Placement, row: Tensor, wrap: bool) -> _Step:
    nearest = torch.minimum(row.clamp(min=0), place.height.float() - 1)
    return _Step(place.start + nearest.long() * place.width, None if wrap else nearest == row)


def _read(buffer: Tensor, column: _Step, row: _Step) -> Tensor:
    addresses = row.offset + column.offset
    texels = buffer.index_select(0, addresses.flatten()).view(addresses.shape)  # several times as fast as indexing
    return texels if column.inside is None or row.inside is None else texels * (column.inside & row.inside)
