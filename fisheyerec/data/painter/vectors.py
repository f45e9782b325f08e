"""Vectors as channels, (B, 3, H, W), and their matrices (B, 3, 3). No matrix products, which TF32 would round."""

import torch
from torch import Tensor

ABOUT_X, ABOUT_Y, ABOUT_Z = (1, 2), (2, 0), (0, 1)  # the two axes that each rotation moves


def canvas(side: int, device: torch.device) -> Tensor:
    """Return x and y (1, 2, side, side) of a square canvas's pixels, from its middle, in units of its side."""
    axis = (torch.arange(side, device=device) + 0.5) / side - 0.5
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"))[None]


def dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def norm(vectors: Tensor) -> Tensor:
    """Return lengths (B, 1, H, W) that can be divided by."""
    return (dot(vectors, vectors) + 1e-12).sqrt()


def unit(vectors: Tensor) -> Tensor:
    return vectors / norm(vectors)


def within(offsets: Tensor, half_sides: Tensor) -> Tensor:
    """Say (B, 1, H, W) which offsets (B, 2, H, W) lie in a centred box."""
    across, down = (offsets.abs() < half_sides).split(1, 1)
    return across & down


def ramp(values: Tensor) -> Tensor:
    return values.clamp(0, 1)


def transform(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Apply (B, N, 3) to (B, 3, H, W)."""
    first, second, third = matrices[..., None, None].unbind(2)
    x, y, z = vectors.split(1, 1)
    return first * x + second * y + third * z


def compose(first: Tensor, *others: Tensor) -> Tensor:
    """Multiply matrices, from left to right."""
    for other in others:
        first = (first[..., None] * other[:, None]).sum(2)
    return first


def from_rows(*rows: Tensor) -> Tensor:
    """Stack N vectors (B, 3, 1, 1) into matrices (B, N, 3)."""
    return torch.stack(rows, 1).flatten(2)


def scaling(factors: Tensor) -> Tensor:
    return torch.diag_embed(factors.flatten(1))


def turn(plane: tuple[int, int], degrees: Tensor) -> Tensor:
    """Return rotations (B, 3, 3) by `degrees` (B, 1, 1, 1). They compose as in `geometry.rotations`."""
    (i, j), angle = plane, torch.deg2rad(degrees).flatten()
    matrices = torch.eye(3, device=angle.device).repeat(len(angle), 1, 1)
    matrices[:, i, i] = matrices[:, j, j] = angle.cos()
    matrices[:, j, i], matrices[:, i, j] = angle.sin(), -angle.sin()
    return matrices
