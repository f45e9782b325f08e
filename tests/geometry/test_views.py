import math

import numpy as np
import pytest

from fisheyerec import Fisheye, FisheyeError, Rectifier, View
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.classic import classic_lens
from fisheyerec.geometry.maps import MAP_TOLERANCE, Map
from fisheyerec.geometry.views import PROJECTIONS, kept_share, view_warp
from fisheyerec.geometry.warp import in_frame
from tests.helpers import CIRCULAR, WIDE

LENSES = [
    classic_lens("equisolid", 90, 320, 180),
    classic_lens("equidistant", 220, 240, 320, circular=True),
    Fisheye(320, 240, 200.0, 200.0, 150.0, 125.0, (0.1, -0.2)),  # folds inside its frame
]


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("projection", PROJECTIONS)
def test_default_framing_is_full_wide_and_unfolded(lens, projection):
    rectifier = Rectifier(lens, projection=projection)
    assert rectifier(np.full((lens.height, lens.width), 200, np.uint8)).min() >= 195
    assert kept_share(rectifier.warp) > 0.2
    located = rectifier.warp.locate(pixel_grid(*rectifier.size))[0]
    (ax, ay), (bx, by) = (
        np.moveaxis(np.diff(located, axis=axis)[: len(located) - 1, : located.shape[1] - 1], -1, 0) for axis in (1, 0)
    )
    assert (ax * by - ay * bx > 0).all()


def test_the_default_view_is_the_widest_without_blanks_up_to_135_degrees():
    assert Rectifier(LENSES[1]).camera.fov_deg == pytest.approx(135, abs=0.01)
    camera = Rectifier(LENSES[0]).camera
    across = math.degrees(2 * math.atan(160 / camera.fx))
    assert (camera.width, camera.height) == (320, 180)
    assert not Rectifier(LENSES[0], fov=across + 1).mask().all()


@pytest.mark.parametrize("projection", ["perspective", "cylindrical", "stereographic", "equirectangular"])
def test_framing_all_keeps_everything(projection):
    assert kept_share(view_warp(LENSES[0], View(projection, framing="all"))) == 1


def test_yaw_pitch_and_roll_turn_the_stated_way():
    def source_of(point, **view):
        return Rectifier(CIRCULAR, fov=60, size=(101, 101), **view).points(point, inverse=True)[0] - (310, 288)

    assert source_of([50, 50], yaw=20)[0] > 40
    assert source_of([50, 50], pitch=20)[1] < -40
    assert source_of([100, 50], roll=90)[1] > 40


def test_the_panorama_keeps_shapes_and_moves_its_seam():
    strip, turned = (Rectifier(CIRCULAR, projection="panorama", yaw=yaw) for yaw in (0, 90))
    width, height = strip.size
    rays = strip.camera.unproject(np.array([[9.0, 9], [10, 9], [9, 10], [9, height - 0.5]]))[0]
    assert np.linalg.norm(rays[1] - rays[0]) == pytest.approx(np.linalg.norm(rays[2] - rays[0]), rel=0.01)
    assert math.degrees(math.acos(rays[3, 1])) == pytest.approx(30, abs=0.5) and width > 3 * height
    np.testing.assert_allclose(turned.points([9, 9], True)[0], strip.points([9 + width / 4, 9], True)[0], atol=0.5)


@pytest.mark.parametrize("lens", [WIDE.resized(1920, 1440), CIRCULAR])
@pytest.mark.parametrize("view", [View(), View(framing="all"), View("equirectangular", 360, yaw=40), View("panorama")])
def test_the_interpolated_map_is_within_its_tolerance(lens, view):
    warp = view_warp(lens, view)
    size = warp.target.width, warp.target.height
    dense = Map(warp.locate, *size, (lens.width, lens.height)).dense()[::3, ::3]
    exact, valid = warp.locate(pixel_grid(*size)[::3, ::3])
    shown = valid & in_frame(exact, lens.width, lens.height)
    assert np.abs(dense - exact)[shown].max() <= MAP_TOLERANCE
    assert (in_frame(dense, lens.width, lens.height) != shown).mean() < 1e-4


@pytest.mark.parametrize("view", [{"fov": 180}, {"fov": math.nan}, {"size": (0, 4)}, {"projection": "x"}, {"yaw": 170}])
def test_impossible_views_are_refused(view):
    with pytest.raises(FisheyeError):
        Rectifier(WIDE, **view)


@pytest.mark.parametrize("size", [(1920, 1080), (3840, 2160), (4000, 3000)])
def test_few_cells_of_a_large_map_are_solved_pixel_by_pixel(size):
    warp = view_warp(classic_lens("equidistant", 150, *size), View())
    assert Map(warp.locate, *size, size).exact.mean() < 0.1
