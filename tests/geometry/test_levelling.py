"""Views of a camera whose attitude is known."""

import numpy as np
import pytest

from fisheyerec import FisheyeError, Rectifier, View, load_lens, rectify
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.rectification.warper import Warper
from tests.helpers import CIRCULAR, WIDE, smooth_noise

NARROW = load_lens("equidistant:110", (640, 480))


def world_axes(rectifier, mount):
    """The view's x, y and z as the columns of a matrix, in a world whose y is down."""
    return rotation_matrix(0, *Attitude.of_mount(mount)) @ rectifier.warp.rotation


def shows(rectifier, mount, world_rays):
    own = np.asarray(world_rays, float) @ rotation_matrix(0, *Attitude.of_mount(mount))
    return rectifier.points(rectifier.warp.source.project(own)[0])[0]


@pytest.mark.parametrize("mount", [(20, 8), (-35, -170), (0, 90)])
def test_an_attitude_and_its_gravity_give_each_other(mount):
    assert Attitude.of_down(Attitude(*mount).down) == pytest.approx(mount)


@pytest.mark.parametrize("lens", [WIDE, NARROW])
def test_level_keeps_the_aim_and_levels_the_horizon(lens):
    rectifier = Rectifier(lens, level=True, mount=(15, 8))
    left, right = shows(rectifier, (15, 8), [[-0.4, 0, 1], [0.4, 0, 1]])
    assert left[1] == pytest.approx(right[1]) and rectifier.mask().all()
    np.testing.assert_allclose(rectifier.points([lens.cx, lens.cy])[0], (319.5, 239.5), atol=1e-6)


@pytest.mark.parametrize("projection", ["perspective", "panini", "cylindrical"])
@pytest.mark.parametrize("lens", [WIDE, NARROW])
def test_upright_makes_verticals_parallel_and_keeps_the_subject(lens, projection):
    rectifier = Rectifier(lens, upright=True, mount=(25, -5), projection=projection)
    foot, top = shows(rectifier, (25, -5), [[0.4, 0, 1], [0.4, -0.7, 1]])
    (x, y), visible = rectifier.points([lens.cx, lens.cy])
    assert foot[0] == pytest.approx(top[0]) and visible and x == pytest.approx(319.5) and 90 < y < 390
    assert rectifier.mask().all()


def test_an_upright_frame_is_the_largest_with_no_blank():
    rectifier = Rectifier(NARROW, upright=True, mount=(25, 0))
    wider = 2 * np.degrees(np.arctan(320 / rectifier.camera.fx * 1.03))
    assert not Rectifier(NARROW, upright=True, mount=(25, 0), fov=wider).mask().all()


@pytest.mark.parametrize(("mount", "tilt"), [("ceiling", -40), ("sky", 40), ((-80, 130), -50), ((10, 4), 0)])
def test_pan_and_tilt_keep_a_view_upright(mount, tilt):
    rectifier = Rectifier(CIRCULAR, pan=60, tilt=tilt, mount=mount)
    (_, right_down, _), _, (_, ahead_down, _) = world_axes(rectifier, mount).T
    assert right_down == pytest.approx(0, abs=1e-9) and ahead_down == pytest.approx(-np.sin(np.radians(tilt)))
    assert world_axes(rectifier, mount)[1, 1] > 0 and rectifier.mask().all()


def test_a_slightly_crooked_ceiling_camera_keeps_its_heading():
    straight, crooked = (Rectifier(CIRCULAR, pan=90, tilt=-40, mount=mount) for mount in ("ceiling", (-89, 135)))
    np.testing.assert_allclose(straight.warp.rotation, crooked.warp.rotation, atol=0.02)


@pytest.mark.parametrize("mount", ["ceiling", "sky", "wall", (-75, 40), (-25, 6)])
def test_a_panorama_is_upright_and_filled(mount):
    rectifier = Rectifier(CIRCULAR, projection="panorama", mount=mount)
    assert world_axes(rectifier, mount)[1, 1] == pytest.approx(1) and rectifier.mask().mean() > 0.999
    span = np.degrees(rectifier.size[0] / rectifier.camera.fx)
    assert span == pytest.approx(360) if Attitude.of_mount(mount).is_steep else 120 < span < 200


@pytest.mark.parametrize("mount", ["ceiling", "sky", (-20, 3)])
@pytest.mark.parametrize("layout", ["quad", "double"])
def test_a_layout_is_upright_views_side_by_side(layout, mount):
    image, rectifier = smooth_noise(600, 600), Rectifier(CIRCULAR, layout=layout, mount=mount, size=(400, 240))
    result, mosaic = rectifier(image), rectifier.camera
    assert len(mosaic.tiles) == {"quad": 4, "double": 2}[layout] and (layout == "double" or rectifier.mask().all())
    headings = set()
    for index, tile in enumerate(mosaic.tiles):
        axes, (x, y) = rotation_matrix(0, *Attitude.of_mount(mount)) @ tile.rotation, mosaic.corner(index)
        assert axes[1, 0] == pytest.approx(0, abs=1e-9) and axes[1, 1] > 0
        alone = Warper(tile)(image)
        assert np.abs(result[y : y + len(alone), x : x + alone.shape[1]].astype(int) - alone).mean() < 1
        headings.add(round(np.degrees(np.arctan2(axes[0, 2], axes[2, 2]))))
    assert len(headings) == len(mosaic.tiles)


def test_fine_stripes_do_not_alias_in_a_layout():
    stripes = np.tile(np.uint8([0, 255]), (600, 300))
    assert rectify(stripes, CIRCULAR, layout="quad", mount="ceiling", size=(240, 180)).std() < 12


@pytest.mark.parametrize("view", [{}, {"layout": "quad", "mount": "ceiling", "size": (200, 160)}])
def test_a_kept_part_is_copied_pixel_for_pixel(view):
    image = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)
    result = rectify(image, CIRCULAR, keep=["0,0,120,20", (500, 570, 100, 30)], **view)
    np.testing.assert_array_equal(result[:20, :120], image[:20, :120])
    np.testing.assert_array_equal(result[-30:, -100:], image[-30:, -100:])


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        ({"level": True}, "give a mount"),
        ({"mount": "floor"}, "ceiling, wall, sky"),
        ({"mount": (100, 0)}, "PITCH,ROLL"),
        ({"layout": "six"}, "quad or double"),
        ({"layout": "double", "fov": 90}, "takes no"),
        ({"projection": "panorama", "tilt": 5}, "no tilt"),
        ({"keep": "1,2,3"}, "X,Y,W,H"),
        ({"keep": (0, 0, 700, 10)}, "outside"),
        ({"mount": "ceiling", "tilt": 60}, "outside the picture"),
    ],
)
def test_a_view_that_cannot_be_names_its_cause(view, cause):
    with pytest.raises(FisheyeError, match=cause):
        Rectifier(CIRCULAR, view=View(**view))
