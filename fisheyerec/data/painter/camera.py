"""Random lenses and frames, such as real cameras have. Lengths are in canvas sides, from the canvas's middle."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data.batch import NO_CIRCLE_DEG, TrueLens
from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.vectors import norm
from fisheyerec.geometry.coding import PINHOLE_SHAPE, bulge_of, shape_curve
from fisheyerec.geometry.lens_models import Fisheye

ORDINARY, FULL_FRAME, CROPPED_CIRCLE, WHOLE_CIRCLE = range(4)
ASPECTS = {1: 0.13, 5 / 4: 0.08, 4 / 3: 0.32, 3 / 2: 0.15, 1.6: 0.07, 16 / 9: 0.23, 2.2: 0.02}
CLASSIC_SHAPES = {0.0: 0.4, -1 / 24: 0.38, 1 / 12: 0.17, -0.12: 0.05}
# Deviations of the centre, in diagonals. Circles wander far: a network learns to read a centre only from large offsets.
SPREADS, CIRCLE_SPREADS = {0.003: 0.42, 0.01: 0.3, 0.024: 0.28}, {0.006: 0.38, 0.016: 0.36, 0.032: 0.2, 0.07: 0.06}
FURTHEST_CENTRE = 0.15
MOST_OBLONG_PIXEL = 1.4
WIDEST_VIEW = math.radians(55)
ANGLE_STEPS, FIT_POINTS = 256, 32


class Camera(NamedTuple):
    """Fields are (B, 1, 1, 1) unless stated. A radius is measured after `squeeze` has made the pixels square."""

    focal: Tensor
    shape: Tensor  # of the smooth curve that the lens departs a little from
    k: Tensor  # (B, 4, 1, 1)
    centre: Tensor  # (B, 2, 1, 1)
    squeeze: Tensor  # (B, 2, 1, 1), with a product of one
    theta: Tensor  # the widest angle
    reach: Tensor  # its radius
    angles: Tensor  # (B, ANGLE_STEPS + 1): at even steps of the radius, out to `reach`
    frame: Tensor  # (B, 2, 1, 1): width and height
    picture: Tensor  # (B, 2, 1, 1): what bars leave of it
    circle: Tensor  # whether the picture ends at `rim`
    rim: Tensor  # a radius

    def radius_at(self, theta: Tensor) -> Tensor:
        return self.focal * _law(self.k).radius_at(theta)

    def theta_at(self, radius: Tensor) -> Tensor:
        """Look up radii (B, 1, H, W), which is far cheaper than solving for every pixel."""
        place = (radius / self.reach).clamp(max=1) * ANGLE_STEPS
        below = place.floor().clamp(max=ANGLE_STEPS - 1)
        rows = torch.arange(len(place), device=place.device).view(-1, 1, 1, 1)
        return self.angles[rows, below.long()].lerp(self.angles[rows, below.long() + 1], place - below)

    def offsets(self, positions: Tensor) -> Tensor:
        """Map positions on the canvas (B, 2, H, W) to offsets from the axis, in square pixels."""
        return (positions - self.centre) * self.squeeze

    def rays(self, offsets: Tensor) -> Tensor:
        """Map offsets (B, 2, H, W) to unit rays (B, 3, H, W)."""
        radius = norm(offsets)
        theta = self.theta_at(radius)
        return torch.cat([offsets * (theta.sin() / radius), theta.cos()], 1)

    def outline(self) -> Tensor:
        """Return the rays (B, 3, 1, 8) of the picture's corners, and of where its sides come nearest to the axis."""
        (left, top), (right, bottom) = (self.offsets(sign * self.picture / 2).split(1, 1) for sign in (-1, 1))
        axis = torch.zeros_like(left)
        x = torch.cat([left, right, left, right, left, right, axis, axis], 3)
        y = torch.cat([top, top, bottom, bottom, axis, axis, top, bottom], 3)
        return self.rays(torch.cat([x, y], 1))

    def true_lens(self, size: int) -> TrueLens:
        fx, fy = (size * self.focal / self.squeeze).flatten(1).unbind(1)
        cx, cy = (size * self.centre + (size - 1) / 2).flatten(1).unbind(1)
        circle = torch.where(self.circle, torch.rad2deg(self.theta_at(self.rim)), NO_CIRCLE_DEG)
        return TrueLens(fx, fy, cx, cy, self.k.flatten(1), circle.flatten())

    def view_focal(self, view_size: int) -> Tensor:
        """Return the focal length (B,) of the view that reaches the nearest edge of the picture."""
        nearest = torch.minimum(self.outline()[:, 2:].amax(3, keepdim=True).acos(), self.theta_at(self.rim))
        return view_size / 2 / nearest.clamp(max=WIDEST_VIEW).tan().flatten()

    def paper_parameters(self, size: int) -> Tensor:
        """Return the nearest [k1, k2, u0, v0] (B, 4), in pixels."""
        theta = ((0.92 * self.theta).clamp(max=1.55) * _shares(self.theta.device)).double()
        k1, k2 = _least_squares(theta, theta**3, size * self.radius_at(theta))
        return torch.cat([k1.float(), k2.float(), size * self.centre + (size - 1) / 2], 1).flatten(1)

    def code(self) -> Tensor:
        """Return the nearest `LensCode` (B, 4)."""
        theta = 0.95 * self.theta.clamp(max=1.55) * torch.linspace(0.1, 1, 12, device=self.theta.device).double()
        wanted, focal, shape = self.radius_at(theta), self.focal.double(), self.shape.double()
        for _ in range(4):  # Gauss-Newton
            curve = shape_curve(shape, theta)
            by_shape = focal * (shape_curve(shape + 1e-6, theta) - curve) / 1e-6
            focal_change, shape_change = _least_squares(curve, by_shape, wanted - focal * curve)
            focal, shape = focal + focal_change, shape + shape_change
        return torch.cat([focal.log().float(), bulge_of(focal, shape).float(), self.centre], 1).flatten(1)


def draw_camera(dice: Dice, photo: Tensor, snapshot: Tensor, size: int) -> Camera:
    """`photo` and `snapshot` (B, 1, 1, 1) say what each sample shows. A photo cannot fill a very wide view."""
    of_panorama = dice.pick({ORDINARY: 0.19, FULL_FRAME: 0.37, CROPPED_CIRCLE: 0.27, WHOLE_CIRCLE: 0.17})
    framing = torch.where(photo, dice.pick({ORDINARY: 0.55, FULL_FRAME: 0.45}), of_panorama)
    framing = torch.where(snapshot & dice.chance(0.7), ORDINARY, framing)  # a snapshot is seldom from a fisheye
    ordinary, circular = framing == ORDINARY, framing >= CROPPED_CIRCLE

    frame, picture = _draw_frame(dice, size)
    short, diagonal = picture.amin(1, keepdim=True), norm(picture)
    spread = torch.where(circular, dice.pick(CIRCLE_SPREADS), dice.pick(SPREADS))
    centre = dice.normal(0, spread, 2).clamp(-FURTHEST_CENTRE, FURTHEST_CENTRE) * diagonal
    centre = centre.clamp(-0.35 * picture, 0.35 * picture)  # the axis stays well inside a narrow frame
    squeeze = _draw_squeeze(dice, ordinary)
    whole, cropped = short / 2 * dice.uniform(0.72, 1.04), dice.uniform(0.52 * short, 0.5 * diagonal)
    corner = norm((picture / 2 + centre.abs()) * squeeze)
    reach = torch.where(circular, torch.where(framing == WHOLE_CIRCLE, whole, cropped), corner)
    hooded = ~circular & dice.chance(0.015)  # a round mask on a lens that is not circular
    rim = torch.where(hooded, torch.minimum(dice.uniform(0.5 * short, 0.48 * diagonal), reach), reach)

    wide_fov = torch.where(circular, dice.triangular(150, 192, 232), dice.triangular(85, 140, 205))
    fov = torch.where(ordinary, dice.triangular(35, 72, 122), wide_fov)
    fov = torch.where(photo, torch.minimum(fov, dice.uniform(120, 140)), fov)
    theta = torch.deg2rad(fov) / 2
    shape, ripple = _draw_curve(dice, fov, ordinary, circular, snapshot)
    shape = shape.clamp(-((1.25 / theta) ** 2) / 6, (1.15 / theta) ** 2 / 3)  # clear of a fold, and of a pole
    k = _fit_coefficients(shape, ripple, theta)
    focal = reach / _law(k).radius_at(theta)
    radii = reach / focal * torch.linspace(0, 1, ANGLE_STEPS + 1, device=reach.device)
    angles = _law(k).theta_at(radii).flatten(1)
    return Camera(focal, shape, k, centre, squeeze, theta, reach, angles, frame, picture, circular | hooded, rim)


def _draw_frame(dice: Dice, size: int) -> tuple[Tensor, Tensor]:
    """Return the sides (B, 2, 1, 1) of the frame and of the picture between its bars, in even numbers of pixels."""

    def one_side_cut(share: Tensor, chance_of_width: float) -> Tensor:
        sides = torch.cat([torch.ones_like(share), share], 1)
        return torch.where(dice.chance(chance_of_width), sides.flip(1), sides)

    frame = one_side_cut(1 / dice.pick(ASPECTS), 0.12)
    picture = frame * one_side_cut(dice.sometimes(0.06, dice.uniform(0.72, 0.98), 1.0), 0.5)
    return (frame * size / 2).round() * 2 / size, (picture * size / 2).round() * 2 / size


def _draw_squeeze(dice: Dice, ordinary: Tensor) -> Tensor:
    """Most pixels are square, some nearly, and a few are as oblong as those of anamorphic video."""
    widest = math.log(MOST_OBLONG_PIXEL)
    log_aspect = dice.among((0.92, 0.0), (0.05, dice.normal(0, 0.04)), (0.03, dice.uniform(-widest, widest)))
    log_aspect = torch.where(ordinary, 0, log_aspect)
    return (torch.cat([log_aspect, -log_aspect], 1) / 2).exp()


def _draw_curve(dice: Dice, fov: Tensor, ordinary: Tensor, circular: Tensor, snapshot: Tensor) -> tuple[Tensor, Tensor]:
    """Return the shape, and the relative departure from its curve at the widest angle."""
    # Each holds a shape and a ripple. `measured` is the spread of the wide profiles in Gyroflow's lens database.
    classic = torch.cat([dice.pick(CLASSIC_SHAPES), torch.zeros_like(fov)], 1)
    measured = torch.cat([dice.normal(0, 0.04) + 0.012 * ~circular, dice.normal(-0.008, 0.018)], 1)
    peripheral = torch.cat([dice.uniform(0.04, 0.15), -dice.uniform(0, 0.1) * (fov / 190) ** 2], 1)
    wide_shape, wide_ripple = dice.among((0.2, classic), (0.68, measured), (0.12, peripheral)).split(1, 1)
    bent = ~dice.chance(0.55 + 0.35 * snapshot)
    barrel = bent * dice.triangular(-0.16, 0.04, 0.36) * (85 / fov).clamp(max=1)
    ripple = torch.where(ordinary, bent * dice.normal(0, 0.005), wide_ripple)
    return torch.where(ordinary, PINHOLE_SHAPE - barrel, wide_shape), ripple.clamp(-0.1, 0.06)


def _fit_coefficients(shape: Tensor, ripple: Tensor, theta: Tensor) -> Tensor:
    """Return the fisheye coefficients (B, 4, 1, 1) of a rippled curve. They, not the curve, are the true lens."""
    theta, shares = theta.double(), _shares(theta.device)
    smooth = shape_curve(shape.double(), theta * shares)
    radius = smooth * (1 + ripple * (smooth / smooth[..., -1:]) ** 4)
    scaled = (_series_fitter(theta.device)[:, None] * (radius / theta - shares)).sum(3, keepdim=True)
    return (scaled / theta ** torch.arange(2, 10, 2, device=theta.device).view(4, 1, 1)).float()


@cache
def _series_fitter(device: torch.device) -> Tensor:
    """Return the matrix (4, FIT_POINTS) that fits the powers 3, 5, 7 and 9 to values at `_shares`."""
    return torch.linalg.pinv(_shares(torch.device("cpu"))[:, None] ** torch.arange(3, 11, 2)).to(device)


def _shares(device: torch.device) -> Tensor:
    return torch.arange(1, FIT_POINTS + 1, dtype=torch.float64, device=device) / FIT_POINTS


def _law(k: Tensor) -> Fisheye:
    """Return lenses of unit focal length, for their radii and angles."""
    return Fisheye(1, 1, 1.0, 1.0, 0.0, 0.0, tuple(k.split(1, 1)))


def _least_squares(first: Tensor, second: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Return the a and b (..., 1) for which a first + b second is nearest to `wanted` (..., N)."""

    def inner(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(-1, keepdim=True)

    overlap = inner(first, second) / inner(first, first)
    rest = second - overlap * first
    b = inner(rest, wanted) / inner(rest, rest)
    return inner(first, wanted) / inner(first, first) - overlap * b, b
