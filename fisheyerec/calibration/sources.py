"""Turning whatever `calibrate` is given into uint8 RGB pictures, one at a time."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import is_tensor
from fisheyerec.io.exif import relative_focal
from fisheyerec.io.formats import PICTURE_FORMATS, VIDEO_SUFFIXES, find_files, is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.picture import Picture, to_rgb

FRAMES = 12


@dataclass(frozen=True)
class Shot:
    name: str
    pixels: np.ndarray  # uint8 RGB (H, W, 3)
    exif_focal: float | None = None  # in diagonals

    @classmethod
    def of(cls, name: str, picture: Picture) -> "Shot":
        return cls(name, picture.rgb(), relative_focal(picture.exif))

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def shots(source: Any, frames: int = FRAMES, name: str = "the picture") -> Iterator[Shot]:
    """Yield the source's pictures. A video gives `frames` frames, and a folder that many files."""
    if isinstance(source, Shot):
        yield source
    elif isinstance(source, str | os.PathLike):
        yield from _from_path(Path(source), frames)
    elif is_tensor(source) and source.ndim in (3, 4):
        tensor = source.detach().movedim(-3, -1).cpu()
        yield from shots((tensor.float() if tensor.is_floating_point() else tensor).numpy(), frames, name)
    elif hasattr(source, "__array_interface__") and np.ndim(source) != 4:
        yield Shot(name, _array_to_rgb(np.asarray(source), name))
    elif isinstance(source, Iterable) and not is_tensor(source):
        for index, item in enumerate(source):
            yield from shots(item, frames, f"picture {index}")
    else:
        raise FisheyeError(f"expected a path, an RGB array, a tensor or a list of them, not {type(source).__name__}")


def spread_over(items: list[Any], count: int) -> list[Any]:
    return [items[i] for i in np.unique(((np.arange(count) + 0.5) * len(items) / count).astype(int))] if items else []


def _from_path(path: Path, frames: int) -> Iterator[Shot]:
    if path.is_dir():
        if not (files := find_files(path, {*PICTURE_FORMATS, *VIDEO_SUFFIXES})):
            raise FisheyeError(f"{path}: no pictures or video in this folder")
        for file in spread_over(files, frames):
            yield from _from_path(file, max(frames // len(files), 1))
    elif is_video(path):
        from fisheyerec.io.video_reading import open_video

        with open_video(path) as video:
            yield from (Shot(str(path), still) for still in video.stills(frames))
    else:
        yield Shot.of(str(path), read_picture(path))


def _array_to_rgb(array: np.ndarray, name: str) -> np.ndarray:
    if (
        array.ndim not in (2, 3)
        or not array.size
        or np.atleast_3d(array).shape[2] > 4
        or array.dtype.kind not in "biuf"
    ):
        raise FisheyeError(
            f"{name} must be (H, W) or (H, W, C) numbers with channels last, not {array.dtype} {array.shape}"
        )
    if not (array.dtype == np.uint8 or np.isfinite(array).all()):
        raise FisheyeError(f"{name} holds NaN or infinity")
    if array.dtype != np.uint8:
        # Floats come as 0..1 or 0..255, and 16-bit words often hold 10 or 12 bits; only the edges matter here.
        low, high = min(float(array.min()), 0), float(array.max())
        array = ((array.astype(np.float32) - low) * (255 / max(high - low, 1e-9))).round().astype(np.uint8)
    return to_rgb(array)
