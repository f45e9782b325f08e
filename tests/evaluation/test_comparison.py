import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fisheyerec import Pinhole, compare, write_lens
from tests.helpers import EXAMPLES, WIDE, photograph, save_picture, write_clip


@pytest.mark.parametrize("lens", [WIDE, EXAMPLES["brown_conrady"]], ids=lambda lens: lens.model)
def test_a_lens_equals_itself_at_another_size(lens):
    found = compare(lens, lens.resized(1280, 960))
    assert max(found.bend_px, found.as_given.ray_deg, found.as_given.largest_shift_px) < 1e-2 and found.fits is None


def test_a_moved_centre_is_mostly_a_rotation():
    lens = Pinhole.centred(640, 480, 3000.0)
    found = compare(lens, replace(lens, cx=lens.cx + 10))
    assert found.as_given.largest_shift_px == pytest.approx(10) and found.rotated.largest_shift_px < 0.2
    assert found.rotation_deg == pytest.approx(math.degrees(10 / 3000), rel=0.02) and found.bend_px < 1e-3


def test_the_command_reports_and_plots(cli):
    write_lens(WIDE, "lens.yaml", "ros")
    ran = cli("compare", "lens.yaml", "equisolid:150", "--plot", "where.png")
    expected = compare("lens.yaml", "equisolid:150")
    assert ran.status == 0 and f"{expected.bend_px:.2f} px" in ran.out and expected.bend_px > 2
    assert np.asarray(Image.open("where.png")).std() > 20
    assert cli("compare", "lens.yaml", "equisolid:150", "--plot", "where.png").refused("--overwrite")
    write_lens(WIDE.stretched(640, 360), "wider.json")
    assert cli("compare", "lens.yaml", "wider.json").refused("aspect")


def test_pictures_tell_whether_a_lens_still_fits(cli):
    write_clip("clip.mp4", [photograph(WIDE)] * 2)
    write_lens(WIDE.resized(1280, 960), "right.json")
    write_lens(WIDE.zoomed(1.25), "other.json")
    assert cli("compare", "clip.mp4", "right.json").status == 0
    ran = cli("compare", "other.json", save_picture("photo.jpg", photograph(WIDE)))
    assert ran.status == 3 and "does not fit" in ran.out
    blank = save_picture(Path("blank.png"), np.zeros((480, 640), np.uint8))
    assert cli("compare", "right.json", blank).refused("cannot settle")
