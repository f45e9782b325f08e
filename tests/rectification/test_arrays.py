import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from fisheyerec import FisheyeError, Pinhole, Rectifier, distort, load_lens, rectify
from fisheyerec.geometry.arrays import pixel_grid
from tests.helpers import CIRCULAR, WIDE, photograph, psnr, smooth_noise


def test_rectifying_gives_the_pinhole_cameras_picture():
    rectifier = Rectifier(WIDE, fov=90)
    assert psnr(rectifier(photograph(WIDE)), photograph(rectifier.camera)) > 28


@pytest.mark.parametrize("k", [(0.3,), (-0.2, 0.05), (1.5, 0.1, 0.01, 0.02, 0.01)])
@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("bilinear", 1)])
def test_radial_is_the_formula_to_the_letter(k, interpolation, order):
    image = np.random.default_rng(0).integers(0, 256, (61, 90)).astype(np.float32)
    offset = pixel_grid(90, 61) - (44.5, 30)
    r = np.linalg.norm(offset, axis=2, keepdims=True) / (np.hypot(90, 61) / 2)
    q = (44.5, 30) + offset / (1 + sum(value * r ** (2 * i + 2) for i, value in enumerate(k)))
    expected = map_coordinates(image, [q[..., 1], q[..., 0]], order=order, mode="grid-constant")
    found = rectify(image, radial=k, interpolation=interpolation)
    assert np.abs(found - expected).max() <= (0 if order == 0 else 0.01 if cv2.__version__ >= "5" else 8)


@pytest.mark.parametrize("size", [(640, 480), (160, 120)])
def test_fine_stripes_do_not_alias_where_the_view_shrinks_them(size):
    stripes = np.tile(np.uint8([0, 255]), (480, 320))
    result = rectify(stripes, WIDE, fov=145, size=size)
    middle = result[size[1] // 2 - 8 : size[1] // 2 + 8, size[0] // 2 - 8 : size[0] // 2 + 8]
    assert middle.std() < 4 and abs(middle.mean() - 127.5) < 2


@pytest.mark.parametrize("view", [{}, {"fov": 150}, {"size": (100, 80), "fov": 60}])
def test_tensors_batches_and_repeats_agree_with_one_array(view):
    image, rectifier = smooth_noise(640, 480), Rectifier(WIDE, **view)
    expected = rectifier(image)
    np.testing.assert_array_equal(rectifier(np.stack([image, image]))[1], expected)
    tensor = torch.from_numpy(image).permute(2, 0, 1)[None].repeat(2, 1, 1, 1)
    assert np.abs(rectifier(tensor)[1].permute(1, 2, 0).numpy().astype(int) - expected).max() <= (
        2 if cv2.__version__ >= "5" else 4
    )
    leaf = tensor.float().requires_grad_()
    rectifier(leaf).sum().backward()
    assert leaf.grad.sum() > 0


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.int64, np.float32, np.float64, bool])
@pytest.mark.parametrize("shape", [(48, 64), (48, 64, 1), (48, 64, 6)])
def test_type_and_channels_are_kept(dtype, shape):
    result = rectify(np.ones(shape, dtype), WIDE)
    assert (result.dtype, result.shape) == (np.dtype(dtype), shape)
    np.testing.assert_allclose(result, 1, atol=1e-5)


def test_labels_keep_their_ids_and_fill_the_blanks():
    labels = np.random.default_rng(0).choice([3, 2**40 + 1], (600, 600))
    rectifier = Rectifier(CIRCULAR, projection="equirectangular", fov=360)
    result = rectifier.labels(labels, fill=-1)
    assert set(np.unique(result)) == {-1, 3, 2**40 + 1}
    assert ((result >= 0) != rectifier.mask()).mean() < 1e-4
    with pytest.raises(FisheyeError, match="fill"):
        rectifier.labels(labels.astype(np.uint8), fill=300)


def test_points_follow_the_picture_both_ways():
    image = cv2.circle(np.zeros((480, 640), np.uint8), (420, 150), 2, 255, -1)
    rectifier = Rectifier(WIDE, yaw=10, fov=100)
    points, valid = rectifier.points([[420, 150], [1, 1]])
    moments = cv2.moments(rectifier(image))
    assert valid.tolist() == [True, False]
    np.testing.assert_allclose(points[0], np.array([moments["m10"], moments["m01"]]) / moments["m00"], atol=0.2)
    np.testing.assert_allclose(rectifier.points(points[0], inverse=True)[0], [420, 150], atol=1e-6)


@pytest.mark.parametrize("box", [(250, 100, 420, 180), (20, 200, 200, 300)])
def test_a_box_bounds_its_warped_pixels(box):
    mask, rectifier = np.zeros((480, 640), np.uint8), Rectifier(WIDE, fov=100)
    mask[box[1] : box[3] + 1, box[0] : box[2] + 1] = 1
    x, y, width, height = cv2.boundingRect(rectifier.labels(mask))
    boxes, valid = rectifier.boxes([box, (0, 0, 5, 5)])
    assert valid.tolist() == [True, False] and np.isnan(boxes[1]).all()
    np.testing.assert_allclose(boxes[0], [x, y, x + width - 1, y + height - 1], atol=2)
    assert rectifier.boxes([])[0].shape == (0, 4)


def test_distort_undoes_rectify_and_takes_a_field_of_view():
    image = photograph(WIDE)
    assert psnr(distort(rectify(image, WIDE), WIDE)[150:330, 200:440], image[150:330, 200:440]) > 28
    flat = photograph(Pinhole.centred(640, 480, 320.0))
    assert psnr(distort(flat, WIDE, fov=90)[150:330, 200:440], image[150:330, 200:440]) > 28


def test_a_named_lens_spans_the_image_circle_where_there_is_one():
    found = load_lens("equidistant:190", (600, 600), lambda: photograph(CIRCULAR))
    assert (found.cx, found.cy, found.max_theta_deg) == pytest.approx((310, 288, 95), abs=1.5)
    assert load_lens("equidistant:190:diagonal", (600, 600), lambda: photograph(CIRCULAR)).max_theta_deg is None


@pytest.mark.cuda
def test_cuda_warps_like_the_cpu():
    images, rectifier = torch.rand(2, 3, 480, 640), Rectifier(WIDE)
    torch.testing.assert_close(rectifier(images.cuda()).cpu(), rectifier(images), atol=1e-3, rtol=0)
