"""One lens and one view, applied to pictures, labels, points and boxes."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Array, is_tensor, namespace, pixel_grid
from fisheyerec.geometry.lens_models import Pinhole, Radial
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View, view_warp
from fisheyerec.geometry.warp import Warp, in_frame
from fisheyerec.rectification.resampler import Resampler

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike

    from fisheyerec.rectification.tensors import TensorResampler

BOX_GRID = 17
Images = TypeVar("Images", np.ndarray, "torch.Tensor")


class Warper:
    """Applies a warp. Maps are built on first use and kept, so reuse one for many pictures."""

    def __init__(self, warp: Warp, interpolation: str = "bilinear", literal: bool = False) -> None:
        self.warp, self.interpolation, self.literal = warp, interpolation, literal
        self.size, self.source_size = (warp.target.width, warp.target.height), (warp.source.width, warp.source.height)
        self._on_device: dict[tuple[torch.device, bool], TensorResampler] = {}

    def __getstate__(self) -> dict[str, object]:
        """Leave the maps behind: another process builds its own."""
        kept = {name: value for name, value in vars(self).items() if name not in ("_smooth", "_nearest")}
        return kept | {"_on_device": {}}

    @property
    def camera(self) -> Lens:
        """The camera that the output appears to come from."""
        return self.warp.target

    def camera_dict(self) -> dict[str, object]:
        """Describe `camera` for a JSON file. `rotation` takes its rays to the source lens's."""
        assumed = self.camera.focal_assumed or self.warp.source.focal_assumed  # the view's angles rest on the lens's
        return replace(self.camera, focal_assumed=assumed).to_dict() | {"rotation": self.warp.rotation.tolist()}

    @property
    def is_identity(self) -> bool:
        return self.warp.source is self.warp.target

    @cached_property
    def _smooth(self) -> Resampler:
        return Resampler(self.warp, self.interpolation, self.literal)

    @cached_property
    def _nearest(self) -> Resampler:
        return Resampler(self.warp, "nearest", self.literal)

    def __call__(self, images: Images, fill: float = 0) -> Images:
        """Warp an array (H, W), (H, W, C) or (B, H, W, C), or a tensor (..., H, W). The type is kept."""
        return self._apply(self._smooth, images, fill)

    def labels(self, labels: Images, fill: int = 0) -> Images:
        """Warp label ids by nearest neighbour. Blank pixels get `fill`."""
        return self._apply(self._nearest, labels, fill)

    def mask(self) -> np.ndarray:
        """Return booleans (H, W): which output pixels show picture."""
        return self._nearest(np.ones(self.source_size[::-1], np.uint8)) > 0

    def points(self, points: "ArrayLike", inverse: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Map source pixels (..., 2) to output pixels, or back with `inverse`. Also says which are in both frames."""
        points, warp = _rows_of(2, points, "points"), self.warp if inverse else self.warp.inverse
        located, valid = warp.locate(points)
        here, there = warp.target, warp.source
        shown = valid & in_frame(points, here.width, here.height) & in_frame(located, there.width, there.height)
        return np.where(valid[..., None], located, np.nan), shown

    def boxes(self, boxes: "ArrayLike", inverse: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Map boxes (..., 4) as x0, y0, x1, y1 to the boxes around their visible parts; NaN and False if none."""
        boxes = _rows_of(4, boxes, "boxes")
        share = pixel_grid(BOX_GRID, BOX_GRID).reshape(-1, 2) / (BOX_GRID - 1)
        located, shown = self.points(boxes[..., None, :2] * (1 - share) + boxes[..., None, 2:] * share, inverse)
        # A box that leaves the frame reaches its border: also count the samples next to visible ones.
        grid = np.pad(shown.reshape(-1, BOX_GRID, BOX_GRID), ((0, 0), (1, 1), (1, 1)))
        near = (grid[:, :-2, 1:-1] | grid[:, 2:, 1:-1] | grid[:, 1:-1, :-2] | grid[:, 1:-1, 2:]).reshape(shown.shape)
        frame = np.array(self.source_size if inverse else self.size)
        located = np.where((shown | near)[..., None], located.clip(-0.5, frame - 0.5), np.nan)
        return np.concatenate([np.fmin.reduce(located, -2), np.fmax.reduce(located, -2)], -1), shown.sum(-1) > 0

    def _apply(self, resampler: Resampler, images: Array, fill: float) -> Array:
        tensor = is_tensor(images)
        size = image_size(images)
        if size != self.source_size:
            raise FisheyeError("the picture is {}x{} and this lens is for {}x{}".format(*size, *self.source_size))
        whole = not (images.is_floating_point() if tensor else images.dtype.kind == "f") and "bool" not in str(
            images.dtype
        )
        if whole and not (limits := namespace(images).iinfo(images.dtype)).min <= fill <= limits.max:
            raise FisheyeError(f"the fill value {fill} does not fit in {images.dtype} pixels")
        if self.is_identity:
            return images.clone() if tensor else images.copy()
        if not tensor:
            return np.stack([resampler(one, fill) for one in images]) if images.ndim == 4 else resampler(images, fill)
        key = images.device, resampler.interpolation == "nearest"
        if key not in self._on_device:
            from fisheyerec.rectification.tensors import TensorResampler

            self._on_device[key] = TensorResampler(resampler, images.device)
        return self._on_device[key](images, fill)


def radial_formula(lens: Radial, interpolation: str) -> Warper:
    """The radial model to the letter: same size, no reframing, no prefilter."""
    pinhole = Pinhole(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy, focal_assumed=True)
    return Warper(Warp(lens, pinhole), interpolation, literal=True)


def distorter(lens: Lens, source_size: tuple[int, int], fov: float | None, interpolation: str) -> Warper:
    """From a perspective picture `fov` degrees across to `lens`. By default, the inverse of rectifying."""
    if fov is None:
        return Warper(view_warp(lens, View(size=source_size)).inverse, interpolation)
    View(fov=fov)
    return Warper(
        Warp(Pinhole.centred(*source_size, source_size[0] / 2 / math.tan(math.radians(fov) / 2)), lens), interpolation
    )


def image_size(images: Array) -> tuple[int, int]:
    """Return the width and height of what `Warper.__call__` takes."""
    if not (is_tensor(images) or isinstance(images, np.ndarray)) or not 2 <= images.ndim <= 4 or 0 in images.shape:
        raise FisheyeError("a picture must be an array (H, W), (H, W, C) or (B, H, W, C), or a tensor (..., H, W)")
    height, width = (
        images.shape[-2:] if is_tensor(images) else images.shape[1:3] if images.ndim == 4 else images.shape[:2]
    )
    return width, height


def _rows_of(count: int, values: Array, name: str) -> np.ndarray:
    array = np.asarray(values.detach().cpu() if is_tensor(values) else values, np.float64)
    if array.size and array.shape[-1:] != (count,):
        raise FisheyeError(f"{name} must have shape (..., {count}), not {array.shape}")
    return array if array.shape[-1:] == (count,) else array.reshape(0, count)
