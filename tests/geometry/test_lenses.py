import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fisheyerec import Fisheye, FisheyeError, Pinhole, Radial
from fisheyerec.geometry.cameras import Cylindrical, Equirectangular, Mercator, Stereographic
from fisheyerec.geometry.conversion import CLASSIC_TYPES, classic_lens, convert, lens_from_dict, lens_type
from fisheyerec.geometry.division import Division
from tests.helpers import WIDE

FRAME = (640, 480, 250.0, 252.0, 318.0, 243.0)
cameras = st.one_of(
    st.builds(lambda *k: Fisheye(*FRAME, k), *(st.floats(-limit, limit) for limit in (0.3, 0.05, 0.01, 0.002))),
    st.builds(lambda *k: Radial(*FRAME, k), st.floats(-0.4, 0.6), st.floats(-0.1, 0.1)),
    st.builds(lambda k: Division(*FRAME, (k,)), st.floats(-0.5, -0.01)),
    st.sampled_from([kind(*FRAME) for kind in (Pinhole, Stereographic, Cylindrical, Equirectangular, Mercator)]),
)
PIXELS = np.random.default_rng(0).uniform(0, [640, 480], (300, 2))


def rays_at(theta, turn=0.7):
    return np.stack([np.sin(theta) * np.cos(turn), np.sin(theta) * np.sin(turn), np.cos(theta)], -1)


@given(cameras)
def test_pixels_survive_a_round_trip(camera):
    rays, valid = camera.unproject(PIXELS)
    pixels, _ = camera.project(rays)
    assert valid.sum() > 20 and np.isfinite(rays).all()
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1, atol=1e-9)
    np.testing.assert_allclose(pixels[valid], PIXELS[valid], atol=1e-3)


@given(cameras)
def test_torch_agrees_with_numpy(camera):
    for expected, found in zip(camera.unproject(PIXELS), camera.unproject(torch.from_numpy(PIXELS)), strict=True):
        np.testing.assert_allclose(found.numpy(), expected, atol=1e-6)


def matrix(lens):
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])


def test_fisheye_matches_opencv():
    lens, rays = Fisheye(*FRAME, (0.05, -0.01, 0.003, -0.0004)), rays_at(np.linspace(0, 1.5, 50))
    expected = cv2.fisheye.projectPoints(rays[None], np.zeros(3), np.zeros(3), matrix(lens), np.array(lens.k))[0][0]
    np.testing.assert_allclose(lens.project(rays)[0], expected, atol=1e-6)


def test_radial_matches_opencvs_rational_model():
    lens, rays = Radial.centred(640, 480, (0.2, -0.03, 0.01)), rays_at(np.linspace(0, 0.8, 50))
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix(lens), np.r_[np.zeros(5), lens.k])[0][:, 0]
    np.testing.assert_allclose(lens.project(rays)[0], expected, atol=1e-6)


def test_rays_behind_the_camera_project_and_return():
    lens, rays = Fisheye(*FRAME, (0.01,)), rays_at(np.radians([100, 120, 150]))
    pixels, valid = lens.project(rays)
    assert valid.all()
    np.testing.assert_allclose(lens.unproject(pixels)[0], rays, atol=1e-9)


def test_nothing_is_valid_past_the_fold_or_the_image_circle():
    folding = Fisheye(*FRAME, (-1 / 3,))  # its slope is zero at one radian
    assert folding.project(rays_at(np.array([0.98, 1.02])))[1].tolist() == [True, False]
    assert folding.unproject(np.array([[318 + 160.0, 243], [318 + 170.0, 243]]))[1].tolist() == [True, False]
    assert replace(WIDE, max_theta_deg=60).project(rays_at(np.radians([59, 61])))[1].tolist() == [True, False]


@pytest.mark.parametrize("kind", [Fisheye, Radial])
def test_unprojection_has_exact_gradients(kind):
    def unproject(pixels, values):
        return kind(640, 480, values[0], values[0], values[1], values[2], (values[3], values[4])).unproject(pixels)[0]

    values = torch.tensor([300, 320, 240, 0.05, -0.01], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(unproject, (torch.tensor(PIXELS[:4], requires_grad=True), values), rtol=1e-2)


@pytest.mark.parametrize("kind", CLASSIC_TYPES)
def test_classic_lenses_have_their_name_and_angle(kind):
    lens = classic_lens(kind, 170, 640, 480)
    assert lens_type(lens) == kind
    assert lens.fov_deg == pytest.approx(170, abs=0.1)


@pytest.mark.parametrize("lens", [Pinhole.centred(640, 480, 450.0), Radial.centred(640, 480, (0.1, 0.02))])
def test_conversion_keeps_the_pixels(lens):
    fisheye = lens_from_dict(lens.to_dict(model="opencv_fisheye"))
    np.testing.assert_allclose(fisheye.project(lens.unproject(PIXELS)[0])[0], PIXELS, atol=0.1)
    assert convert(fisheye, lens.model).k == pytest.approx(lens.k, abs=2e-3)


def test_a_conversion_that_would_move_pixels_is_refused():
    with pytest.raises(FisheyeError, match="cannot express"):
        convert(WIDE, "pinhole")


def test_resizing_keeps_rays_and_refuses_another_aspect():
    doubled = WIDE.resized(1280, 960)
    np.testing.assert_allclose(doubled.unproject(PIXELS * 2 + 0.5)[0], WIDE.unproject(PIXELS)[0], atol=1e-9)
    with pytest.raises(FisheyeError, match="aspect"):
        WIDE.resized(1920, 1080)


@pytest.mark.parametrize(
    "change", [{"fx": 0}, {"fy": math.nan}, {"k": [0] * 5}, {"k": "0"}, {"version": 2}, {"model": "ds"}, {"width": 1.5}]
)
def test_bad_lens_values_are_refused(change):
    with pytest.raises(FisheyeError):
        lens_from_dict(WIDE.to_dict() | change)


@given(st.integers(96, 9000), st.integers(96, 9000), st.floats(0.05, 1))
def test_a_lens_resizes_to_and_from_any_rounded_copy(width, height, scale):
    small = round(width * scale), round(height * scale)
    restored = Pinhole.centred(width, height, 500.0).resized(*small).resized(width, height)
    assert (restored.fx, restored.fy) == pytest.approx((500, 500))
