"""Each model against its owner's code, or else against the formula in its owner's paper or source."""

from dataclasses import replace

import cv2
import numpy as np
import pycolmap
import pytest

from fisheyerec import Radial, load_lens
from fisheyerec.geometry.arrays import rays_at
from tests.helpers import EXAMPLES

RAYS = 2.5 * rays_at(np.linspace(0.01, 1.0, 60), np.arange(60))
WIDE_RAYS = 2.5 * rays_at(np.linspace(0.01, 1.7, 60), np.arange(60))
STILL = np.zeros(3), np.zeros(3)


def matrix(lens):
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])


def assert_lands(lens, rays, pixels):
    np.testing.assert_allclose(lens.project(rays)[0], pixels, atol=1e-3)
    np.testing.assert_allclose(lens.unproject(pixels)[0], rays / np.linalg.norm(rays, axis=1, keepdims=True), atol=1e-6)


def on_plane(lens, x, y):
    return np.column_stack([lens.fx * x + lens.cx, lens.fy * y + lens.cy])


@pytest.mark.parametrize("skew", [0, -0.5])
def test_fisheye_matches_opencv(skew):
    lens = replace(EXAMPLES["opencv_fisheye"], skew=skew)
    pixels = cv2.fisheye.projectPoints(RAYS[None], *STILL, matrix(lens), np.array(lens.k), alpha=skew / lens.fx)[0][0]
    assert_lands(lens, RAYS, pixels)


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_brown_conrady_matches_opencv(count):
    lens = replace(EXAMPLES["brown_conrady"], k=EXAMPLES["brown_conrady"].k[:count])
    assert_lands(lens, RAYS, cv2.projectPoints(RAYS, *STILL, matrix(lens), np.array(lens.k))[0][:, 0])


def test_radial_matches_opencvs_rational_model():
    lens = Radial.centred(640, 480, (0.2, -0.03, 0.01))
    assert_lands(
        lens, RAYS[:45], cv2.projectPoints(RAYS[:45], *STILL, matrix(lens), np.r_[np.zeros(5), lens.k])[0][:, 0]
    )


@pytest.mark.parametrize("model", [name for name in pycolmap.CameraModelId.__members__ if name != "INVALID"])
@pytest.mark.parametrize("sign", [1, -1])
def test_every_colmap_model_matches_colmap(tmp_path, model, sign):
    camera = pycolmap.Camera.create_from_model_name(1, model, 300, 640, 480)
    usual = {"f": 300, "fx": 300, "fy": 305, "cx": 322, "cy": 236, "omega": 0.9, "alpha": 0.6, "beta": 1.1}
    usual |= {"w": 640, "h": 480, "k": 0.05 * sign}
    names = camera.params_info.replace(" ", "").split(",")
    camera.params = [usual.get(name, sign * 0.004 * np.cos(index)) for index, name in enumerate(names)]
    reconstruction = pycolmap.Reconstruction()
    reconstruction.add_camera(camera)
    (reconstruction.write_text if sign > 0 else reconstruction.write_binary)(tmp_path)
    assert_lands(load_lens(tmp_path), RAYS, camera.img_from_cam(RAYS) - 0.5)


def test_the_sphere_models_match_their_papers():
    (x, y, z), distance = WIDE_RAYS.T, np.linalg.norm(WIDE_RAYS, axis=1)
    lens = EXAMPLES["ucm"]
    depth = lens.k[0] * distance + (1 - lens.k[0]) * z
    assert_lands(lens, WIDE_RAYS, on_plane(lens, x / depth, y / depth))

    xi, alpha = (lens := EXAMPLES["double_sphere"]).k
    depth = alpha * np.sqrt(x**2 + y**2 + (xi * distance + z) ** 2) + (1 - alpha) * (xi * distance + z)
    assert_lands(lens, WIDE_RAYS, on_plane(lens, x / depth, y / depth))

    xi, *distortion = (lens := EXAMPLES["mei"]).k
    shifted = np.column_stack([x, y, z + xi * distance])
    assert_lands(lens, WIDE_RAYS, cv2.projectPoints(shifted, *STILL, matrix(lens), np.array(distortion))[0][:, 0])


def test_woodscape_matches_its_source(tmp_path):
    (tmp_path / "lens.json").write_text(
        """{"intrinsic": {"aspect_ratio": 1.01, "cx_offset": 4, "cy_offset": -3, "height": 966.0, "width": 1280.0,
        "k1": 340, "k2": -30, "k3": 48, "k4": -7, "model": "radial_poly", "poly_order": 4}, "name": "FV"}"""
    )
    (x, y, z), lateral = WIDE_RAYS.T, np.hypot(*WIDE_RAYS.T[:2])
    scale = np.polyval([-7, 48, -30, 340, 0], np.arctan2(lateral, z)) / lateral
    assert_lands(
        load_lens(tmp_path / "lens.json"), WIDE_RAYS, np.column_stack([643.5 + scale * x, 479.5 + 1.01 * scale * y])
    )


def test_scaramuzza_matches_ocamcalibs_source(tmp_path):
    (tmp_path / "calib_results.txt").write_text(
        "#polynomial coefficients for the DIRECT mapping function\n\n5 -200 0 1.7e-03 -9e-07 5e-09\n\n#inverse\n\n"
        "2 300 150\n\n#center: row and column\n\n236 322\n\n#affine c, d, e\n\n1.01 0.004 -0.003\n\n#size\n\n480 640\n"
    )
    pixels = np.random.default_rng(0).uniform(0, [640, 480], (50, 2))
    down, right = np.linalg.solve([[1.01, 0.004], [-0.003, 1]], (pixels[:, ::-1] - (236, 322)).T)
    backward = np.polyval([5e-9, -9e-7, 1.7e-3, 0, -200], np.hypot(down, right))
    assert_lands(load_lens(tmp_path / "calib_results.txt"), np.column_stack([right, down, -backward]), pixels)
