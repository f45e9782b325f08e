"""Writing lens files, and reading them back with their owners' code where there is some."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pycolmap
import pytest
import tifffile
import yaml
from PIL import Image

from fisheyerec import FisheyeError, Pinhole, Radial, View, distort, load_lens, rectify, write_lens
from fisheyerec.geometry.lens_models import BrownConrady
from tests.helpers import EXAMPLES, WIDE, photograph, psnr, read_frames
from tests.tools import ffmpeg, ffprobe, needs_ffmpeg, numbered_clip

BARREL = replace(Radial.centred(640, 480, (0.1, 0.02)), fx=520.0, fy=521.0)
BROWN = BrownConrady(640, 480, 500.0, 502.0, 322.0, 236.0, (-0.2, 0.05, 0.001, -0.002))
LENSES = [WIDE, Pinhole.centred(640, 480, 500.0), BARREL, BROWN]
PIXELS = np.random.default_rng(0).uniform(0, [640, 480], (50, 2))


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
@pytest.mark.parametrize("format", ["json", "opencv", "ros", "colmap", "kalibr", "gyroflow", "nerfstudio"])
def test_every_format_gives_the_lens_back(tmp_path, lens, format):
    write_lens(lens, tmp_path / "lens", format)
    found = load_lens(tmp_path / "lens")
    assert (
        lens.shift_to(found) < ((0.2 if format == "kalibr" else 0.05) if lens is BARREL else 1e-6)
        and found.ordinary == lens.ordinary
    )


@pytest.mark.parametrize(
    ("format", "models"),
    [
        ("kalibr", "mei double_sphere eucm fov"),
        ("colmap", "thin_prism_fisheye fisheye624 fov division eucm"),
        ("opencv", "brown_conrady"),
    ],
)
def test_a_format_keeps_the_models_that_it_has(tmp_path, format, models):
    for model in models.split():
        write_lens(EXAMPLES[model], tmp_path / model, format)
        assert load_lens(tmp_path / model) == EXAMPLES[model]


def test_an_ordinary_lens_is_written_as_its_users_expect(cli):
    write_lens(Radial.centred(640, 480, (0.05,)), "lens.json")
    assert "plumb_bob" in cli("convert", "lens.json", "--format", "ros").out
    assert "OPENCV 640" in cli("convert", "lens.json", "--format", "colmap").out
    assert "fisheye_model: 0" in cli("convert", "lens.json", "--format", "opencv").out


def test_a_format_that_would_move_pixels_is_refused(cli):
    write_lens(replace(WIDE, skew=8.0), "lens.json")
    assert cli("convert", "lens.json", "--format", "colmap", "-o", "out").refused("cannot express", "px", "json")
    assert not Path("out").exists() and "275.0, 8.0" in cli("convert", "lens.json", "--format", "opencv").out


def test_colmap_can_be_one_text_file(cli):
    assert (
        cli("convert", "equidistant:150", "--resolution", "64x48", "--format", "colmap", "-o", "cameras.txt").status
        == 0
    )
    assert Path("cameras.txt").read_text().startswith("1 OPENCV_FISHEYE 64 48")
    assert cli("convert", "cameras.txt", "--format", "colmap", "-o", ".", "--overwrite").refused("input")


def test_gyroflow_does_not_take_an_equidistant_lens_for_a_pinhole(tmp_path):
    lens = load_lens("equidistant:150", (640, 480))
    write_lens(lens, tmp_path / "lens.json", "gyroflow")
    assert np.float32(json.loads((tmp_path / "lens.json").read_text())["fisheye_params"]["distortion_coeffs"]).any()
    assert lens.shift_to(load_lens(tmp_path / "lens.json")) < 1e-3


def test_the_camera_beside_a_result_is_a_whole_lens_file(cli):
    Image.fromarray(photograph(WIDE)).save("in.png")
    write_lens(WIDE, "lens.json")
    assert cli("distort", "in.png", "-o", "bent.png", "--lens", "lens.json", "--camera").status == 0
    assert load_lens("bent_camera.json") == WIDE
    assert cli("rectify", "in.png", "-o", "flat.png", "--radial", 0.1, "--fov", 80, "--camera").status == 0
    assert load_lens("flat_camera.json").focal_assumed


def test_colmap_gets_a_turned_lens_as_it_was_stored(tmp_path):
    write_lens(replace(BARREL, fy=560.0, orientation=6), tmp_path / "cameras.txt", "colmap")
    rays = replace(BARREL, fy=560.0).unproject(PIXELS)[0]
    stored = load_lens(tmp_path / "cameras.txt").project(rays[:, [1, 0, 2]] * (1, -1, 1))[0]
    np.testing.assert_allclose(stored, np.column_stack([PIXELS[:, 1], 639 - PIXELS[:, 0]]), atol=0.1)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".exr", ".tif"])
def test_stmaps_warp_both_ways(tmp_path, suffix):
    def through(path, image):
        if suffix == ".tif":
            red, green, _ = np.moveaxis(tifffile.imread(path), -1, 0)
        else:
            green, _, red = np.frombuffer(ffmpeg(f"-i {path} -f rawvideo -pix_fmt gbrpf32le -"), "<f4").reshape(
                3, 480, 640
            )
        return cv2.remap(image, red * 640 - 0.5, (1 - green) * 480 - 0.5, cv2.INTER_LINEAR)

    image = cv2.GaussianBlur(photograph(WIDE), (0, 0), 2)
    write_lens(WIDE, tmp_path / f"map{suffix}", "stmap", View(fov=100))
    assert psnr(through(tmp_path / f"map{suffix}", image), rectify(image, WIDE, fov=100)) > 50
    assert psnr(through(tmp_path / f"map_redistort{suffix}", image), distort(image, WIDE, fov=100)) > 35


def test_opencv_reads_ours(tmp_path):
    write_lens(WIDE, tmp_path / "lens.yaml", "opencv")
    storage = cv2.FileStorage(str(tmp_path / "lens.yaml"), cv2.FILE_STORAGE_READ)
    assert storage.getNode("camera_matrix").mat().tolist() == [[275, 0, 323], [0, 275, 236], [0, 0, 1]]
    assert storage.getNode("distortion_coefficients").mat().tolist() == [[k] for k in WIDE.k]


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_colmap_loads_ours_and_projects_alike(tmp_path, lens):
    write_lens(lens, tmp_path / "model", "colmap")
    model = pycolmap.Reconstruction(tmp_path / "model")
    np.testing.assert_allclose(model.cameras[1].img_from_cam(lens.unproject(PIXELS)[0]), PIXELS + 0.5, atol=0.05)
    model.write_binary(tmp_path)
    assert load_lens(tmp_path).cx == pytest.approx(lens.cx)
    with pytest.raises(FisheyeError, match="reconstruction"):
        write_lens(lens, tmp_path, "colmap", overwrite=True)


def test_ros_kalibr_and_gyroflow_have_their_documented_keys(tmp_path):
    for format in ("ros", "kalibr", "gyroflow"):
        write_lens(WIDE, tmp_path / format, format)
    ros, kalibr = (yaml.safe_load((tmp_path / name).read_text()) for name in ("ros", "kalibr"))
    assert ros["distortion_model"] == kalibr["cam0"]["distortion_model"] == "equidistant"
    assert ros["projection_matrix"] == {"rows": 3, "cols": 4, "data": [275, 0, 323, 0, 0, 275, 236, 0, 0, 0, 1, 0]}
    assert kalibr["cam0"]["intrinsics"] == [275, 275, 323, 236] and kalibr["cam0"]["resolution"] == [640, 480]
    profile = json.loads((tmp_path / "gyroflow").read_text())
    assert (
        profile["asymmetrical"] and profile["calibrator_version"] and profile["calib_dimension"] == {"w": 640, "h": 480}
    )


@needs_ffmpeg
@pytest.mark.parametrize(
    "lens",
    [
        "equidistant:160",
        "equisolid:160",
        "stereographic:160",
        "orthographic:140",
        "equidistant:220:circle",
        "equisolid:220:circle",
        WIDE,
        BROWN,
    ],
    ids=str,
)
def test_ffmpeg_gives_our_picture(tmp_path, lens):
    lens, image = (
        load_lens(lens, (640, 360) if isinstance(lens, str) else None),
        cv2.GaussianBlur(photograph(WIDE), (0, 0), 2),
    )
    image = image[: lens.height]
    Image.fromarray(image).save(tmp_path / "in.png")
    path = tmp_path / "it's a [folder], a;b:c 50%d" / "filter.txt"
    write_lens(lens, path, "ffmpeg")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in.png", "-vf", path.read_text(), "out.png"], cwd=tmp_path, check=True
    )
    assert psnr(np.asarray(Image.open(tmp_path / "out.png").convert("RGB")), rectify(image, lens)) > 33


@needs_ffmpeg
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p10le"])
def test_the_remap_filter_keeps_the_pixel_format_and_every_frame(cli, pixel_format):
    write_lens(WIDE.resized(128, 96), "filter.txt", "ffmpeg", View(size=(96, 64)))
    clip = numbered_clip("in.mp4", f"-pix_fmt {pixel_format}", 10)
    ffmpeg(f"-i {clip} -vf '{Path('filter.txt').read_text()}' out.mp4")
    assert ffprobe("out.mp4")["streams"][0]["pix_fmt"] == pixel_format
    assert [(frame.width, round(frame.time * 25)) for frame in read_frames("out.mp4")] == [(96, i) for i in range(10)]
