"""A drawn street through tilted cameras and through a 360 camera."""

from functools import cache

import cv2
import numpy as np

from fisheyerec import Fisheye
from fisheyerec.data.procedural import draw_scene
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import DualFisheye
from fisheyerec.geometry.lens_models.dual_fisheye import Half
from fisheyerec.geometry.rotations import rotation_matrix


def dual_lens(roll=0.0, stacked=False, side=520):
    size, focal = (side, 2 * side) if stacked else (2 * side, side), 0.29 * side
    second = np.array([side / 2 + 2, side / 2 - 3]) + ((0, side) if stacked else (side, 0))
    return DualFisheye.of(
        Half.of(Fisheye(*size, focal, focal, side / 2 - 2, side / 2 + 1, (-0.01, 0, 0, 0), 98.0), np.eye(3)),
        Half.of(
            Fisheye(*size, focal, focal, *second.tolist(), (-0.01, 0, 0, 0), 98.0),
            rotation_matrix(181, 0.7, roll - 0.9),
        ),
    )


@cache
def tilted(lens, pitch=0.0, roll=0.0, yaw=25.0):
    """A street from a camera with this attitude. A faint pattern gives every part something to match."""
    large = lens.resized(2 * lens.width, 2 * lens.height)
    rays, valid = large.unproject(pixel_grid(*large.size, np.float32(0)))
    rays = rays @ rotation_matrix(yaw, pitch, roll).T
    waves = np.random.default_rng(0).normal(0, 22, (3, 6)).astype(np.float32)
    pattern = 1 + 0.035 * np.sin(rays @ waves).sum(-1, keepdims=True) * lens.sees_all
    image = (draw_scene(rays, 3)[0] * pattern * valid[..., None]).clip(0, 255).astype(np.uint8)
    image = cv2.resize(cv2.GaussianBlur(image, (0, 0), 0.8), lens.size, interpolation=cv2.INTER_AREA)
    image.flags.writeable = False
    return image


def degrees_between(first, second):
    return np.degrees(2 * np.arcsin(np.linalg.norm(np.subtract(first, second), axis=-1) / 2))
