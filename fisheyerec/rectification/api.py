"""`fisheyerec.rectify`, `fisheyerec.distort` and `fisheyerec.Rectifier`, for pictures in memory."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack, overload

import numpy as np
from PIL import Image

from fisheyerec.calibration.sources import FilePath, Shot, Source
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Array, is_tensor
from fisheyerec.geometry.views import view_warp
from fisheyerec.io.formats import is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.rectification.lens_choice import Company, GivenLens, LensChoice, Subject, load_lens
from fisheyerec.rectification.options import DistortOptions, RectifyOptions, ViewOptions, check_keywords, view_of
from fisheyerec.rectification.warper import Warper, image_size
from fisheyerec.rectification.warpers import DistortingWarpers, RectifyingWarpers

if TYPE_CHECKING:
    from collections.abc import Sequence

    from torch import Tensor

    Input = FilePath | np.ndarray | Image.Image | Tensor


@overload
def rectify(source: "Tensor", lens: GivenLens | None = None, **options: Unpack[RectifyOptions]) -> "Tensor": ...
@overload
def rectify(
    source: FilePath | np.ndarray | Image.Image, lens: GivenLens | None = None, **options: Unpack[RectifyOptions]
) -> np.ndarray: ...
@overload
def rectify(
    source: "list[Input] | tuple[Input, ...]", lens: GivenLens | None = None, **options: Unpack[RectifyOptions]
) -> "list[np.ndarray | Tensor]": ...
def rectify(
    source: "Input | Sequence[Input]", lens: GivenLens | None = None, **options: Unpack[RectifyOptions]
) -> "np.ndarray | Tensor | list[np.ndarray | Tensor]":
    """Straighten a picture.

    Args:
        source: a picture file, which gives uint8 RGB; an array (H, W), (H, W, C) or (B, H, W, C), or a tensor
            (..., H, W), which keep their type; or a list of those, which gives a list. One lens serves them all.
        lens: a lens, its file or its name. By default it is estimated, and a picture that cannot settle it is refused.
        options: `radial` coefficients in place of a lens; `method`, `checkpoint` and `device`, as for `calibrate`;
            `interpolation`; and `view=View(...)` or any of its fields.

    >>> image = rectify("photo.jpg", fov=110, size=(1920, 1080))
    """
    check_keywords("rectify", options, RectifyOptions)
    several = isinstance(source, list | tuple)
    loaded = [_load(one) for one in (source if isinstance(source, list | tuple) else [source])]
    if not loaded:
        raise FisheyeError("there is no picture to rectify")
    choice, sources = LensChoice.of(lens, options), [one.source for one in loaded]
    if choice.blind and several:
        choice = replace(choice, lens=choice.estimate(lambda: sources))
    company = Company(
        lambda: [one.subject.orientation for one in loaded if one.subject.orientation], lambda: sources[1:]
    )
    warpers = RectifyingWarpers(choice, company, view_of(options), options.get("interpolation"))
    results = [warpers(one.subject)(one.image) for one in loaded]
    return results if several else results[0]


@overload
def distort(source: "Tensor", lens: GivenLens, **options: Unpack[DistortOptions]) -> "Tensor": ...
@overload
def distort(
    source: FilePath | np.ndarray | Image.Image, lens: GivenLens, **options: Unpack[DistortOptions]
) -> np.ndarray: ...
def distort(source: "Input", lens: GivenLens, **options: Unpack[DistortOptions]) -> "np.ndarray | Tensor":
    """Show a perspective picture as `lens` would.

    Args:
        source: a picture file, an array or a tensor, as for `rectify`.
        lens: a lens, its file or its name.
        options: `fov`, the source's field of view in degrees across its width, without which this undoes `rectify`;
            `size`, by default the lens's own, or for a named lens the picture's; and `interpolation`.

    >>> fisheye = distort("photo.jpg", "equidistant:160", fov=120)
    """
    check_keywords("distort", options, DistortOptions)
    loaded = _load(source)
    return DistortingWarpers(lens, view_of(options), options.get("interpolation"))(loaded.subject)(loaded.image)


class Rectifier(Warper):
    """From one lens to one view, for many pictures, labels, points and boxes. Its map is built once.

    Args:
        lens: a lens, or its file.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos".
        options: `view=View(...)`, or any of its fields.

    >>> rectifier = Rectifier(lens, projection="cylindrical", size=(1920, 720))
    >>> image, labels = rectifier(image), rectifier.labels(labels, fill=255)
    """

    def __init__(self, lens: GivenLens, interpolation: str = "bilinear", **options: Unpack[ViewOptions]) -> None:
        check_keywords("Rectifier", options, ViewOptions)
        super().__init__(view_warp(load_lens(lens), view_of(options)), interpolation)


class _Loaded(NamedTuple):
    image: Array
    source: Source  # what calibration looks at
    subject: Subject


def _load(source: object) -> _Loaded:
    if not isinstance(source, str | os.PathLike):
        image: Array = source if is_tensor(source) else np.asarray(source)
        return _Loaded(image, image, Subject("the picture", image_size(image), lambda: image))
    if is_video(Path(source)) or Path(source).is_dir():
        raise FisheyeError(f"{source}: use rectify_files for video and folders")
    shot = Shot.of(str(source), read_picture(Path(source)))
    return _Loaded(shot.pixels, shot, Subject(shot.name, shot.size, lambda: shot, shot.orientation))
