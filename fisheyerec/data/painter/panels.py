"""Flat patterned panels: paving on the ground, and a board held up to the camera."""

from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.vectors import ABOUT_Y, compose, dot, from_rows, transform, turn, unit

CHECKS, TILES, BRICKS = range(3)
BORDER = 1.08  # a plain margin ends here


class Panel(NamedTuple):
    """Fields are (B, 1, 1, 1) unless stated."""

    from_camera: Tensor  # (B, 3, 3): the homography from rays to a pattern that spans -1..1; zero for no panel
    cells: Tensor  # (B, 2, 1, 1), from the middle to each side
    pattern: Tensor
    dark: Tensor  # (B, 3, 1, 1)
    light: Tensor  # (B, 3, 1, 1)
    joint: Tensor  # its width, in cells
    opacity: Tensor


def draw_ground(dice: Dice, to_world: Tensor, allowed: Tensor) -> Panel:
    turned = compose(turn(ABOUT_Y, dice.sometimes(0.6, dice.uniform(0, 360))), to_world)
    east, down, north = turned[..., None, None].unbind(1)
    sides = dice.log_uniform(0.7, 8, 2)  # in heights of the camera
    rows = [(axis - dice.normal() * down) / side for axis, side in zip((east, north), sides.split(1, 1), strict=True)]
    present = allowed & dice.chance(0.25)
    return _draw_pattern(dice, from_rows(*rows, down) * present[:, 0], dice.log_uniform(1.2, 5) * sides, 0.25)


def draw_board(dice: Dice, theta: Tensor, allowed: Tensor) -> Panel:
    """`theta` is the camera's widest angle."""
    centre = unit(torch.cat([dice.normal(0, 0.28 * theta, 2), torch.ones_like(theta)], 1))
    normal = unit(centre + dice.normal(0, 0.35, 3))
    roughly_down = torch.cat([dice.normal(0, 0.4), dice.normal(1, 0.4), dice.normal(0, 0.4)], 1)
    across = unit(torch.linalg.cross(normal, roughly_down, dim=1))
    extent = dice.uniform(0.2, 0.9) * theta
    first, second = (
        (dot(centre, normal) * axis - dot(centre, axis) * normal) / extent
        for axis in (across, torch.linalg.cross(normal, across, dim=1))
    )
    homography = from_rows(first * dice.uniform(0.6, 1), second, normal) * (allowed & dice.chance(0.17))[:, 0]
    return _draw_pattern(dice, homography, dice.uniform(2.5, 5.5) * dice.uniform(0.7, 1.3, 2), 0.8)


def _draw_pattern(dice: Dice, from_camera: Tensor, cells: Tensor, least_opacity: float) -> Panel:
    return Panel(
        from_camera=from_camera,
        cells=cells * dice.uniform(0.6, 1),
        pattern=dice.pick({CHECKS: 0.45, TILES: 0.35, BRICKS: 0.2}),
        dark=dice.uniform(0, 0.45) * dice.uniform(0.7, 1, 3),
        light=dice.uniform(0.45, 1) * dice.uniform(0.8, 1, 3),
        joint=dice.log_uniform(0.04, 0.3),
        opacity=dice.uniform(least_opacity, 1),
    )


def paint_panel(panel: Panel, colour: Tensor, rays: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Paint over `colour` (B, 3, H, W), whose pixels are `rays`, unless `hidden`. Also returns where the panel is."""
    lateral, depth = transform(panel.from_camera, rays).split([2, 1], 1)
    position = lateral / depth.clamp(min=1e-4)
    outwards = position.abs().amax(1, keepdim=True)
    column, row = (position * panel.cells).split(1, 1)
    checks = _fraction((column.floor() + row.floor()) / 2) * 2
    column = column + (panel.pattern == BRICKS) * row.floor() / 2
    shade = 1 - 0.4 * _fraction(97 * torch.sin(7.13 * column.floor() + 3.71 * row.floor()))  # each tile has its own
    tiles = (torch.minimum(_fraction(column), _fraction(row)) > panel.joint) * shade
    lightness = torch.where(outwards > 1, 1.0, torch.where(panel.pattern == CHECKS, checks, tiles))
    covered = (outwards < BORDER) & (depth > 0.05) & ~hidden
    return colour.lerp(panel.dark.lerp(panel.light, lightness), covered * panel.opacity), covered


def _fraction(values: Tensor) -> Tensor:
    return values - values.floor()
