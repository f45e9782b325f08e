"""A batch of samples, as training and evaluation see it."""

from typing import NamedTuple

from torch import Tensor

from fisheyerec.geometry.lens_models import Fisheye, Pinhole


class Batch(NamedTuple):
    """S is the canvas's side and V the view's. A frame that is not square is centred on a grey canvas."""

    fisheye: Tensor  # (B, 3, S, S), RGB in 0..1
    labels: Tensor  # (B, S, S), 0 where unlabelled
    target: Tensor  # (B, 3, V, V)
    target_labels: Tensor  # (B, V, V)
    lens: Tensor  # (B, 9): fx, fy, cx, cy, k1 to k4 and max_theta_deg of the true lens, on the canvas
    frame: Tensor  # (B, 2): the picture's width and height
    parameters: Tensor  # (B, 4): the [k1, k2, u0, v0] nearest to the true lens
    view_focal: Tensor  # (B,)
    ray_weight: Tensor  # (B,): how far the true focal length can be trusted

    def true_lenses(self) -> Fisheye:
        return lens_batch(self.lens, self.fisheye.shape[-1])

    def view(self) -> Pinhole:
        return view_batch(self.view_focal, self.target.shape[-1])


def lens_batch(table: Tensor, size: int) -> Fisheye:
    """Turn rows of `Batch.lens` into lenses for points shaped (B, H, W, ...)."""
    fx, fy, cx, cy, *k, circle = table[..., None, None].unbind(1)
    return Fisheye(size, size, fx, fy, cx, cy, tuple(k), circle)


def view_batch(focal: Tensor, size: int) -> Pinhole:
    return Pinhole.centred(size, size, focal[:, None, None])
