"""One suite that every registered model passes, and the conversions between them."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fisheyerec import Fisheye, FisheyeError, Pinhole, Radial, RectificationLayer, Rectifier, distort, rectify
from fisheyerec.geometry.arrays import rays_at
from fisheyerec.geometry.classic import CLASSIC_TYPES, classic_lens, lens_type
from fisheyerec.geometry.lens_models import BrownConrady, Panini, lens_from_dict
from fisheyerec.geometry.lens_models.panoramic import Panoramic
from fisheyerec.geometry.orientation import AS_STORED, ORIENTATIONS, turn_between
from tests.helpers import EXAMPLES, FRAME, WIDE, photograph, psnr

PIXELS = np.random.default_rng(0).uniform(0, [640, 480], (300, 2))
every_model = pytest.mark.parametrize("lens", EXAMPLES.values(), ids=list(EXAMPLES))


def varied(lens):
    """Lenses like this one: each coefficient from none to half as much again, and some skew."""
    factors = st.tuples(*[st.floats(0.5 if lens.typical else -1, 1.5)] * len(lens.k))
    skews = st.just(0.0) if isinstance(lens, Panoramic) else st.sampled_from([0.0, 1.5])
    return st.builds(
        lambda by, skew: replace(lens, k=tuple(np.multiply(lens.k, by).tolist()), skew=skew), factors, skews
    )


@every_model
@given(st.data())
def test_pixels_survive_a_round_trip(lens, data):
    lens = data.draw(varied(lens))
    rays, valid = lens.unproject(PIXELS)
    pixels, returned = lens.project(rays)
    assert valid.sum() > 20 and np.isfinite(rays).all() and returned[valid].all()
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1, atol=1e-9)
    np.testing.assert_allclose(pixels[valid], PIXELS[valid], atol=1e-3)


@every_model
def test_a_rays_length_does_not_matter(lens):
    (lines, seen), (rays, valid) = lens.sight_lines(PIXELS), lens.unproject(PIXELS)
    assert (seen == valid).all()
    np.testing.assert_allclose(lines / np.linalg.norm(lines, axis=1, keepdims=True), rays, atol=1e-9)
    np.testing.assert_allclose(lens.project(37 * lines)[0][valid], PIXELS[valid], atol=1e-3)


@every_model
@pytest.mark.parametrize("as_points", [torch.tensor, lambda points: torch.tensor(points).float(), np.float32])
def test_torch_and_single_precision_agree_with_numpy(lens, as_points):
    rays, valid = lens.unproject(PIXELS)
    found, found_valid = map(np.asarray, lens.unproject(as_points(PIXELS)))
    assert (found_valid == valid).all()
    np.testing.assert_allclose(found[valid], rays[valid], atol=2e-5)
    np.testing.assert_allclose(np.asarray(lens.project(as_points(rays))[0])[valid], PIXELS[valid], atol=1e-2)


@every_model
@pytest.mark.parametrize("as_array", [np.array, lambda values: torch.tensor(np.array(values))])
def test_a_batch_gives_what_each_lens_does(lens, as_array):
    both = [lens, replace(lens.zoomed(1.1), k=tuple(0.9 * k for k in lens.k))]
    fx, fy, *k = as_array(
        [[[value] for value in pair] for pair in zip(*((one.fx, one.fy, *one.k) for one in both), strict=True)]
    )
    batch = replace(lens, fx=fx, fy=fy, k=tuple(k))
    rays, valid = batch.unproject(as_array(PIXELS[None]))
    pixels = batch.project(rays)[0]
    for index, one in enumerate(both):
        expected, seen = one.unproject(PIXELS)
        assert (np.asarray(valid[index]) == seen).all()
        np.testing.assert_allclose(np.asarray(rays[index])[seen], expected[seen], atol=1e-6)
        np.testing.assert_allclose(np.asarray(pixels[index])[seen], PIXELS[seen], atol=1e-3)


@every_model
def test_gradients_are_exact_both_ways(lens):
    def both_ways(pixels, rays, values):
        varied = type(lens)(640, 480, *values[:4], tuple(values[4:]))
        return varied.unproject(pixels)[0], varied.project(rays)[0]

    pixels = np.array([[200.0, 150], [400, 330]])
    inputs = [pixels, lens.unproject(pixels)[0], np.array([lens.fx, lens.fy, lens.cx, lens.cy, *lens.k])]
    tensors = [torch.tensor(array, requires_grad=True) for array in inputs]
    assert torch.autograd.gradcheck(both_ways, tensors, rtol=1e-2, atol=1e-4, fast_mode=True)


@every_model
def test_any_lens_rectifies_distorts_and_maps_points(lens):
    lens = lens.resized(320, 240)
    rectifier, image = Rectifier(lens, fov=60, size=(160, 120)), photograph(lens)
    flat = rectifier(image)
    assert psnr(flat, photograph(rectifier.camera)) > 26
    assert psnr(distort(flat, lens, fov=60)[100:140, 130:190], image[100:140, 130:190]) > 24
    assert rectify(np.ones((480, 640), np.uint8), lens).all()
    np.testing.assert_allclose(rectifier.points([lens.cx, lens.cy])[0], [79.5, 59.5], atol=1e-3)

    batch = replace(lens, k=tuple(torch.full((2, 1, 1), k) for k in lens.k))
    warped = RectificationLayer()(torch.tensor(image).permute(2, 0, 1).expand(2, -1, -1, -1), batch, rectifier.camera)
    assert psnr(warped[1].permute(1, 2, 0).numpy(), flat) > 28


@every_model
def test_a_lens_survives_its_file_a_stretch_and_every_turn(lens):
    lens = lens if isinstance(lens, Panoramic) else replace(lens, skew=0.7)
    assert lens_from_dict(lens.to_dict()) == lens
    rays = lens.sample_rays(5)
    pixels = lens.project(rays)[0]
    np.testing.assert_allclose(lens.stretched(1280, 480).project(rays)[0], pixels * (2, 1) + (0.5, 0), atol=1e-4)
    for orientation in () if isinstance(lens, Panoramic | Panini) else ORIENTATIONS:
        turn = turn_between(AS_STORED, orientation)
        turned, turned_rays = lens.turned(turn), np.column_stack([rays[:, :2] @ turn.T, rays[:, 2]])
        expected = (pixels - (319.5, 239.5)) @ turn.T + (np.array(turned.size) - 1) / 2
        np.testing.assert_allclose(turned.project(turned_rays)[0], expected, atol=0.1)


def test_rays_behind_the_camera_project_and_return():
    lens, rays = Fisheye(*FRAME, (0.01,)), rays_at(np.radians([100, 120, 150]), 0.7)
    pixels, valid = lens.project(rays)
    assert valid.all()
    np.testing.assert_allclose(lens.unproject(pixels)[0], rays, atol=1e-9)


def test_nothing_is_valid_past_the_fold_or_the_image_circle():
    folding = Fisheye(*FRAME, (-1 / 3,))  # its slope is zero at one radian
    assert folding.project(rays_at(np.array([0.98, 1.02]), 0.7))[1].tolist() == [True, False]
    assert folding.unproject(np.array([[318 + 160.0, 243], [318 + 170.0, 243]]))[1].tolist() == [True, False]
    assert replace(WIDE, max_theta_deg=60).project(rays_at(np.radians([59, 61]), 0.7))[1].tolist() == [True, False]


def test_a_brown_conrady_lens_ends_where_it_folds():
    folding = BrownConrady(*FRAME, (-1 / 3, 0, 0, 0))  # its slope is zero at 45 degrees
    assert folding.project(rays_at(np.radians([44.9, 45.1]), 0.7))[1].tolist() == [True, False]
    assert folding.unproject(np.array([[318 + 165.0, 243], [318 + 168.0, 243]]))[1].tolist() == [True, False]


@pytest.mark.parametrize("kind", CLASSIC_TYPES)
def test_classic_lenses_have_their_name_and_angle(kind):
    lens = classic_lens(kind, 170, 640, 480)
    assert lens_type(lens) == kind
    assert lens.fov_deg == pytest.approx(170, abs=0.1)


@pytest.mark.parametrize("lens", [Pinhole.centred(640, 480, 450.0), Radial.centred(640, 480, (0.1, 0.02))])
def test_conversion_keeps_the_pixels(lens):
    fisheye = lens_from_dict(lens.to_dict(model="opencv_fisheye"))
    np.testing.assert_allclose(fisheye.project(lens.unproject(PIXELS)[0])[0], PIXELS, atol=0.1)
    assert fisheye.converted(lens.model).k == pytest.approx(lens.k, abs=2e-3)


@pytest.mark.parametrize("model", ["double_sphere", "eucm", "mei", "scaramuzza", "woodscape", "fisheye624"])
def test_a_fisheye_converts_to_the_other_wide_models_and_back(model):
    other = WIDE.converted(model)
    assert other.model == model and WIDE.shift_to(other) < 0.5 and WIDE.shift_to(other.converted(WIDE.model)) < 0.5


@pytest.mark.parametrize(
    ("lens", "model"),
    [(WIDE, "pinhole"), (Pinhole.centred(640, 480, 400 / math.tan(math.radians(82.5))), "opencv_fisheye")],
)
def test_a_conversion_that_would_move_pixels_is_refused(lens, model):
    with pytest.raises(FisheyeError, match=rf"cannot express .* by [\d.]+ px.* the {lens.model} model would do"):
        lens.to_dict(model=model)


def test_resizing_keeps_rays_and_refuses_another_aspect():
    doubled = WIDE.resized(1280, 960)
    np.testing.assert_allclose(doubled.unproject(PIXELS * 2 + 0.5)[0], WIDE.unproject(PIXELS)[0], atol=1e-9)
    with pytest.raises(FisheyeError, match="aspect"):
        WIDE.resized(1920, 1080)


@pytest.mark.parametrize(
    "change",
    [{"fx": 0}, {"fy": math.nan}, {"k": [0.1] * 5}, {"k": "0"}, {"version": 2}, {"model": "ds"}, {"width": 1.5}],
)
def test_bad_lens_values_are_refused(change):
    with pytest.raises(FisheyeError):
        lens_from_dict(WIDE.to_dict() | change)


@given(st.integers(96, 9000), st.integers(96, 9000), st.floats(0.05, 1))
def test_a_lens_resizes_to_and_from_any_rounded_copy(width, height, scale):
    small = round(width * scale), round(height * scale)
    restored = Pinhole.centred(width, height, 500.0).resized(*small).resized(width, height)
    assert (restored.fx, restored.fy) == pytest.approx((500, 500))
