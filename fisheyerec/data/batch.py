"""A batch of samples, as training and evaluation see it."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from fisheyerec.geometry.lens_models import Fisheye, Pinhole

Fields = TypeVar("Fields")
NO_CIRCLE_DEG = 180.0
MAP_STRIDE, PARSING_STRIDE = 4, 8


class TrueLens(NamedTuple):
    """Each sample's lens in OpenCV's fisheye model, on the canvas. All but `k` are (B,)."""

    fx: Tensor
    fy: Tensor
    cx: Tensor
    cy: Tensor
    k: Tensor  # (B, 4)
    max_theta_deg: Tensor  # of the image circle, or NO_CIRCLE_DEG

    @classmethod
    def from_parameters(cls, parameters: Tensor) -> "TrueLens":
        """Read the paper's [k1, k2, u0, v0] (B, 4)."""
        k1, k2, u0, v0 = parameters.unbind(1)
        k = torch.stack([k2 / k1, *[torch.zeros_like(k1)] * 3], 1)
        return cls(k1, k1, u0, v0, k, torch.full_like(k1, NO_CIRCLE_DEG))

    @property
    def has_circle(self) -> Tensor:
        return self.max_theta_deg < NO_CIRCLE_DEG

    def batched(self, size: int) -> Fisheye:
        """Return the lenses, for points shaped (B, H, W, ...)."""
        fx, fy, cx, cy, k, circle = (field[..., None, None] for field in self)
        return Fisheye(size, size, fx, fy, cx, cy, k.unbind(1), circle)

    def one(self, row: int, size: int) -> Fisheye:
        fx, fy, cx, cy, k, circle = (field[row].tolist() for field in self)
        return Fisheye(size, size, fx, fy, cx, cy, tuple(cast(list[float], k)), circle)


class Cues(NamedTuple):
    """What only the painter of the `lenses` protocol knows. The maps (B, S / 4, S / 4) hold shares of their cells."""

    code: Tensor  # (B, 4): the `LensCode` nearest to the true lens
    down: Tensor  # (B, 3): gravity in the camera's frame
    from_panorama: Tensor  # (B,): 1, or 0 for a photo, whose gravity and own focal length are unknown
    inside: Tensor  # map: inside the image circle and the bars
    scene: Tensor  # map: shows the scene, and not the camera's carrier or a time stamp
    straight: Tensor  # map: an edge that is straight in the world
    curved: Tensor  # map: an edge that is not
    parsing: Tensor  # (B, S / 8, S / 8): labels that keep `sources.OTHER`

    @classmethod
    def unknown(cls, like: Tensor) -> "Cues":
        """Return empty fields for the samples of `like` (B, ...). A `DataLoader` could not stack None."""
        return cls(*[like.new_zeros(len(like), 0)] * len(cls._fields))


class Batch(NamedTuple):
    """S is the canvas's side and V the view's. A frame that is not square is centred on a grey canvas."""

    fisheye: Tensor  # (B, 3, S, S), RGB in 0..1
    labels: Tensor  # (B, S, S), 0 where unlabelled
    target: Tensor  # (B, 3, V, V)
    target_labels: Tensor  # (B, V, V)
    lens: TrueLens
    frame: Tensor  # (B, 2): the frame's width and height
    parameters: Tensor  # (B, 4): the [k1, k2, u0, v0] nearest to the true lens
    view_focal: Tensor  # (B,)
    ray_weight: Tensor  # (B,): how far the true focal length can be trusted
    picture: Tensor  # (B, 2): the width and height that bars leave of the frame, about its middle
    cues: Cues

    def true_lenses(self) -> Fisheye:
        return self.lens.batched(self.fisheye.shape[-1])

    def view(self) -> Pinhole:
        return view_batch(self.view_focal, self.target.shape[-1])


def view_batch(focal: Tensor, size: int) -> Pinhole:
    return Pinhole.centred(size, size, focal[:, None, None])


def map_fields(change: Callable[..., Tensor], first: Fields, *others: Fields) -> Fields:
    """Apply `change` to every tensor of a nested named tuple, together with the same tensor of the `others`."""
    if isinstance(first, tuple):
        return type(first)(*(map_fields(change, *fields) for fields in zip(first, *others, strict=True)))
    return cast(Fields, change(first, *others))


def rows_of(fields: Fields, rows: slice | int) -> Fields:
    return map_fields(lambda field: field[rows], fields)


def uploaded(fields: Fields, device: torch.device) -> Fields:
    """Copy tensors from the host without waiting for the device, which takes pinned memory."""
    cuda = device.type == "cuda"
    return map_fields(lambda field: (field.pin_memory() if cuda else field).to(device, non_blocking=True), fields)
