from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fisheyerec import Rectifier, find_gravity, write_lens
from fisheyerec.calibration.guess import load_guesser
from fisheyerec.geometry.levelling import Attitude
from tests.helpers import CIRCULAR, EXAMPLES, SHARED, WIDE, needs_shared, psnr, save_picture, write_clip
from tests.rigs import degrees_between, tilted


@pytest.mark.parametrize("attitude", [(20.0, 7.0), (-30.0, -15.0)])
@pytest.mark.parametrize("lens", [None, WIDE, EXAMPLES["mei"]], ids=["blind", "given", "decentred"])
def test_gravity_is_found_within_its_error(lens, attitude):
    gravity = find_gravity(tilted(lens or WIDE, *attitude), lens)
    assert degrees_between(gravity.down, Attitude(*attitude).down) < min(gravity.error_deg, 0.4 if lens else 1)
    assert gravity.is_sure and (gravity.pitch, gravity.roll) == pytest.approx(attitude, abs=1)


def test_lines_improve_on_the_network():
    image, truth = tilted(WIDE, 20.0, 7.0), Attitude(20, 7).down
    assert (
        degrees_between(find_gravity(image, WIDE).down, truth)
        < degrees_between(load_guesser().guess(image).down, truth) / 2
    )


def test_a_fixed_camera_gives_one_answer_and_a_moving_one_is_not_levelled(cli):
    write_lens(WIDE, "lens.json")
    fixed = find_gravity([tilted(WIDE, 20.0, 7.0), tilted(WIDE, 20.0, 7.0, yaw=70.0)], WIDE)
    assert fixed.is_sure and degrees_between(fixed.down, Attitude(20, 7).down) < 0.4
    write_clip("moving.mp4", [tilted(WIDE, 20.0, 7.0), tilted(WIDE, -30.0, -15.0)])
    assert find_gravity("moving.mp4", WIDE).moving
    ran = cli("rectify", "moving.mp4", "-o", "out.png", "--lens", "lens.json", "--level", "--camera")
    assert ran.status == 0 and "the camera moves" in ran.err and "not levelled" in ran.err


def test_each_picture_of_a_folder_is_levelled_by_itself(cli):
    write_lens(WIDE, "lens.json")
    for name, attitude in (("a", (20.0, 7.0)), ("b", (-30.0, -15.0))):
        save_picture(f"card/{name}.png", tilted(WIDE, *attitude))
    assert cli("rectify", "card", "-o", "out", "--lens", "lens.json", "--upright", "--fov", 80).status == 0
    expected = Rectifier(WIDE, upright=True, fov=80, mount=(-30, -15))(tilted(WIDE, -30.0, -15.0))
    assert psnr(np.asarray(Image.open("out/b.png")), expected) > 24


def test_an_unsure_picture_is_left_unlevelled_and_says_so(cli):
    save_picture("noise.png", np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8))
    write_lens(WIDE, "lens.json")
    ran = cli("rectify", "noise.png", "-o", "level.png", "--lens", "lens.json", "--upright")
    cli("rectify", "noise.png", "-o", "plain.png", "--lens", "lens.json")
    assert (
        "unsure" in ran.err
        and "--mount" in ran.err
        and Path("level.png").read_bytes() == Path("plain.png").read_bytes()
    )
    assert cli("rectify", "noise.png", "--lens", "lens.json", "--level", "--labels").refused("--mount")


def test_a_wall_camera_gets_a_level_strip_without_being_asked(cli):
    write_lens(CIRCULAR, "lens.json")
    save_picture("wall.png", tilted(CIRCULAR, -10.0, 5.0))
    assert cli("rectify", "wall.png", "-o", "out.png", "--lens", "lens.json", "--projection", "panorama").status == 0
    expected = Rectifier(CIRCULAR, projection="panorama", mount=(-10, 5)).size
    assert Image.open("out.png").size == pytest.approx(expected, rel=0.05)


@needs_shared
def test_a_floor_that_could_be_a_wall_is_not_believed():
    gravity = find_gravity(SHARED / "wild" / "fisheye" / "015.jpg")
    assert gravity.pitch < -60 or not gravity.is_sure
