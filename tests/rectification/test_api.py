"""Calls as people try them: each works, or says clearly why not."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import fisheyerec
from fisheyerec import FisheyeError, Rectifier, View, distort_files, rectify, rectify_files, write_lens
from tests.helpers import CIRCULAR, WIDE, photograph, read_frames, save_picture, smooth_noise, write_clip

IMAGE = smooth_noise(64, 48)


def test_values_may_be_spelled_as_on_the_command_line(cli):
    write_lens(WIDE, "lens.json")
    assert Rectifier("lens.json", size="200x100").size == (200, 100)
    np.testing.assert_array_equal(rectify(IMAGE, radial=0.2), rectify(IMAGE, radial="0.2,0"))
    write_clip("in.mp4", [IMAGE] * 30)
    assert not rectify_files("in.mp4", "out.mp4", WIDE, start="0:01").failed and len(read_frames("out.mp4")) == 5


def test_a_view_is_accepted_whole_and_keywords_change_it():
    view = View(projection="cylindrical", fov=100)
    expected = rectify(IMAGE, WIDE, projection="cylindrical", fov=90)
    np.testing.assert_array_equal(rectify(IMAGE, WIDE, view=view, fov=90), expected)
    assert Rectifier(WIDE, view=view).camera == Rectifier(WIDE, projection="cylindrical", fov=100).camera


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rectify_files([]), "no input"),
        (lambda: rectify_files("a.jpg", overwite=True), "did you mean 'overwrite'"),
        (lambda: rectify(IMAGE, WIDE, fow=90), "did you mean 'fov'"),
        (lambda: distort_files("a.jpg", None, WIDE, yaw=40), "no option 'yaw'"),
        (lambda: Rectifier("equidistant:180"), "size"),
        (lambda: Rectifier(WIDE, size="big"), "1920x1080"),
        (lambda: Rectifier(WIDE).labels(np.zeros((480, 640), np.uint8), fill=-100), "-100"),
        (lambda: Rectifier(WIDE).labels(torch.zeros(480, 640, dtype=torch.uint8), fill=-100), "-100"),
        (lambda: Rectifier(WIDE, projection="panorama", roll=180), "shows nothing"),
    ],
)
def test_a_bad_call_names_its_cause(call, cause):
    with pytest.raises(FisheyeError, match=cause):
        call()


@pytest.mark.parametrize("as_input", [np.asarray, torch.from_numpy])
def test_bicubic_overshoot_does_not_wrap_around(as_input):
    step = np.where(np.arange(64) < 25, -128, 127).astype(np.int8)[None].repeat(48, 0)
    row = np.asarray(rectify(as_input(step), WIDE, interpolation="bicubic", fov=60))[24].astype(int)
    assert (row[:8] < -100).all() and (np.diff(row) > -30).all()


def test_a_named_lens_takes_any_array():
    grey = photograph(CIRCULAR)[..., 1]
    expected = rectify(grey, "equidistant:190")
    depth = np.where(grey > 0, grey, np.nan).astype(np.float32)
    assert np.abs(rectify(torch.tensor(grey), "equidistant:190").numpy().astype(int) - expected).max() <= 2
    np.testing.assert_array_equal(rectify(np.dstack([grey] * 6), "equidistant:190")[..., 5], expected)
    assert np.nanmedian(np.abs(rectify(depth, "equidistant:190") - expected)) < 1


def test_a_used_rectifier_pickles():
    rectifier, image = Rectifier(WIDE, size=(100, 80)), photograph(WIDE)
    expected = rectifier(image)
    rectifier(torch.zeros(3, 480, 640))
    rectifier.labels(image)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(rectifier))(image), expected)


def test_pillows_size_limit_is_left_alone(cli):
    save_picture("a.jpg")
    code = "import fisheyerec, PIL.Image as I; fisheyerec.rectify('a.jpg', radial=0.1); print(I.MAX_IMAGE_PIXELS)"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == Image.MAX_IMAGE_PIXELS > 0


@pytest.mark.parametrize("name", [name for name in fisheyerec.__all__ if name.islower()])
def test_public_functions_are_typed_and_documented(name):
    function = getattr(fisheyerec, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.annotation is not parameter.empty and "Any" not in str(parameter.annotation)
        assert f"{parameter.name}" in function.__doc__
    assert ">>>" in function.__doc__
