"""Keeping every test picture of an evaluation."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture

Save = Callable[[str, Mapping[str, np.ndarray]], None]  # takes a sample's name, and its uint8 RGB pictures by kind
MARK = ".fisheyerec"  # only a folder that an evaluation made is ever replaced


@contextmanager
def saving_pictures(folder: Path | None, inputs: Iterable[Path]) -> Iterator[Save | None]:
    """Yield a function that writes `folder/KIND/NAME.png`, if there is a folder. That appears when it is complete."""
    if folder is None:
        yield None
        return
    if folder.exists() and not (folder / MARK).exists():
        raise FisheyeError(f"{folder}: already exists, and no evaluation made it; choose another output_dir")
    if any(path.resolve().is_relative_to(folder.resolve()) for path in inputs):
        raise FisheyeError(f"{folder}: holds this evaluation's inputs; choose another output_dir")
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        (scratch / MARK).touch()

        def save(name: str, pictures: Mapping[str, np.ndarray]) -> None:
            for kind, pixels in pictures.items():
                write_picture(scratch / kind / f"{name}.png", Picture(pixels, "RGB"))

        yield save
        if folder.exists():
            shutil.rmtree(folder)
