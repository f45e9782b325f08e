"""What the camera looks at, and from where: a photo, or a panorama with perhaps a wedge of another one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data import texels
from fisheyerec.data.batch import map_fields
from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.camera import Camera
from fisheyerec.data.painter.vectors import (
    ABOUT_X,
    ABOUT_Y,
    ABOUT_Z,
    compose,
    from_rows,
    scaling,
    transform,
    turn,
    unit,
)
from fisheyerec.data.pool import Held
from fisheyerec.geometry.lens_models import Equirectangular


class Subject(NamedTuple):
    shown: Held
    other: Held
    photo: Tensor  # (B, 1, 1, 1): whether `shown` is a photo
    snapshot: Tensor  # (B, 1, 1, 1): and one of the snapshots


class Source(NamedTuple):
    place: texels.Placement
    from_camera: Tensor  # (B, 3, 3): takes rays to a panorama's rays, or to a photo's homogeneous pixels


class Scenery(NamedTuple):
    to_world: Tensor  # (B, 3, 3): takes the camera's rays to a world whose y is down
    photo: Tensor  # (B, 1, 1, 1)
    shown: Source
    other: Source
    wedge: Tensor  # (B, 2, 3): the normals of the two planes between which `other` shows; zero for none
    other_gain: Tensor  # (B, 1, 1, 1)

    def in_wedge(self, rays: Tensor) -> Tensor:
        first, second = (transform(self.wedge, rays) > 0).split(1, 1)
        return first & second


class Seen(NamedTuple):
    colour: Tensor  # (B, 3, H, W)
    labels: Tensor  # (B, 1, H, W)
    edges: Tensor  # (B, 1, H, W), as in `panorama_lines`


def draw_scenery(dice: Dice, subject: Subject, camera: Camera) -> Scenery:
    to_world = _draw_pose(dice)
    shown, other = (compose(_draw_room(dice, held), to_world) for held in (subject.shown, subject.other))
    shown = torch.where(subject.photo[:, 0], _draw_crop(dice, subject.shown.place, camera), shown)
    wedged = dice.chance(0.45) & ~subject.photo
    wedge = compose(from_rows(*(_draw_wedge_side(dice) * wedged for _ in range(2))), to_world)
    sources = Source(subject.shown.place, shown), Source(subject.other.place, other)
    return Scenery(to_world, subject.photo, *sources, wedge, dice.normal(0, 0.15).exp())


def _draw_pose(dice: Dice) -> Tensor:
    level, downwards, anywhere = dice.normal(0, 12), dice.uniform(-60, -8), dice.uniform(-90, 90)
    from_ceiling, at_sky = dice.normal(-90, 7), dice.normal(90, 7)
    pitch = dice.among((0.5, level), (0.25, downwards), (0.12, anywhere), (0.1, from_ceiling), (0.03, at_sky))
    roll = dice.among((0.78, 0.0), (0.1, dice.pick({90: 1, 180: 1, 270: 1})), (0.12, dice.uniform(0, 360)))
    return compose(turn(ABOUT_X, pitch), turn(ABOUT_Z, roll + dice.normal(0, dice.pick({1.5: 1, 7: 1}))))


def _draw_room(dice: Dice, panorama: Held) -> Tensor:
    """Return the map (B, 3, 3) from the world to a panorama.

    Mirroring a room, or stretching it along its own axes, gives a new room whose lines are still straight and square.
    """
    x, y, z = dice.normal(0, dice.sometimes(0.65, 0.17), 3).split(1, 1)
    stretch = [dice.sign() * (x * panorama.square_walls).exp(), (0.8 * y).exp(), (z * panorama.square_walls).exp()]
    facing_a_wall = dice.pick({0: 1, 90: 1, 180: 1, 270: 1}) + dice.normal(0, 4)
    yaw = dice.sometimes(0.25, facing_a_wall, dice.uniform(0, 360))
    return compose(panorama.axes, scaling(torch.cat(stretch, 1)), turn(ABOUT_Y, yaw))


def _draw_wedge_side(dice: Dice) -> Tensor:
    """Return a plane's normal (B, 3, 1, 1). Most are upright, as the corner of a wall is."""
    x, y, z = dice.direction().split(1, 1)
    return unit(torch.cat([x, 0 * y, z], 1) + dice.sometimes(0.25, dice.direction()))


def _draw_crop(dice: Dice, photo: texels.Placement, camera: Camera) -> Tensor:
    """Return a homography (B, 3, 3) from rays to a photo's pixels, under which the photo's outline never shows."""
    mirror = dice.sign()
    one, zero = torch.ones_like(mirror), torch.zeros_like(mirror)
    spin = compose(scaling(torch.cat([mirror, one, one], 1)), turn(ABOUT_Z, dice.normal(0, 3)))
    lateral, depth = transform(spin, camera.outline()).split([2, 1], 1)
    plane = lateral / depth.clamp(min=0.1)
    low, high = plane.amin(3, keepdim=True), plane.amax(3, keepdim=True)
    room = torch.cat([photo.width, photo.height], 1) - 3
    focal = (room / (high - low)).amin(1, keepdim=True) * dice.uniform(0.88, 1)
    cx, cy = (1 - focal * low + dice.uniform(0, room - focal * (high - low), 2)).split(1, 1)
    rows = [focal, zero, cx], [zero, focal, cy], [zero, zero, one]
    return compose(from_rows(*(torch.cat(row, 1) for row in rows)), spin)


def look(buffer: Tensor, scenery: Scenery, rays: Tensor, at_other: Tensor) -> Seen:
    """Return what rays (B, 3, H, W) meet: in the other source where `at_other` (B, 1, H, W), else in the shown one."""

    def either(other: Tensor, shown: Tensor) -> Tensor:
        return torch.where(at_other, other, shown)

    place = map_fields(either, scenery.other.place, scenery.shown.place)
    x, y, z = either(*(transform(one.from_camera, rays) for one in (scenery.other, scenery.shown))).split(1, 1)
    width, height, flat = place.width.float(), place.height.float(), scenery.photo & ~at_other
    sphere = Equirectangular(0, 0, width / (2 * math.pi), height / math.pi, (width - 1) / 2, (height - 1) / 2)
    column, row = sphere.project_components(x, y, z)
    column, row = torch.where(flat, x / z.clamp(min=0.01), column), torch.where(flat, y / z.clamp(min=0.01), row)
    colour, labels = texels.sample(buffer, place, column, row, wrap=True)

    # A photo has no edge map after its texels, so it reads anything of its own and drops it.
    after = torch.where(scenery.photo, 0, place.height * place.width)
    edge_map = texels.Placement(place.start + after, place.height >> 1, place.width >> 1)
    edges = texels.fetch(buffer, edge_map, ((column + 0.5) / 2).floor(), ((row + 0.5) / 2).floor(), wrap=True)
    return Seen(torch.where(at_other, colour * scenery.other_gain, colour), labels, edges * ~scenery.photo)
