import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from fisheyerec import FisheyeError, Pinhole, Radial, calibrate, load_lens, rectify
from fisheyerec.calibration.rim import find_rim
from fisheyerec.evaluation.lens_metrics import lens_errors
from tests.helpers import CIRCULAR, WIDE, photograph

RNG = np.random.default_rng(0)
HOPELESS = {
    "blank": np.full((300, 400, 3), 90, np.uint8),
    "noise": RNG.integers(0, 256, (300, 400, 3), np.uint8),
    "sky": cv2.resize(RNG.normal(180, 12, (3, 4, 3)), (800, 600), interpolation=cv2.INTER_CUBIC).astype(np.uint8),
    "tiny": RNG.integers(0, 256, (12, 16, 3), np.uint8),
    "pixel": np.zeros((1, 1, 3), np.uint8),
    "strip": RNG.integers(0, 256, (3, 2000, 3), np.uint8),
}


@pytest.mark.parametrize("lens", [WIDE, CIRCULAR], ids=["full", "circular"])
@pytest.mark.parametrize(("method", "bend", "ray"), [("auto", 0.4, 1), ("lines", 0.4, 1), ("network", 5, 8)])
def test_a_known_lens_is_recovered(lens, method, bend, ray):
    errors = lens_errors(lens, calibrate(photograph(lens), method))
    assert errors["bend"] < bend and errors["ray"] < ray


@pytest.mark.parametrize("surround", [0, 110, 255])
def test_the_rim_is_found_on_any_plain_surround(surround):
    rim = find_rim(photograph(CIRCULAR, surround=surround)[..., 0].copy())
    assert (*rim.centre, rim.radius) == pytest.approx((310, 288, 160 * CIRCULAR.radius_at(np.radians(95))), abs=2.5)
    assert calibrate(photograph(CIRCULAR, surround=surround)).max_theta_deg == pytest.approx(95, abs=3)


def test_pixels_are_taken_as_square_unless_the_picture_shows_otherwise():
    square, stretched = (calibrate(photograph(lens)) for lens in (WIDE, replace(WIDE, fy=292.0)))
    assert square.fy / square.fx == pytest.approx(1, abs=0.003)
    assert stretched.fy / stretched.fx == pytest.approx(292 / 275, abs=0.015)


@pytest.mark.parametrize("k1", [0.12, -0.08])
def test_barrel_and_pincushion_come_back_as_a_radial_lens(k1):
    truth = replace(Radial.centred(640, 480, (k1, 0.0)), fx=520.0, fy=520.0)
    found = calibrate(photograph(truth))
    assert isinstance(found, Radial) and found.k[0] == pytest.approx(k1, abs=0.03)
    assert lens_errors(truth, found)["bend"] < 0.3


def test_an_ordinary_photo_is_left_as_it_is(cli):
    image = photograph(Pinhole.centred(640, 480, 480.0))
    Image.fromarray(image).save("in.jpg")
    assert "left as it is" in cli("rectify", "in.jpg", "-o", "out.jpg").err
    assert Path("out.jpg").read_bytes() == Path("in.jpg").read_bytes()
    np.testing.assert_array_equal(rectify(image), image)


@pytest.mark.parametrize("change", [np.fliplr, np.rot90, lambda image: cv2.resize(image, None, fx=1.6, fy=1.6)])
def test_mirroring_turning_and_resizing_keep_the_lens(change):
    original, changed = calibrate(photograph(WIDE)), calibrate(change(photograph(WIDE)))
    low, high = changed.confidence.fov_interval_deg
    assert low <= original.fov_deg <= high


def test_every_form_of_the_same_picture_gives_the_same_lens(tmp_path):
    image = photograph(WIDE)
    Image.fromarray(image).save(tmp_path / "a.png")
    forms = [image, [image], tmp_path / "a.png", tmp_path, Image.fromarray(image), torch.tensor(image).permute(2, 0, 1)]
    assert len({calibrate(form) for form in forms}) == 1
    assert calibrate(image / 255).fx == pytest.approx(calibrate(image).fx, rel=0.01)


def test_pooling_narrows_the_interval_and_needs_one_size():
    frames = [photograph(WIDE), photograph(WIDE, yaw=70.0), photograph(WIDE, seed=4)]
    assert calibrate(frames).confidence.bend_px < calibrate(frames[0]).confidence.bend_px
    with pytest.raises(FisheyeError, match=r"600x600.*640x480"):
        calibrate([frames[0], photograph(CIRCULAR)])


@pytest.mark.parametrize("name", HOPELESS)
@pytest.mark.parametrize("method", ["auto", "lines", "network"])
def test_a_hopeless_picture_gets_a_finite_lens_and_no_warp(cli, name, method):
    lens = calibrate(HOPELESS[name], method)
    assert lens.confidence.level == "low" and load_lens(lens.to_dict("opencv_fisheye")).fx > 0
    Image.fromarray(HOPELESS[name]).save("in.png")
    assert cli("rectify", "in.png", "--method", method).refused("in.png", "more frames", "--lens")
    assert not Path("in_rectified.png").exists()


def test_the_commands_report_and_draw(cli):
    Image.fromarray(photograph(WIDE)).save("in.png")
    ran = cli("calibrate", "in.png", "--edges", "edges.png")
    assert "degrees" in ran.err and "high confidence" in ran.err
    assert load_lens(json.loads(ran.out)).confidence.level == "high"
    assert (np.asarray(Image.open("edges.png"))[..., 2] > 200).mean() > 0.005
    assert cli("rectify", "in.png", "-o", "out.png", "--compare", "--parsing").status == 0
    assert Image.open("out_compare.jpg").size == (1288, 480) and len(Image.open("out_parsing.png").getcolors()) > 1


def test_same_lens_gives_a_folder_one_camera(cli):
    Path("card").mkdir()
    for name, image in (("a", photograph(WIDE)), ("b", photograph(WIDE, yaw=70.0)), ("dark", 0 * photograph(WIDE))):
        Image.fromarray(image).save(f"card/{name}.png")
    assert cli("rectify", "card", "--same-lens", "--camera").status == 0
    cameras = [path.read_text() for path in Path("card_rectified").glob("*_camera.json")]
    assert len(cameras) == 3 and len(set(cameras)) == 1


def test_a_colmap_camera_describes_the_picture_as_stored(cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(photograph(WIDE)).save("in.png", exif=exif)
    assert cli("calibrate", "in.png", "--format", "colmap", "-o", "model").status == 0
    assert lens_errors(WIDE, load_lens("model"))["bend"] < 0.5
