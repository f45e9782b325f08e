"""360 cameras: finding both lenses, and stitching them."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fisheyerec import FisheyeError, Rectifier, calibrate, find_gravity, load_lens, rectify, write_lens
from fisheyerec.geometry.arrays import rays_at
from fisheyerec.geometry.lens_models import Equirectangular
from fisheyerec.geometry.levelling import Attitude
from fisheyerec.geometry.orientation import turn_between
from tests.helpers import CIRCULAR, psnr, read_frames, save_picture, write_clip
from tests.rigs import degrees_between, dual_lens, tilted
from tests.tools import ffprobe, needs_exiftool, needs_ffmpeg, tags

LENS = dual_lens()
SPHERE = Equirectangular(1040, 520, 1040 / np.pi / 2, 520 / np.pi, 519.5, 259.5)
SEAM = rays_at(np.full(72, np.pi / 2), np.radians(np.arange(72) * 5))


def darkened(image, factor=0.75):
    return np.hstack([image[:, :520], (image[:, 520:] * factor).round().astype(np.uint8)])


@pytest.mark.parametrize("lens", [LENS, dual_lens(roll=90.0, stacked=True)], ids=["side by side", "stacked and turned"])
def test_both_lenses_are_found_and_meet_at_the_seam(lens):
    found = calibrate(tilted(lens))
    first, second = (found.unproject(half.sight(SEAM)[0])[0] for half in lens.halves)
    assert found.model == "dual_fisheye" and found.confidence.level != "low"
    assert degrees_between(first, second).mean() < 0.15


def test_frames_pool_although_some_are_black():
    found = calibrate([np.zeros((520, 1040, 3), np.uint8), tilted(LENS), tilted(LENS, 10.0, 5.0)])
    rays = rays_at(np.linspace(0, 3, 50), np.arange(50))
    assert degrees_between(found.unproject(LENS.project(rays)[0])[0], rays).mean() < 1


@pytest.mark.parametrize(("yaw", "cause"), [(27.0, "stereo"), (140.0, "do not match")])
def test_circles_that_are_not_back_to_back_are_not_stitched(cli, yaw, cause):
    save_picture("pair.png", np.hstack([tilted(CIRCULAR), tilted(CIRCULAR, 0.0 if yaw < 90 else 40.0, yaw=yaw)]))
    assert cli("rectify", "pair.png").refused(cause)


def test_rims_that_cannot_be_traced_are_still_two(cli, monkeypatch):
    monkeypatch.setattr("fisheyerec.calibration.two_circles.find_rim", lambda grey: None)
    image = tilted(LENS)
    assert calibrate(image, "lines").model == "dual_fisheye"
    assert cli("rectify", save_picture("in.png", image), "--lens", "equidistant:190").refused("two image circles")


def test_it_saves_resizes_and_turns_like_any_lens(tmp_path):
    write_lens(LENS, tmp_path / "lens.json")
    assert load_lens(tmp_path / "lens.json") == LENS
    rays = rays_at(np.linspace(0, 3.1, 60), np.arange(60))
    pixels, valid = LENS.project(rays)
    assert valid.all()
    np.testing.assert_allclose(LENS.unproject(torch.tensor(pixels))[0], rays, atol=1e-6)
    np.testing.assert_allclose(LENS.resized(2080, 1040).project(rays)[0], 2 * pixels + 0.5, atol=1e-6)
    np.testing.assert_allclose(
        LENS.turned(turn_between(1, 3)).project(rays * (-1, -1, 1))[0], (1039, 519) - pixels, atol=1e-6
    )
    with pytest.raises(FisheyeError, match="no dual_fisheye"):
        write_lens(LENS, tmp_path / "lens.yaml", "ros")
    with pytest.raises(FisheyeError, match="rotation"):
        load_lens(LENS.to_dict() | {"lenses": [{}, {}]})


@pytest.mark.parametrize(
    "as_input", [np.asarray, lambda image: torch.tensor(image).permute(2, 0, 1), lambda image: image * np.uint16(1)]
)
def test_the_default_is_the_whole_sphere_at_one_exposure(as_input):
    result = np.asarray(rectify(as_input(darkened(tilted(LENS))), LENS))
    assert psnr(np.moveaxis(result, 0, -1) if len(result) == 3 else result, tilted(SPHERE)) > 31


def test_a_misfit_at_the_seam_is_blended():
    stripes = np.tile(np.where(np.arange(520) % 40 < 20, 60, 200).astype(np.uint8)[:, None], (1, 1040))
    stripes[:, 520:] = 260 - stripes[:, 520:].astype(int)
    rectifier = Rectifier(LENS)
    across = np.s_[250:270, 770:790]
    assert np.abs(np.diff(rectifier(stripes)[across].astype(int))).max() < 60
    assert np.abs(np.diff(rectifier.labels(stripes)[across].astype(int))).max() == 140


def test_every_view_and_level_work_from_it():
    image = tilted(LENS, 10.0, 5.0)
    assert degrees_between(find_gravity(image, LENS).down, Attitude(10, 5).down) < 0.4
    assert psnr(rectify(image, LENS, level=True), tilted(SPHERE)) > 27
    for view in (
        {"fov": 100, "yaw": 90},
        {"projection": "stereographic", "pitch": -90},
        {"layout": "quad"},
        {"projection": "panorama"},
    ):
        assert Rectifier(LENS, **view).mask().all()


@needs_exiftool
def test_a_picture_tells_viewers_that_it_is_a_sphere(cli):
    write_lens(LENS, "lens.json")
    save_picture("in.jpg", tilted(LENS))
    cli("rectify", "in.jpg", "-o", "sphere.jpg", "--lens", "lens.json")
    cli("rectify", "sphere.jpg", "-o", "flat.jpg", "--radial", 0.1)
    stated = tags("sphere.jpg")
    assert (stated["XMP-GPano:ProjectionType"], stated["XMP-GPano:FullPanoWidthPixels"]) == ("equirectangular", 1040)
    assert b"equirectangular" not in Path("flat.jpg").read_bytes() and Image.open("sphere.jpg").size == (1040, 520)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_clip_is_stitched_and_marked(cli, suffix):
    write_lens(LENS, "lens.json")
    write_clip("in.mp4", [darkened(tilted(LENS))] * 5, audio=1)
    assert cli("rectify", "in.mp4", "-o", f"out{suffix}", "--lens", "lens.json").status == 0
    assert psnr(read_frames(f"out{suffix}")[4].to_ndarray(format="rgb24"), tilted(SPHERE)) > 29
    assert "equirectangular" in str(ffprobe(f"out{suffix}")["streams"][0])
