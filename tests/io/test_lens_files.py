import json
import subprocess
from dataclasses import replace
from shutil import which

import cv2
import numpy as np
import pycolmap
import pytest
import yaml
from PIL import Image

from fisheyerec import FisheyeError, Pinhole, Radial, load_lens, rectify, write_lens
from tests.helpers import WIDE, photograph, psnr

LENSES = [WIDE, Pinhole.centred(640, 480, 500.0), replace(Radial.centred(640, 480, (0.1, 0.02)), fx=520.0, fy=521.0)]
PIXELS = np.random.default_rng(0).uniform(0, [640, 480], (50, 2))


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
@pytest.mark.parametrize("format", ["json", "opencv", "ros", "colmap", "kalibr", "gyroflow"])
def test_every_format_gives_the_lens_back(tmp_path, lens, format):
    write_lens(lens, tmp_path / "lens", format)
    np.testing.assert_allclose(load_lens(tmp_path / "lens").project(lens.unproject(PIXELS)[0])[0], PIXELS, atol=0.05)


def test_opencv_reads_ours(tmp_path):
    write_lens(WIDE, tmp_path / "lens.yaml", "opencv")
    storage = cv2.FileStorage(str(tmp_path / "lens.yaml"), cv2.FILE_STORAGE_READ)
    assert storage.getNode("camera_matrix").mat().tolist() == [[275, 0, 323], [0, 275, 236], [0, 0, 1]]
    assert storage.getNode("distortion_coefficients").mat().tolist() == [[k] for k in WIDE.k]


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_we_read_opencvs(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"lens{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", np.array([[275.0, 0, 323], [0, 275, 236], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array(WIDE.k)[:, None])
    storage.release()
    assert load_lens(tmp_path / f"lens{suffix}") == WIDE


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_colmap_loads_ours_and_projects_alike(tmp_path, lens):
    write_lens(lens, tmp_path / "model", "colmap")
    model = pycolmap.Reconstruction(tmp_path / "model")
    np.testing.assert_allclose(model.cameras[1].img_from_cam(lens.unproject(PIXELS)[0]), PIXELS + 0.5, atol=1e-4)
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


def test_several_cameras_need_a_choice(tmp_path):
    (tmp_path / "cameras.txt").write_text(
        "# two\n1 PINHOLE 64 48 50 50 32 24\n2 SIMPLE_RADIAL_FISHEYE 64 48 30 32 24 0.1\n"
    )
    with pytest.raises(FisheyeError, match="1, 2"):
        load_lens(tmp_path)
    assert load_lens(f"{tmp_path}/cameras.txt#2").k == (0.1,)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = json.dumps(WIDE.to_dict() | {"note": "caméra"}, indent=1, ensure_ascii=False)
    (tmp_path / "lens.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_lens(tmp_path / "lens.json") == WIDE


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"model": "opencv_fisheye"', "not a valid"),
        ('{"model": "opencv_fisheye"}', "no width"),
        ("K: [9, 0, 0, 0, 9, 0, 4, 3, 1]\nD: [0, 0, 0, 0]\nresolution: [8, 6]", "transposed"),
        ("hello", "not a JSON"),
        ("1 OPENCV 64 48 50 50 32 24 -0.2 0.1 0.001 0", "OPENCV model"),
        ("cam0: {camera_model: omni, intrinsics: [1, 2, 3, 4, 5]}", "omni"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.lens").write_text(text)
    with pytest.raises(FisheyeError, match=f"bad.lens.*{cause}"):
        load_lens(tmp_path / "bad.lens")


@pytest.mark.skipif(not which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(
    "lens", ["equidistant:160", "equisolid:160", "stereographic:160", "orthographic:140", WIDE], ids=str
)
def test_ffmpeg_gives_our_picture(tmp_path, lens):
    lens, image = load_lens(lens, (640, 480)), cv2.GaussianBlur(photograph(WIDE), (0, 0), 2)
    Image.fromarray(image).save(tmp_path / "in.png")
    path = tmp_path / "it's a [folder], a;b:c 50%d" / "filter.txt"
    write_lens(lens, path, "ffmpeg")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in.png", "-vf", path.read_text(), "out.png"], cwd=tmp_path, check=True
    )
    assert psnr(np.asarray(Image.open(tmp_path / "out.png").convert("RGB")), rectify(image, lens)) > 33
