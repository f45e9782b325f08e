"""The painter's parts in order: from dice to draws, and from draws to pictures and their labels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.data.batch import MAP_STRIDE, PARSING_STRIDE, Batch, Cues, TrueLens, view_batch
from fisheyerec.data.dice import Dice
from fisheyerec.data.painter import light, sensor
from fisheyerec.data.painter.body import NO_BODY, Body, draw_body, paint_body, reflect, surface_of
from fisheyerec.data.painter.camera import Camera, draw_camera
from fisheyerec.data.painter.panels import Panel, draw_board, draw_ground, paint_panel
from fisheyerec.data.painter.scenery import Scenery, Seen, Subject, draw_scenery, look
from fisheyerec.data.painter.vectors import canvas, norm, within
from fisheyerec.data.panorama_lines import CURVED, STRAIGHT
from fisheyerec.data.sources import classes_only
from fisheyerec.models.rectification_layer import RectificationLayer

OVERSAMPLING = 2  # against aliasing, where a wide lens shrinks its source
PHOTO_RAY_WEIGHT = 0.1  # a photo's own focal length is unknown, so it teaches straightness and little else


class Truth(NamedTuple):
    """What follows from the camera, as `Batch` and `Cues` have it."""

    lens: TrueLens
    parameters: Tensor
    code: Tensor
    view_focal: Tensor


class Draws(NamedTuple):
    camera: Camera
    scenery: Scenery
    ground: Panel
    board: Panel
    body: Body
    exposure: light.Exposure
    rim: light.Rim
    sensor: sensor.Sensor
    truth: Truth


def draw(dice: Dice, subject: Subject, size: int, view_size: int) -> Draws:
    camera = draw_camera(dice, subject.photo, subject.snapshot, size)
    scenery = draw_scenery(dice, subject, camera)
    return Draws(
        camera=camera,
        scenery=scenery,
        ground=draw_ground(dice, scenery.to_world, ~subject.photo),
        board=draw_board(dice, camera.theta, ~subject.photo),
        body=draw_body(dice, camera),
        exposure=light.draw_exposure(dice),
        rim=light.draw_rim(dice),
        sensor=sensor.draw_sensor(dice, camera),
        truth=Truth(camera.true_lens(size), camera.paper_parameters(size), camera.code(), camera.view_focal(view_size)),
    )


def paint(buffer: Tensor, draws: Draws, noise_table: Tensor, size: int, view_size: int) -> Batch:
    """Make the samples from the pool's `buffer`. The ground truth is each picture rectified with its true lens."""
    seen, on_body = _paint_world(buffer, draws, size)
    fisheye, inside, stamp = _photograph(draws, seen.colour, sensor.noise_of(draws.sensor, noise_table, size))
    scene = inside & ~stamp & ~on_body
    labels, edges, truth = seen.labels * scene, seen.edges * scene, draws.truth
    classes, lens, view = classes_only(labels), truth.lens.batched(size), view_batch(truth.view_focal, view_size)
    photo, middle = draws.scenery.photo.flatten(), PARSING_STRIDE // 2
    cues = Cues(
        code=truth.code,
        down=draws.scenery.to_world[:, 1],
        from_panorama=(~photo).float(),
        inside=_shares(inside),
        scene=_shares(scene),
        straight=_shares(edges == STRAIGHT),
        curved=_shares(edges == CURVED),
        parsing=labels[:, 0, middle::PARSING_STRIDE, middle::PARSING_STRIDE].long(),
    )
    return Batch(
        fisheye=fisheye,
        labels=classes[:, 0].long(),
        target=RectificationLayer()(fisheye, lens, view),
        target_labels=RectificationLayer("nearest")(classes.float(), lens, view)[:, 0].long(),
        lens=truth.lens,
        frame=(size * draws.camera.frame).round().flatten(1),
        parameters=truth.parameters,
        view_focal=truth.view_focal,
        ray_weight=torch.where(photo, PHOTO_RAY_WEIGHT, 1.0),
        picture=(size * draws.camera.picture).round().flatten(1),
        cues=cues,
    )


def _paint_world(buffer: Tensor, draws: Draws, size: int) -> tuple[Seen, Tensor]:
    """Return what the lens sees of the scenery, the panels and the body, and where the body is (B, 1, S, S)."""
    camera, scenery = draws.camera, draws.scenery
    offsets = camera.offsets(canvas(OVERSAMPLING * size, buffer.device))
    mirrored = (2 * camera.rim / norm(offsets) - 1).clamp(0.5, 1)  # beyond the rim, the barrel mirrors the scene
    rays = camera.rays(offsets * torch.where(camera.circle, mirrored, 1.0))

    surface = surface_of(draws.body, rays)
    on_body = surface.depth > 0
    # A photo ends at the frame, so it has nothing to reflect.
    at_other = torch.where(on_body, draws.body.mirrors_other | scenery.photo, scenery.in_wedge(rays))
    colour, labels, edges = look(buffer, scenery, reflect(draws.body, surface, rays), at_other)
    for panel in (draws.ground, draws.board):
        if _is_absent(panel.from_camera):
            continue
        colour, covered = paint_panel(panel, colour, rays, hidden=on_body)
        labels, edges = labels * ~covered, edges * ~covered
    if not _is_absent(draws.body.cosine != NO_BODY):
        colour = paint_body(draws.body, surface, colour)
    colour = functional.avg_pool2d(colour, OVERSAMPLING)
    labels, edges, on_body = (plane[..., ::OVERSAMPLING, ::OVERSAMPLING] for plane in (labels, edges, on_body))
    return Seen(colour, labels, edges), on_body


def _is_absent(marks: Tensor) -> bool:
    """Say whether no sample has a part, so that painting it can be skipped. A GPU or a compiler is not asked."""
    return marks.device.type == "cpu" and not torch.compiler.is_compiling() and not marks.any()


def _photograph(draws: Draws, image: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the finished pictures (B, 3, S, S), what is inside their rim and bars, and where their time stamp is."""
    camera, positions = draws.camera, canvas(image.shape[-1], image.device)
    offsets, flare = light.rim_offsets(draws.rim, camera, positions), light.flare_of(draws.exposure, positions)
    radius = norm(offsets)
    image = light.expose(draws.exposure, image, positions, radius, flare)
    image = light.paint_rim(draws.rim, image, offsets, camera.circle, flare)
    image = sensor.degrade(draws.sensor, image, radius, noise)
    image, stamp = sensor.paint_stamp(draws.sensor, image, positions, noise)
    inside = within(positions, camera.picture / 2) & ~(camera.circle & (radius > 1))
    return sensor.paint_frame(draws.sensor, camera, image, positions), inside, stamp


def _shares(mask: Tensor) -> Tensor:
    """Reduce (B, 1, S, S) to a map (B, S / MAP_STRIDE, S / MAP_STRIDE)."""
    return functional.avg_pool2d(mask.float(), MAP_STRIDE)[:, 0]
