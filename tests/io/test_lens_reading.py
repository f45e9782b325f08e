"""Reading the lens files that people have."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from fisheyerec import Fisheye, FisheyeError, Pinhole, Radial, load_lens
from fisheyerec.geometry import lens_models as models
from tests.helpers import SHARED, WIDE, needs_shared, save_picture

FRAME = (640, 480, 400.0, 401.0, 324.0, 236.0)
K, D4, D5 = [400, 0, 324, 0, 401, 236, 0, 0, 1], [-0.2, 0.05, 0.001, -2e-05], [-0.2, 0.05, 0.001, -2e-05, 0.01]
BROWN, FISHEYE = models.BrownConrady(*FRAME, tuple(D5)), Fisheye(*FRAME, tuple(D4))
SIZE, FOUR = "image_width: 640\nimage_height: 480\n", "k1: -0.2, k2: 0.05, p1: 0.001, p2: -2e-05"
CENTRE = '"fx": 400, "fy": 401, "cx": 324, "cy": 236'
FILES = {
    "ROS with a fifth zero": (
        f"{SIZE}camera_matrix: {{data: {K}}}\ndistortion_model: equidistant\nD: {[*D4, 0]}",
        FISHEYE,
    ),
    "ROS with skew": (
        f"{SIZE}K: {[400, -0.5, *K[2:]]}\ndistortion_model: equidistant\nD: {D4}",
        replace(FISHEYE, skew=-0.5),
    ),
    "ROS 2 echo": (
        f"height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: {D5}\nk: {K}\nroi:\n  width: 0\n---\nwidth: 6",
        BROWN,
    ),
    "ROS 2 in Python": (
        f"sensor_msgs.msg.CameraInfo(height=480, width=640, distortion_model='plumb_bob', d=array('d', {D5}), "
        "k=array([400.,   0., 324.,   0., 401.,\n  236., 0., 0., 1.]), roi=RegionOfInterest(height=0, width=0))",
        BROWN,
    ),
    "ROS INI": (
        "[image]\n\n; size\nwidth\n640\n\nheight\n480\n\n[narrow_stereo]\n\ncamera matrix\n400 0 324\n0 401 236\n"
        "0 0 1\n\ndistortion\n-0.2 0.05 0.001 -2e-05 0.01\n\nrectification\n1 0 0\n0 1 0\n0 0 1\n",
        BROWN,
    ),
    "OpenCV 2": (
        f"%YAML:1.0\nimage_Width:640\nimage_Height:480\nCamera_Matrix: !!opencv-matrix\n\tdata: {K}\ndistCoeffs: {D5}",
        BROWN,
    ),
    "OpenCV's JSON": (
        f'{{\n"w": 640, "h": 480\n// flags: +fix_skew\n, "fisheye_model": 1, "K": {K}, "D": {D4}}}',
        FISHEYE,
    ),
    "a matrix alone": (f"{SIZE}K: {K}", Pinhole(*FRAME)),
    "omnidir": (f"{SIZE}camera_matrix: {K}\ndistortion_coefficients: {D4}\nxi: 1.2", models.Mei(*FRAME, (1.2, *D4))),
    "nested": (f"left: {{rig: 1, camera: {{size: 640x480, mtx: {K}, dist: [{D5}]}}}}", BROWN),
    "Python's tags": (f"DIM: !!python/tuple [640, 480]\nK: {K}\nD: {D5}", BROWN),
    "EuRoC": (
        "%YAML:1.0\nresolution: [640, 480]\ncamera_model: pinhole\nintrinsics: [400, 401, 324, 236] #fu\n"
        f"distortion_model: radial-tangential\ndistortion_coefficients: {D4}",
        replace(BROWN, k=tuple(D4)),
    ),
    "Kalibr's omni": (
        "cam0: {camera_model: omni, intrinsics: [1.2, 400, 401, 324, 236], resolution: [640, 480]}",
        models.Mei(*FRAME, (1.2,)),
    ),
    "Basalt": (
        f'{{"value0": {{"intrinsics": [{{"camera_type": "ds", "intrinsics": {{{CENTRE}, "xi": -0.2, "alpha": 0.6}}}}],'
        '"resolution": [[640, 480]]}}',
        models.DoubleSphere(*FRAME, (-0.2, 0.6)),
    ),
    "camera-intrinsic-model": (
        f'{{"EUCM": {{{CENTRE}, "alpha": 0.6, "beta": 1.1, "width": 640, "height": 480}}}}',
        models.ExtendedUnified(*FRAME, (0.6, 1.1)),
    ),
    "VINS's Mei": (
        f"%YAML:1.0\n---\nmodel_type: MEI\n{SIZE}mirror_parameters: {{xi: 1.2}}\ndistortion_parameters: {{{FOUR}}}\n"
        "projection_parameters: {gamma1: 400, gamma2: 401, u0: 324, v0: 236}",
        models.Mei(*FRAME, (1.2, *D4)),
    ),
    "VINS's fisheye": (
        f"model_type: KANNALA_BRANDT\n{SIZE}"
        "projection_parameters: {k2: -0.2, k3: 0.05, k4: 0.001, k5: -2e-05, mu: 400, mv: 401, u0: 324, v0: 236}",
        FISHEYE,
    ),
    "ORB-SLAM3": (
        '%YAML:1.0\nCamera.type: "KannalaBrandt8"\nCamera.width: 640\nCamera.height: 480\nViewer.PointSize:2\n'
        + "".join(
            f"Camera1.{n}: {v}\n"
            for n, v in zip(["fx", "fy", "cx", "cy", "k1", "k2", "k3", "k4"], [*FRAME[2:], *D4], strict=True)
        ),
        FISHEYE,
    ),
    "named one by one": (f"{{model: pinhole, {CENTRE}, {FOUR}, k3: 0.01, width: 640, height: 480}}", BROWN),
    "nerfstudio's frames": (
        json.dumps({"w": 640, "h": 480, "frames": [{"fl_x": 400, "fl_y": 401, "cx": 324.5, "cy": 236.5}] * 2}),
        Pinhole(*FRAME),
    ),
    "py-OCamCalib": (
        '{"taylor_coefficient": [400, 0, -0.00125], "distortion_center": [324, 236],'
        '"stretch_matrix": [[1, 0], [0, 1.5]]}',
        models.Scaramuzza(640, 480, 400, 600, 324, 236, (0, -0.5)),
    ),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_kind_of_file_gives_its_lens(tmp_path, kind, encoding, newline):
    text, lens = FILES[kind]
    (tmp_path / "lens").write_text(text, encoding=encoding, newline=newline)
    assert load_lens(tmp_path / "lens", (640, 480)) == lens
    assert kind == "py-OCamCalib" or load_lens(tmp_path / "lens").size == (640, 480)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_we_read_what_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"lens{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("imageSize", np.array([640, 480], np.int32))
    storage.writeComment("flags: +fix_skew")
    storage.write("cameraMatrix", np.reshape(K, (3, 3)).astype(float))
    storage.write("distCoeffs", np.array([D5]))
    storage.release()
    assert load_lens(tmp_path / f"lens{suffix}") == BROWN


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".npz"])
@pytest.mark.parametrize(
    "size",
    [{key: [640, 480]} for key in ("DIM", "dim", "dim1", "image_size")]
    + [{"image_shape": [480, 640, 3]}, {"image_shape": [640, 480]}, {"width": 640, "height": 480}],
    ids=str,
)
def test_a_scripts_size_is_never_ignored(tmp_path, suffix, size):
    content, path = {"K": np.reshape(K, (3, 3)).tolist(), "D": [D5], **size}, tmp_path / f"lens{suffix}"
    if suffix == ".npz":
        np.savez(path, corners=np.array([[1], [2, 3]], object), **content)
    else:
        path.write_text(json.dumps(content) if suffix == ".json" else yaml.safe_dump(content))
    assert load_lens(path, (1280, 960)) == BROWN.resized(1280, 960)


def test_a_file_with_no_size_fits_only_a_picture_about_its_centre(cli):
    Path("lens.yaml").write_text(f"K: {K}\nD: {D5}")
    save_picture("right.png", np.zeros((480, 640), np.uint8))
    save_picture("larger.png", np.zeros((720, 960), np.uint8))
    assert cli("rectify", "right.png", "larger.png", "--lens", "lens.yaml").refused("larger.png", "no size", "960x720")
    assert Path("right_rectified.png").exists() and cli("convert", "lens.yaml").refused("--resolution")


@pytest.mark.parametrize("coefficients", [D4, [[value] for value in D4], [[0]] * 4])
def test_four_coefficients_with_no_model_are_asked_about(cli, coefficients):
    Path("lens.yaml").write_text(f"{SIZE}K: {K}\nD: {coefficients}")
    save_picture("in.png", np.zeros((480, 640), np.uint8))
    assert cli("rectify", "in.png", "--lens", "lens.yaml").refused("ambiguous", "--lens-model")
    assert cli("rectify", "in.png", "--lens", "lens.yaml", "--lens-model", "fisheye").status == 0
    assert (
        load_lens("lens.yaml", model="brown-conrady").ordinary and not load_lens("lens.yaml", model="fisheye").ordinary
    )


def test_four_coefficients_that_only_a_fisheye_has_are_read_so_and_said(cli):
    Path("lens.yaml").write_text(f"{SIZE}K: {K}\nD: [-0.25, 0.6, -1.9, 2.1]")
    ran = cli("convert", "lens.yaml")
    assert "opencv_fisheye" in ran.out and "only a fisheye" in ran.err


def test_a_stated_model_may_not_contradict_the_file(cli):
    Path("lens.yaml").write_text(f"{SIZE}K: {K}\nD: {D5}\ndistortion_model: plumb_bob")
    assert cli("convert", "lens.yaml", "--lens-model", "fisheye").refused("brown_conrady")


@pytest.mark.parametrize(
    ("flag", "data", "lens"),
    [
        (1, D4, FISHEYE),
        (0, [0.0] * 5, Pinhole(*FRAME)),
        (0, [0.0] * 5 + [0.1, 0.02, 0.0], Radial(*FRAME, (0.1, 0.02))),
    ],
)
def test_our_first_releases_opencv_files_load(tmp_path, flag, data, lens):
    text = f"%YAML:1.0\n---\n{SIZE}fisheye_model: {flag}\n"
    text += f"camera_matrix: !!opencv-matrix\n  rows: 3\n  cols: 3\n  dt: d\n  data: {K}\n"
    text += f"distortion_coefficients: !!opencv-matrix\n  rows: {len(data)}\n  cols: 1\n  dt: d\n  data: {data}\n"
    (tmp_path / "lens.yaml").write_text(text)
    assert lens.shift_to(load_lens(tmp_path / "lens.yaml")) < 1e-9


def gyroflow_lens(tmp_path, coefficients, **more):
    parameters = {"camera_matrix": np.reshape(K, (3, 3)).tolist(), "distortion_coeffs": coefficients}
    profile = {"calib_dimension": {"w": 640, "h": 480}, "fisheye_params": parameters, "digital_lens": None, **more}
    (tmp_path / "profile.json").write_text(json.dumps(profile))
    return load_lens(tmp_path / "profile.json")


def test_gyroflows_profiles_mean_what_they_do_in_gyroflow(tmp_path):
    assert gyroflow_lens(tmp_path, [0, 0, 0, 0], distortion_model=None) == Pinhole(640, 480, 400, 401, 319.5, 239.5)
    assert gyroflow_lens(tmp_path, D5, distortion_model="opencv_standard", asymmetrical=True) == BROWN
    stretched = gyroflow_lens(tmp_path, D4, input_vertical_stretch=1.333, input_horizontal_stretch=0.0)
    assert stretched == Fisheye(640, 360, 400, 401 * 0.75, 319.5, 179.5, tuple(D4))


def test_several_cameras_need_a_choice(tmp_path):
    (tmp_path / "cameras.txt").write_text("# two\n1 NEW 64 48 50\n2 SIMPLE_RADIAL_FISHEYE 64 48 30 32 24 0.1\n")
    (tmp_path / "stereo.yml").write_text(f"{SIZE}M1: {K}\nD1: {D5}\nM2: {K}\nD2: [0, 0, 0, 0, 0]")
    for path in (tmp_path, tmp_path / "stereo.yml"):
        with pytest.raises(FisheyeError, match="cameras 1, 2"):
            load_lens(path)
    assert load_lens(f"{tmp_path}/cameras.txt#2").k == (0.1,) and load_lens(f"{tmp_path}/stereo.yml#1") == BROWN


def test_our_file_ignores_unknown_keys_and_their_encoding(tmp_path):
    text = json.dumps(WIDE.to_dict() | {"note": "caméra", "K": 1, "D": 2}, indent=1, ensure_ascii=False)
    (tmp_path / "lens.json").write_text(text, encoding="cp1252", newline="\r\n")
    assert load_lens(tmp_path / "lens.json") == WIDE


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"model": "opencv_fisheye"', "JSON is broken at line 1.*Kalibr"),
        ("a: [1, 2\nb: 3", "YAML is broken at line 2"),
        ('{"model": "opencv_fisheye"}', "no width"),
        ("K: [9, 0, 0, 0, 9, 0, 4, 3, 1]\nD: [0, 0, 0, 0]\nresolution: [8, 6]", "transposed"),
        (f"K: {[0] * 9}\nD: []", "not been calibrated"),
        (f"K: {K}\nD: [a, b]", "must be finite numbers"),
        (f"K: {K}\nmy_distortions: {D5}", "not a lens file"),
        ("hello", "not a lens file.*COLMAP.*ROS.*WoodScape"),
        ('{"name": "a package"}', "not a lens file"),
        ("\x89PNG\0\0: [", "not a lens file"),
        ("1 OPENCV 64 48 50 50 32 24 -0.2", "has 8 parameters, not 5"),
        ("cam0: {camera_model: omni, distortion_model: fov, intrinsics: [1, 2, 3, 4, 5]}", "omni-fov"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.lens").write_text(text)
    with pytest.raises(FisheyeError, match=f"^[^\n]*bad.lens.*{cause}[^\n]*$"):
        load_lens(tmp_path / "bad.lens")


@needs_shared
@pytest.mark.parametrize(
    ("names", "pixel"),
    [
        ("ros_skew.yaml", (444.62, 316.88)),
        ("ros_five.yaml ros2_echo.yaml camel_case.yaml transforms.json", (444.79, 316.88)),
        ("thin_prism.txt", (444.83, 316.88)),
        ("kalibr_fov.yaml", (488.76, 352.51)),
        ("kalibr_radtan.yaml brown_four.yaml", (530.85, 380.56)),
        ("gyroflow_stretch.json", (701.24, 380.37)),
    ],
)
def test_reported_files_land_their_ray(names, pixel):
    for name in names.split():
        model = "brown-conrady" if "brown" in name else None
        lens = load_lens(SHARED.parent / "cases" / "lenses" / name, fallback_size=(640, 480), model=model)
        assert lens.project(np.array([0.6, 0.4, 1]))[0] == pytest.approx(pixel, abs=0.01)
