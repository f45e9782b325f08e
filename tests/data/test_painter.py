import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from fisheyerec.data.config import DataConfig
from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.camera import draw_camera
from fisheyerec.data.painter.scenery import look
from fisheyerec.data.painter.vectors import canvas, norm, transform, within
from fisheyerec.data.panorama_lines import CURVED, STRAIGHT, find_axes, find_lines, sphere
from fisheyerec.data.procedural import draw_scene
from fisheyerec.data.sources import OTHER
from fisheyerec.data.stream import Stream
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.coding import LensCode
from fisheyerec.geometry.rotations import rotation_matrix
from tests.helpers import save_picture, smooth_noise

SIZE = 32
CONFIG = DataConfig("lenses", None, None, SIZE, SIZE, 0.5, 1, 0)
SKY = 3


def stream(split="training", **folders):
    return Stream(replace(CONFIG, **{key: str(path) for key, path in folders.items()}), split, 0, torch.device("cpu"))


def draws_of(samples, count):
    numbers = np.arange(count)
    sources = samples.choose_sources(numbers)
    samples.pool.hold(sources)
    return samples.draw(numbers, sources)


@pytest.fixture(scope="module")
def cameras():
    no = torch.zeros(4000, 1, 1, 1, dtype=torch.bool)
    return draw_camera(Dice(torch.arange(4000), [0]), no, no, SIZE)


@pytest.fixture
def panoramas(tmp_path):
    """Sky above and OTHER below, with labels of half the size."""
    upper = np.broadcast_to(np.arange(64)[:, None] < 32, (64, 128))
    for name in "ab":
        save_picture(tmp_path / f"around/{name}.png", np.dstack([upper.astype(np.uint8) * 200] * 3))
        save_picture(
            tmp_path / f"around/annotations/{name}.png", np.where(upper, SKY, OTHER).astype(np.uint8)[::2, ::2]
        )
    return tmp_path / "around"


def test_every_pixel_is_painted_through_the_stated_lens(cameras):
    positions = canvas(SIZE, "cpu")
    offsets, lens = cameras.offsets(positions), cameras.true_lens(SIZE).batched(SIZE)
    shown = (within(positions, cameras.picture / 2) & (norm(offsets) < 0.999 * cameras.rim))[:, 0]
    pixels, valid = lens.project(cameras.rays(offsets).permute(0, 2, 3, 1))
    assert valid[shown].all() and (pixels - pixel_grid(SIZE, SIZE, pixels))[shown].abs().max() < 2e-5 * SIZE


def test_the_code_is_calibrations(cameras):
    lenses, codes = cameras.true_lens(SIZE), cameras.code()
    assert codes.isfinite().all() and cameras.paper_parameters(SIZE).isfinite().all()
    theirs = [LensCode.nearest(lenses.one(row, SIZE), 0.95 * SIZE * float(cameras.reach[row])) for row in range(50)]
    assert np.median(np.abs(codes[:50].numpy() - theirs), 0).max() < 0.003


def test_the_cameras_are_those_that_people_have(cameras):
    lens, (width, height) = cameras.true_lens(SIZE), cameras.frame.flatten(1).T
    assert (width > height).any() and (width < height).any() and (width == height).any()
    assert (cameras.picture < cameras.frame).any() and ((lens.k[:, 0] - 1 / 3).abs() < 0.01).any()
    assert not lens.has_circle.all() and lens.max_theta_deg[lens.has_circle].max() > 110
    assert math.log(1.35) < (lens.fx / lens.fy).log().abs().max() <= math.log(1.4)
    assert cameras.centre[lens.has_circle].abs().max() > 0.14


def test_a_photos_outline_never_shows(tmp_path):
    for name in "12":
        save_picture(tmp_path / f"{name}.png", smooth_noise(50, 30))
    draws = draws_of(stream(snapshots=tmp_path).samples, 300)
    x, y, z = transform(draws.scenery.shown.from_camera, draws.camera.outline()).unbind(1)
    assert (x / z > 0).all() and (x / z < 49).all() and (y / z > 0).all() and (y / z < 29).all()


def test_gravity_points_away_from_the_labelled_sky(panoramas):
    samples = stream(panoramas=panoramas).samples
    draws = draws_of(samples, 40)
    rays = draws.camera.rays(draws.camera.offsets(canvas(SIZE, "cpu")))
    seen = look(samples.pool.texels, draws.scenery, rays, torch.zeros_like(rays[:, :1], dtype=torch.bool))
    depth = transform(samples.paint(samples.pool.texels, draws).cues.down[:, None], rays)
    assert (seen.labels[depth < -0.1] == SKY).all() and (seen.labels[depth > 0.1] == OTHER).all()


def test_labels_keep_to_the_scene_and_to_training(panoramas):
    batch = stream(panoramas=panoramas).batch(range(40))
    cues = batch.cues
    assert set(batch.labels.unique().tolist()) == {0, SKY} and set(cues.parsing.unique().tolist()) == {0, SKY, OTHER}
    assert (cues.scene <= cues.inside).all() and (cues.scene < cues.inside).any()
    assert not batch.labels[:, ::4, ::4][cues.scene == 0].any() and batch.fisheye.isfinite().all()
    assert not stream("validation", panoramas=panoramas).batch(range(8)).labels.any()


def test_a_tilted_rooms_edges_give_its_axes():
    tilt, rays = rotation_matrix(25, 3, -2), sphere(1024, 512).unproject(pixel_grid(1024, 512))[0]
    grey = draw_scene(rays @ tilt.T, 1)[0][..., 1].copy()
    grey[np.hypot(*(pixel_grid(1024, 512) - (300, 256)).transpose(2, 0, 1)) < 40] = 0
    lines = find_lines(grey)
    axes, square = find_axes(lines)
    assert square and np.abs(tilt @ axes).max(1).min() > math.cos(math.radians(1.5))
    assert (lines.edges == STRAIGHT).mean() > 0.01 and (lines.edges[105:151, 127:173] == CURVED).any()
