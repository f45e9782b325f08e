"""The pictures that samples are made from: ADE20K, folders of photos, and panoramas."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import cv2
import numpy as np
from torch import Tensor

from fisheyerec.data.layouts import check_plain_folder
from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import find_pictures
from fisheyerec.io.image_reading import read_picture
from fisheyerec.models.outputs import WIDE_LABELS

Item = TypeVar("Item")
CLASSES = 150
OTHER = 255  # the label of what is known to be none of the `wide` network's classes
ANNOTATIONS = "annotations"
VALIDATION_EVERY = 10


class Source(Protocol):
    @property
    def name(self) -> str: ...

    def load(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return RGB (H, W, 3) and labels (H, W), both uint8."""
        ...


@dataclass(frozen=True)
class SourceFile:
    path: Path
    label_path: Path | None = None
    panorama: bool = False

    @property
    def name(self) -> str:
        return str(self.path)

    def load(self) -> tuple[np.ndarray, np.ndarray | None]:
        picture = read_picture(self.path, as_stored=self.label_path is not None)  # labels are drawn on stored pixels
        image = picture.rgb()
        if self.panorama and abs(image.shape[1] / image.shape[0] - 2) > 0.02:
            raise FisheyeError(f"{self.path}: a panorama must be twice as wide as high, not {picture.size}")
        if self.label_path is None:
            return image, None
        labels = read_picture(self.label_path, as_stored=True).pixels
        if labels.ndim != 2 or not (self.panorama or labels.shape == image.shape[:2]):  # a panorama's may be smaller
            raise FisheyeError(
                f"{self.label_path}: labels must be one channel of size {image.shape[:2]}, not {labels.shape}"
            )
        if (highest := labels.max(where=labels != OTHER, initial=0)) > CLASSES:
            raise FisheyeError(f"{self.label_path}: label {highest} is not one of ADE20K's 0 to {CLASSES}")
        return image, labels.astype(np.uint8)


def wide_channels() -> np.ndarray:
    """Return the channel (256,) of `wide`'s parsing for each label: -1 for unlabelled, and 0 for any other class."""
    channels = np.zeros(OTHER + 1, np.int64)
    channels[list(WIDE_LABELS)] = np.arange(len(WIDE_LABELS))
    channels[0] = -1
    return channels


def classes_only(labels: Tensor) -> Tensor:
    """Take OTHER for unlabelled, as a parsing into all of ADE20K's classes must."""
    return labels * (labels != OTHER)


def epoch_positions(numbers: np.ndarray, count: int, split: str, seed: int) -> np.ndarray:
    """Return which of `count` items the samples `numbers` (B,) are. Training takes them in a new order every epoch."""
    epochs, positions = np.divmod(numbers, count)
    if split == "training":
        for epoch in np.unique(epochs).tolist():
            order = np.random.default_rng([seed, epoch]).permutation(count)
            positions[epochs == epoch] = order[positions[epochs == epoch]]
    return positions


def held_out(items: list[Item], split: str) -> list[Item]:
    """Return every tenth item for validation, and the rest for training."""
    return [item for index, item in enumerate(items) if (index % VALIDATION_EVERY == 0) == (split == "validation")]


def centre_square(image: np.ndarray) -> np.ndarray:
    short = min(image.shape[:2])
    top, left = ((extent - short) // 2 for extent in image.shape[:2])
    return image[top : top + short, left : left + short]


def resized_square(image: np.ndarray, side: int) -> np.ndarray:
    """Return the centre square of a picture (H, W, 3) as (side, side, 3)."""
    square = centre_square(image)
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA if side < len(square) else cv2.INTER_LINEAR)


def ade20k_root(root: Path) -> Path:
    """Step into `ADEChallengeData2016`, if that is there."""
    return root / "ADEChallengeData2016" if (root / "ADEChallengeData2016").is_dir() else root


def find_photos(root: Path, split: str) -> Sequence[Source]:
    """List a split of ADE20K (given as `ADEChallengeData2016` or its parent), or of a plain folder."""
    root = ade20k_root(root)
    if not (root / ANNOTATIONS).is_dir():
        check_plain_folder(root, _pictures_in(root))
        return [SourceFile(path) for path in _split_folder(root, split)]
    sources = []
    for path in _pictures_in(root / "images" / split):
        label_path = root / ANNOTATIONS / path.relative_to(root / "images").with_suffix(".png")
        if not label_path.is_file():
            raise FisheyeError(f"{label_path}: missing, and {path.name} needs it as its labels")
        sources.append(SourceFile(path, label_path))
    return sources


def find_panoramas(root: Path, split: str) -> Sequence[Source]:
    """List a split's panoramas. A model labelled them, so their labels serve training and are never scored against."""
    paths = _split_folder(root, split)
    labelled = {path for path in paths if split == "training" and panorama_labels(root, path).is_file()}
    return [SourceFile(path, panorama_labels(root, path) if path in labelled else None, True) for path in paths]


def panorama_labels(root: Path, panorama: Path) -> Path:
    return root / ANNOTATIONS / panorama.relative_to(root).with_suffix(".png")


def pictures_less_labels(root: Path) -> list[Path]:
    """List a folder's pictures, less the label pictures among them."""
    return [path for path in _pictures_in(root) if not path.is_relative_to(root / ANNOTATIONS)]


def _split_folder(root: Path, split: str) -> list[Path]:
    """Use `training/` and `validation/` where they exist; else hold out every tenth picture."""
    for parent in (root, root / "images"):
        if (parent / "training").is_dir() or (parent / "validation").is_dir():
            return _pictures_in(parent / split)
    if not (chosen := held_out(pictures_less_labels(root), split)):
        raise FisheyeError(f"{root}: training needs two pictures or more, since one is held out for validation")
    return chosen


def _pictures_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise FisheyeError(f"{folder}: no such folder")
    if not (paths := find_pictures(folder)):
        raise FisheyeError(f"{folder}: no pictures in this folder")
    return paths
