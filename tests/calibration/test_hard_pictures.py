"""Pictures that invite a confident wrong answer."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from fisheyerec import Fisheye, Pinhole, Rectifier, calibrate, load_lens, rectify
from fisheyerec.calibration.verdict import Findings, judge
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.rotations import rotation_matrix
from tests.helpers import CIRCULAR, SHARED, WIDE, needs_shared, photograph

CLEAR = Findings(
    distortion=20,
    expected_bend=0.5,
    gain=200,
    straight_length=5,
    curved_share=0.1,
    has_rim=False,
    readable=True,
    network_says="wide",
    network_gain=lambda: 0,
)


def clouds(width, height, seed=0):
    noise = np.random.default_rng(seed).normal(150, 25, (12, 12, 1)) + np.array([-20, 0, 40])
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def scattered_cards(width=800, height=450):
    """Straight edges in no particular direction, which say nothing of the focal length."""
    rng, image = np.random.default_rng(3), np.full((height, width, 3), (170, 140, 110), np.uint8)
    for _ in range(25):
        corners = rng.uniform(0, [width, height]) + rng.normal(0, 45, (3, 2))
        cv2.fillPoly(image, [(16 * corners).astype(np.int32)], rng.uniform(0, 255, 3).tolist(), cv2.LINE_AA, 4)
    return cv2.GaussianBlur(image, (0, 0), 0.7)


@pytest.mark.parametrize(
    ("change", "distorted", "level"),
    [
        ({}, True, "high"),
        ({"expected_bend": 2}, True, "medium"),
        ({"expected_bend": 9}, True, "low"),
        ({"curved_share": 0.7}, True, "low"),
        ({"gain": 4}, True, "low"),
        ({"gain": 4, "distortion": 1}, True, "high"),
        ({"gain": 4, "has_rim": True}, True, "medium"),
        ({"gain": 0, "distortion": 1, "network_gain": lambda: -20}, False, "high"),
        ({"gain": 4, "network_says": "ordinary"}, False, "medium"),
        ({"network_says": "ordinary", "expected_bend": 3}, False, "medium"),
        ({"network_says": "ordinary"}, True, "high"),
        ({"network_says": None, "gain": 1, "distortion": 0.3}, False, "high"),
        ({"network_says": None, "gain": 1, "distortion": 0.3, "straight_length": 0}, True, "low"),
        ({"gain": 0, "distortion": 0.2, "has_rim": True, "network_says": "ordinary"}, False, "high"),
    ],
)
def test_a_lens_must_be_earned(change, distorted, level):
    verdict = judge(replace(CLEAR, **change))
    assert (verdict.distorted, verdict.level, verdict.reason is not None) == (distorted, level, level == "low")


@settings(max_examples=6)
@given(st.floats(np.log(128), np.log(8000)), st.sampled_from([1, 4 / 3, 3 / 2, 16 / 9, 3 / 4]))
@example(np.log(6000), 3 / 2)
@example(np.log(4056), 4056 / 3040)
@example(np.log(8688), 3 / 2)
@example(np.log(128), 4 / 3)
def test_a_picture_of_any_size_gets_its_lens(log_width, aspect):
    width = round(np.exp(log_width))
    height = min(max(round(width / aspect), 96), 5792)
    truth = Fisheye(640, round(640 * height / width), 300.0, 300.0, 320.0, 320.0 * height / width, (0.01,))
    lens = calibrate(cv2.resize(photograph(truth), (width, height), interpolation=cv2.INTER_AREA if width < 640 else 1))
    assert (lens.width, lens.height) == (width, height)
    refused = lens.confidence.level == "low"
    assert width < 300 if refused else lens_errors(truth.stretched(width, height), lens)["bend"] < max(1, 500 / width)


def test_halves_that_disagree_lower_the_confidence():
    other = replace(WIDE, k=(0.1, 0.0, 0.0, 0.0))
    spliced = np.hstack([photograph(WIDE)[:, :320], photograph(other)[:, 320:]])
    honest, doubtful = calibrate(photograph(WIDE)).confidence, calibrate(spliced).confidence
    assert honest.level == "high" and doubtful.bend_px > 3 * honest.bend_px


@pytest.mark.parametrize("method", ["auto", "lines"])
def test_a_circle_of_sky_is_answered_from_its_rim(method):
    inside = CIRCULAR.unproject(pixel_grid(600, 600))[1]
    lens = calibrate(clouds(600, 600) * inside[..., None], method)
    low, high = lens.confidence.fov_interval_deg
    assert lens.confidence.level == "medium" and low < 190 < high and high - low > 25
    assert (lens.cx, lens.cy) == pytest.approx((310, 288), abs=6)


@pytest.mark.parametrize("method", ["auto", "lines"])
def test_the_bands_of_a_sky_are_not_lines(method):
    sky = np.linspace((70, 130, 230), (130, 180, 250), 480)[:, None].repeat(640, 1).astype(np.uint8)
    sky = cv2.imdecode(cv2.imencode(".jpg", sky, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)
    assert calibrate(sky, method).confidence.level == "low"


@pytest.mark.parametrize("method", ["auto", "lines"])
def test_an_ordinary_photo_cut_to_a_circle_is_no_fisheye(method):
    inside = CIRCULAR.unproject(pixel_grid(600, 600))[1]
    assert isinstance(calibrate(photograph(Pinhole.centred(600, 600, 400.0)) * inside[..., None], method), Pinhole)


def test_star_trails_are_not_believed():
    rays = WIDE.unproject(pixel_grid(640, 480))[0] @ rotation_matrix(20, -35, 0)
    rings = np.random.default_rng(0).random(400) ** 4
    trails = (40 + 200 * np.interp(np.arccos(rays[..., 2].clip(-1, 1)), np.linspace(0, 2.4, 400), rings)).astype(
        np.uint8
    )
    assert calibrate(trails).confidence.level == "low"


@pytest.mark.parametrize(("level", "pad"), [(0, (60, 60, 0, 0)), (16, (0, 0, 110, 110)), (255, (30, 70, 30, 30))])
def test_bars_and_mats_are_not_picture(level, pad):
    top, bottom, left, right = pad
    image = np.pad(photograph(WIDE) // 2 + 60, ((top, bottom), (left, right), (0, 0)), constant_values=level)
    lens = load_lens(calibrate(image).to_dict())
    assert lens.picture_box == (left, top, left + 640, top + 480) and lens.fov_deg == pytest.approx(WIDE.fov_deg, abs=4)
    assert (lens.cx, lens.cy) == pytest.approx((WIDE.cx + left, WIDE.cy + top), abs=3)
    result = rectify(image, lens)
    assert result.min() > 50 and result.max() < 200


@pytest.mark.parametrize("ratio", [0.75, 1 / 1.2, 16 / 15])
def test_pixels_that_are_not_square_are_found(ratio):
    truth = Fisheye(800, 480, 350.0, 350.0 * ratio, 402.0, 238.0, (0.01,))
    lens = calibrate(photograph(truth))
    assert lens.fy / lens.fx == pytest.approx(ratio, rel=0.015) and lens_errors(truth, lens)["bend"] < 0.4


def test_an_oval_rim_is_a_rim():
    truth = Fisheye(704, 576, 168.0, 183.0, 350.0, 290.0, (0.0,), 90.0)
    lens = calibrate(photograph(truth))
    assert (lens.fx, lens.fy, lens.max_theta_deg) == pytest.approx((168, 183, 90), rel=0.03)
    assert Rectifier(lens, projection="stereographic")(photograph(truth)).max(2).min() > 0


def test_a_guessed_focal_length_says_so_wherever_it_goes(cli):
    Image.fromarray(scattered_cards()).save("in.png")
    lens = calibrate("in.png")
    low, high = lens.confidence.fov_interval_deg
    assert isinstance(lens, Pinhole) and lens.focal_assumed and low < 55 and high > 109
    assert "focal length is a guess" in cli("calibrate", "in.png", "-o", "lens.json").err
    for format in ("opencv", "colmap", "ros", "kalibr", "gyroflow"):
        assert "is a guess" in cli("convert", "lens.json", "--format", format).err


@pytest.mark.parametrize(
    "tags",
    [
        {Base.FocalLengthIn35mmFilm: 50},
        {Base.FocalLength: 25.0, Base.FocalPlaneXResolution: 2121.0, Base.FocalPlaneResolutionUnit: 3}
        | {Base.ExifImageWidth: 4000, Base.ExifImageHeight: 2250},
    ],
)
def test_exif_gives_an_undistorted_lens_its_focal_length(tmp_path, tags):
    exif = Image.Exif()
    exif[IFD.Exif] = tags
    Image.fromarray(scattered_cards()).save(tmp_path / "in.png", exif=exif.tobytes())
    lens = calibrate(tmp_path / "in.png")
    assert lens.fx == pytest.approx(50 / 43.27 * lens.diagonal, rel=0.02) and not lens.focal_assumed


def test_the_parsing_is_blank_outside_the_scene(cli):
    Image.fromarray(photograph(CIRCULAR)).save("in.png")
    view = "--projection", "equirectangular", "--fov", 220
    assert cli("rectify", "in.png", "--lens", "equidistant:220:diagonal", *view, "--parsing").status == 0
    labels, black = np.asarray(Image.open("in_rectified_parsing.png")), np.asarray(Image.open("in_rectified.png")) == 0
    surround = cv2.erode(black.all(2).astype(np.uint8), np.ones((25, 25), np.uint8)) > 0
    assert surround.mean() > 0.1 and not labels[surround].any() and {1, 4} <= set(np.unique(labels))


@needs_shared
def test_the_wild_pictures_that_were_wrong():
    haze, table, trails = (calibrate(Path(SHARED, f"wild/fisheye/{n}.jpg")) for n in ("021", "024", "023"))
    assert haze.confidence.level == "medium" and haze.fov_deg > 150
    assert table.max_theta_deg is None and trails.confidence.level == "low"
