"""`fisheyerec.rectify` and `fisheyerec.distort`, for pictures in memory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Array, is_tensor
from fisheyerec.geometry.lenses import Lens, Radial
from fisheyerec.geometry.views import View, view_warp
from fisheyerec.io.formats import is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.rectification.lens_choice import GivenLens, LensChoice, load_lens
from fisheyerec.rectification.warper import Warper, distorter, image_size, radial_formula


def rectify(
    source: Any,
    lens: GivenLens | None = None,
    *,
    radial: Sequence[float] | None = None,
    method: str = "auto",
    checkpoint: Path | str | None = None,
    device: str = "cpu",
    interpolation: str = "bilinear",
    **view: Any,
) -> Array:
    """Straighten a picture file (giving uint8 RGB), an array (H, W[, C]) or (B, H, W, C), or a tensor (..., H, W).

    A list gives a list. A batch or a list shares one lens, which is estimated if none is given; a picture that
    cannot settle it raises FisheyeError. The other keywords are those of `View`.
    """
    choice = LensChoice(lens, None if radial is None else tuple(radial), method, checkpoint, device)
    images = [_in_memory(one) for one in (source if isinstance(source, list | tuple) else [source])]
    if not images:
        raise FisheyeError("there is no picture to rectify")
    warper = rectifying_warper(
        choice.resolve(image_size(images[0]), lambda: images), choice, View(**view), interpolation
    )
    return [warper(image) for image in images] if isinstance(source, list | tuple) else warper(images[0])


def distort(
    source: Any,
    lens: GivenLens,
    *,
    fov: float | None = None,
    size: tuple[int, int] | None = None,
    interpolation: str = "bilinear",
) -> Array:
    """Show a perspective picture, `fov` degrees across, as `lens` would. Without `fov` this undoes `rectify`.

    The result has `size`, or the lens's own, or for a named lens the picture's.
    """
    image = _in_memory(source)
    return distorting_warper(lens, image_size(image), View(fov=fov, size=size), interpolation)(image)


def rectifying_warper(lens: Lens, choice: LensChoice, view: View, interpolation: str) -> Warper:
    if choice.radial is not None and view == View() and isinstance(lens, Radial):
        return radial_formula(lens, interpolation)
    return Warper(view_warp(lens, view), interpolation)


def distorting_warper(given: GivenLens, source_size: tuple[int, int], view: View, interpolation: str) -> Warper:
    return distorter(load_lens(given, view.size, fallback_size=source_size), source_size, view.fov, interpolation)


def _in_memory(source: Any) -> Array:
    if not isinstance(source, str | os.PathLike):
        return source if is_tensor(source) else np.asarray(source)
    if is_video(Path(source)) or Path(source).is_dir():
        raise FisheyeError(f"{source}: use rectify_files for video and folders")
    return read_picture(Path(source)).rgb()
