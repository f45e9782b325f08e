"""Turning whatever `calibrate` is given into uint8 RGB pictures, one at a time."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

import numpy as np
from PIL import Image

from fisheyerec.calibration.hints import Hints
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Array, is_tensor
from fisheyerec.geometry.orientation import turn_between, turn_pixels
from fisheyerec.io.addresses import Address
from fisheyerec.io.formats import find_media, is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.metadata.capture import relative_focal
from fisheyerec.io.picture import MODES, Picture, rescaled

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)
FRAMES = 12
Item = TypeVar("Item")
FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Union[FilePath, np.ndarray, "Tensor", Image.Image, "Shot", Iterable["Source"]]


@dataclass(frozen=True)
class Shot:
    name: str
    pixels: np.ndarray  # uint8 RGB (H, W, 3), as displayed
    exif_focal: float | None = None  # in diagonals
    orientation: int | None = None  # EXIF's, for a picture file

    @classmethod
    def of(cls, name: str, picture: Picture) -> "Shot":
        return cls(name, picture.rgb(), relative_focal(picture.metadata.exif), picture.orientation)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def held_as(self, orientation: int | None) -> "Shot":
        """Return this as it would be displayed under another orientation, where both are known."""
        if orientation is None or self.orientation in (None, orientation):
            return self
        turn = turn_between(self.orientation or orientation, orientation)
        return replace(self, pixels=turn_pixels(self.pixels, turn), orientation=orientation)


def shots(source: Source, frames: int = FRAMES, hints: Hints | None = None) -> Iterator[Shot]:
    """Yield the source's pictures, all turned as the first was held. Files give `frames` of them in all.

    With `hints`, the first is the picture that they were made on: the first file, and in a clip the frame they name.
    """
    orientation = None
    for shot in _shots(source, frames, "the picture", hints):
        orientation = orientation or shot.orientation
        yield shot.held_as(orientation)


def _shots(source: Source, frames: int, name: str, hints: Hints | None = None) -> Iterator[Shot]:
    if isinstance(source, Shot):
        yield source
    elif address := next(filter(None, map(Address.of, source if isinstance(source, list | tuple) else [source])), None):
        yield from _from_stream(address, frames, alone=isinstance(source, str) or len(source) == 1)  # type: ignore[arg-type]
    elif isinstance(source, str | os.PathLike):
        yield from _from_files([Path(source)], frames, hints)
    elif isinstance(source, Sequence) and source and all(isinstance(item, str | os.PathLike) for item in source):
        yield from _from_files([Path(item) for item in source], frames, hints)  # type: ignore[arg-type]
    elif is_tensor(source):
        yield from _shots(_channels_last(source), frames, name)
    elif hasattr(source, "__array_interface__") and np.ndim(source) != 4:  # type: ignore[arg-type]
        yield Shot(name, _array_to_rgb(np.asarray(source), name))
    elif isinstance(source, Iterable):
        for index, item in enumerate(source):
            yield from _shots(item, frames, f"picture {index}")
    else:
        raise FisheyeError(f"expected a path, an RGB array, a tensor or a list of them, not {type(source).__name__}")


def spread_over(items: Sequence[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def _from_files(paths: list[Path], frames: int, hints: Hints | None) -> Iterator[Shot]:
    """Sample files, folders and clips. A bad file is reported and passed over, unless there is no other."""
    files: list[Path] = []
    for path in paths:
        found = find_media(path, lambda folder, why: log.warning(f"{folder}: {why}")) if path.is_dir() else [path]
        if not found or not path.exists():
            raise FisheyeError(f"{path}: {'no pictures or video in this folder' if path.exists() else 'no such file'}")
        files += found
    chosen, errors = spread_over(files, frames), []
    if hints:  # their picture is not one to pass over
        yield from _from_file(files[0], frames // len(chosen), hints.time)
    for file in chosen[1:] if hints else chosen:
        try:
            yield from _from_file(file, frames // len(chosen))
        except FisheyeError as error:
            errors.append(error)
    if len(errors) == len(chosen):
        raise errors[0]
    for passed_over in errors:
        log.warning(f"passed over for the lens: {passed_over}")


def _from_stream(address: Address, frames: int, alone: bool) -> Iterator[Shot]:
    from fisheyerec.io.live_reading import open_stream

    if not alone:
        raise FisheyeError(f"{address}: a stream must be the only input")
    with open_stream(address, threading.Event(), patience=0, opening=True) as video:
        yield from (Shot(str(video.path), still) for still in video.stills(frames))


def _from_file(path: Path, frames: int, first_time: float | None = None) -> Iterator[Shot]:
    if is_video(path):
        from fisheyerec.io.video_reading import open_video

        with open_video(path) as video:
            if first_time is not None:
                if first_time > video.seconds:
                    raise FisheyeError(f"{path}: has no frame at the hints' time; it is {video.seconds:.2f} s long")
                yield Shot(str(path), video.still(first_time))
            yield from (Shot(str(path), still) for still in video.stills(frames))
    else:
        yield Shot.of(str(path), read_picture(path))


def _channels_last(tensor: Array) -> np.ndarray:
    """Map (H, W), (C, H, W) or (B, C, H, W) to the array that holds the same pictures."""
    tensor = tensor.detach().cpu()
    tensor = tensor.movedim(-3, -1) if tensor.ndim > 2 else tensor
    return np.asarray((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def _array_to_rgb(array: np.ndarray, name: str) -> np.ndarray:
    channels = np.atleast_3d(array).shape[2] if array.ndim in (2, 3) else 0
    # More channels than rows or columns means that they came first.
    if not array.size or not 0 < channels <= max(4, min(array.shape[:2]) - 1) or array.dtype.kind not in "biuf":
        raise FisheyeError(
            f"{name} must be (H, W) or (H, W, C) numbers with channels last, not {array.dtype} {array.shape}"
        )
    array = array[..., :3] if channels > 4 else array
    if array.dtype != np.uint8:
        # Floats come as 0..1 or 0..255, and 16-bit words often hold 10 or 12 bits; only the edges matter here.
        array = rescaled(array, 8, None)
    return Picture(array, MODES[np.atleast_3d(array).shape[2]]).rgb()
