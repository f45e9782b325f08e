"""What carries the camera, such as a car: a glossy, curved shape at the picture's edge, with strips of trim."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.camera import Camera
from fisheyerec.data.painter.vectors import dot, from_rows, norm, ramp, transform

NO_BODY = 9.0  # a cosine that no ray reaches


class Body(NamedTuple):
    """A cap of the sphere of rays, dented by three waves. Fields are (B, 1, 1, 1) unless stated."""

    axis: Tensor  # (B, 3, 1, 1)
    cosine: Tensor  # of the cap's radius
    waves: Tensor  # (B, 3, 3): a direction times a frequency, for each
    phases: Tensor  # (B, 3, 1, 1)
    swell: Tensor  # (B, 3, 1, 1): how far each wave moves the outline
    wobble: Tensor  # how far they bend the reflection
    gloss: Tensor
    mirrors_other: Tensor  # it reflects the other source, and not the scene
    colour: Tensor  # (B, 3, 1, 1)
    shading: Tensor
    shadow_width: Tensor
    trim_depth: Tensor  # (B, 2, 1, 1), as are the next two
    trim_width: Tensor
    trim_gain: Tensor


class Surface(NamedTuple):
    depth: Tensor  # (B, 1, H, W): how far a ray is inside the outline; negative outside
    waves: Tensor  # (B, 3, H, W)


def draw_body(dice: Dice, camera: Camera) -> Body:
    bearing = dice.sometimes(0.65, dice.normal(math.pi / 2, 0.2), dice.uniform(0, 2 * math.pi))  # mostly below
    towards = torch.cat([bearing.cos(), bearing.sin()], 1)
    edge = camera.theta_at(norm(camera.offsets(towards * camera.picture / 2)))
    radius = dice.uniform(0.35, 1.75)
    off_axis = edge * dice.uniform(0.35, 0.97) + radius
    return Body(
        axis=torch.cat([off_axis.sin() * towards, off_axis.cos()], 1),
        cosine=dice.sometimes(torch.where(camera.theta > 0.9, 0.5, 0.08), radius.cos(), NO_BODY),
        waves=from_rows(*(dice.direction() * dice.log_uniform(1.5, 9) for _ in range(3))),
        phases=dice.uniform(0, 2 * math.pi, 3),
        swell=dice.log_uniform(0.01, 0.16, 3) * radius.sin(),
        wobble=dice.log_uniform(0.04, 0.7),
        gloss=dice.uniform() ** 1.5,
        mirrors_other=dice.chance(0.35),
        colour=dice.uniform() ** 1.7 * (1 - dice.uniform(count=3) * dice.pick({0.15: 3, 0.8: 1})),
        shading=dice.uniform(0, 0.6),
        shadow_width=dice.log_uniform(0.003, 0.04),
        trim_depth=dice.log_uniform(0.01, 0.4, 2),
        trim_width=dice.log_uniform(0.003, 0.06, 2),
        trim_gain=dice.uniform(-1, 1, 2) * dice.chance(0.7, 2),
    )


def surface_of(body: Body, rays: Tensor) -> Surface:
    waves = torch.sin(transform(body.waves, rays) + body.phases)
    return Surface(dot(body.axis, rays) - body.cosine + dot(body.swell, waves), waves)


def reflect(body: Body, surface: Surface, rays: Tensor) -> Tensor:
    """Bend those of the rays (B, 3, H, W) that hit the body."""
    return torch.where(surface.depth > 0, rays - 2 * surface.depth * body.axis + body.wobble * surface.waves, rays)


def paint_body(body: Body, surface: Surface, colour: Tensor) -> Tensor:
    """Paint over `colour` (B, 3, H, W), which holds the reflection where the body is."""
    depth, (first, second, third) = surface.depth, surface.waves.split(1, 1)
    wavy_depth = depth + 0.03 * first * depth.clamp(min=0).sqrt()
    trim = dot(body.trim_gain, ramp(4 - 4 * (wavy_depth - body.trim_depth).abs() / body.trim_width))
    lacquer = (body.colour * (1 + body.shading * (second * third - 0.3))).lerp(colour, body.gloss)
    shadow = 1 - 0.6 * ramp(1 - depth.abs() / body.shadow_width)
    return torch.where(depth > 0, lacquer * (1 + trim) + 0.15 * trim.clamp(min=0), colour) * shadow
