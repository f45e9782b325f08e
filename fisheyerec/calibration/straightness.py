"""What curves that should be straight say about a lens, as equations that are linear in a small change of it."""

from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.family import COUNT, THETAS, Family
from fisheyerec.geometry.tabulated import Tabulated


@dataclass(frozen=True)
class Lines:
    """Curves fitted with great circles. A last axis of 8 holds d/d(the seven values), then the quantity itself."""

    bends: np.ndarray  # (C, 2, 8): the RMS bow and the RMS S-shape of each curve, in pixels
    normals: np.ndarray  # (C, 3, 8): of each great circle's plane
    normal_noise: np.ndarray  # (C, 2, 3): the normal's two error directions, per pixel of point noise
    roughness: np.ndarray  # (C,): RMS pixels that no lens explains
    counts: np.ndarray  # (C,)
    lengths: np.ndarray  # (C,): end to end in pixels, gaps included
    middles: np.ndarray  # (C, 3): unit rays
    scatter: np.ndarray  # (C, 3, 3): n' scatter n is the summed squared distance from plane n, in pixels
    valid: np.ndarray  # (C,): short of the lens's fold


class _Points:
    """Positions (N,) about the lens's centre, with their rays (3, N)."""

    def __init__(self, lens: Tabulated, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y, self.radius = x, y, np.sqrt(x * x + y * y) + 1e-9
        self.cos, self.sin, theta = x / self.radius, y / self.radius, lens.theta_at(self.radius)
        self.cell = np.minimum((theta / THETAS[1]).astype(np.intp), len(lens.radii) - 2)
        self.share = theta / THETAS[1] - self.cell
        self.lateral = np.sin(theta)
        self.rays = np.stack([self.lateral * self.cos, self.lateral * self.sin, np.cos(theta)])
        self.radians_per_pixel = (THETAS[1] / np.diff(lens.radii))[self.cell]

    def across(self, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pixels per unit of normal . ray, and the x and y of the unit vector across the line."""
        cos, sin = self.cos, self.sin
        outward = self.rays[2] * (normal[0] * cos + normal[1] * sin) - self.lateral * normal[2]
        outward *= self.radians_per_pixel
        around = (normal[1] * cos - normal[0] * sin) * self.lateral / self.radius
        pixels = 1 / np.sqrt(outward * outward + around * around + 1e-18)
        return pixels, (outward * cos - around * sin) * pixels, (outward * sin + around * cos) * pixels


def fit_lines(curves: Curves, family: Family, values: np.ndarray) -> Lines:
    lens = family.lens(values)
    seen = _Points(lens, (curves.points[:, 0] - lens.cx) / lens.fx, (curves.points[:, 1] - lens.cy) / lens.fy)
    rays = seen.rays
    axes = np.linalg.eigh(curves.products(rays, rays))[1]  # columns: the normal, along the line, its middle
    middles = axes[:, :, 2] * np.sign(np.einsum("ci,ic->c", axes[:, :, 2], curves.sum(rays)))[:, None]
    normal, along, middle = (curves.spread(axis.T) for axis in (axes[:, :, 0], axes[:, :, 1], middles))
    pixels, across_x, across_y = seen.across(normal)
    distance, weighted = (normal * rays).sum(0) * pixels, rays * pixels

    # Derivatives belong on the line, not at the edge point: there, zooming in would seem to straighten everything.
    foot = _Points(lens, seen.x - distance * across_x, seen.y - distance * across_y)
    rays, (pixels, across_x, across_y) = foot.rays, foot.across(normal)
    terms, table = np.empty((COUNT + 1, len(distance))), family.radial_derivatives(values)
    radial = table[:, foot.cell] + foot.share * np.diff(table)[:, foot.cell]
    terms[:4] = -(across_x * foot.cos + across_y * foot.sin) * radial
    terms[4:] = -family.side * across_x, -family.side * across_y, across_x * foot.x - across_y * foot.y, distance

    sideways, ahead = (along * rays).sum(0), (middle * rays).sum(0)
    turn = np.arctan2(sideways, ahead)
    first, last = -curves.max(-turn), curves.max(turn)
    t = (turn - curves.spread((first + last) / 2)) / curves.spread((last - first) / 2 + 1e-9)
    basis = np.stack([ahead * pixels, sideways * pixels, t * t, t * t * t])
    gram = curves.products(basis, basis)
    whiten = np.linalg.inv(np.linalg.cholesky(gram * (1 + 1e-9 * np.eye(4)) + 1e-9 * np.eye(4)))
    modes = whiten @ curves.products(basis, terms)
    noise = whiten[:, :2, :2] @ np.stack([middles, axes[:, :, 1]], 1)
    normals = -noise.transpose(0, 2, 1) @ modes[:, :2]
    normals[:, :, COUNT] += axes[:, :, 0]
    leftover = np.maximum(curves.sum(terms[7] ** 2) - np.square(modes[:, :, COUNT]).sum(1), 0)
    centred = curves.points.T - curves.spread(curves.mean(curves.points.T))
    return Lines(
        bends=modes[:, 2:] / np.sqrt(curves.counts)[:, None, None],
        normals=normals,
        normal_noise=noise,
        roughness=np.sqrt((leftover + 2 * 0.08**2) / (curves.counts - 2)),  # two typical points steady a short curve
        counts=curves.counts,
        lengths=np.sqrt(12 * curves.mean(np.square(centred).sum(0))),
        middles=middles,
        scatter=curves.products(weighted, weighted),
        valid=curves.max(seen.radius) < 0.995 * lens.radii[-1],
    )
