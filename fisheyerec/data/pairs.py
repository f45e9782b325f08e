"""Folders of fisheye pictures and their ground truth, with no lens, as other papers publish them."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.data.layouts import DISTORTED, FILLER, LABELS, TRUTH, find_flows, split_words
from fisheyerec.data.sources import held_out
from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import find_pictures
from fisheyerec.io.image_reading import read_picture

SPLIT_WORDS = {
    "training": {"train", "training"},
    "validation": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
ROLES = DISTORTED | TRUTH | LABELS | FILLER
Key = tuple[tuple[str, ...], str]  # what both halves share: their folders' other words, and a name
Naming = Callable[[Path], tuple[list[str], str]]  # a path's words that may name a role, and the rest of its file name


class Pair(NamedTuple):
    fisheye: Path
    truth: Path  # a picture, or a flow: for each of its pixels, a row and a column of the fisheye picture
    split: str | None

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """Return both halves as uint8 RGB (H, W, 3)."""
        fisheye = read_picture(self.fisheye).rgb()
        if self.truth.suffix != ".npy":
            return fisheye, read_picture(self.truth).rgb()
        try:
            rows, columns = np.load(self.truth).astype(np.float32).transpose(2, 0, 1).copy()
        except (ValueError, EOFError) as error:
            raise FisheyeError(f"{self.truth}: not a flow of shape (H, W, 2)") from error
        return fisheye, cv2.remap(fisheye, columns, rows, cv2.INTER_LINEAR)


def find_pairs(root: Path) -> list[Pair]:
    """Match the halves by their folders' names, as in `data/` and `gt/`, or else by their own, as in `1_gt.png`."""
    if not root.is_dir():
        raise FisheyeError(f"{root}: no such folder")
    files = [path.relative_to(root) for path in [*find_pictures(root), *find_flows(root)]]
    pairs = _match(root, files, _by_folder) or _match(root, files, _by_affix)
    if not pairs:
        raise FisheyeError(f"{root}: holds no pairs, such as data/1.jpg and gt/1.jpg, or A/1.jpg and B/1.jpg")
    return pairs


def _by_folder(path: Path) -> tuple[list[str], str]:
    return split_words(str(path.parent)), path.stem


def _by_affix(path: Path) -> tuple[list[str], str]:
    parts = re.split(r"[-_. ]", path.stem)
    roles = [part.lower() for part in parts if part.lower() in ROLES]
    return split_words(str(path.parent)) + roles, "_".join(part for part in parts if part.lower() not in ROLES)


def _match(root: Path, files: list[Path], naming: Naming) -> list[Pair]:
    found: dict[str, dict[Key, list[Path]]] = {role: defaultdict(list) for role in ("fisheye", "truth", "flow")}
    for path in files:
        words, name = naming(path)
        if path.suffix == ".npy" or not LABELS.intersection(words):
            role = "flow" if path.suffix == ".npy" else "truth" if TRUTH.intersection(words) else "fisheye"
            found[role][tuple(word for word in words if word not in ROLES), name].append(root / path)
    truths = found["flow"] | found["truth"]
    if not truths.keys() & found["fisheye"].keys():
        return []
    pairs = []
    for key, fisheyes in found["fisheye"].items():
        if key not in truths:
            raise FisheyeError(f"{fisheyes[0]}: has no ground truth, where other pictures in {root} do")
        for first, *others in (fisheyes, truths[key]):
            if others:
                raise FisheyeError(f"{first} and {others[0]}: cannot tell which of them belongs to the pair")
        split = next((split for split, words in SPLIT_WORDS.items() if words.intersection(key[0])), None)
        pairs.append(Pair(fisheyes[0], truths[key][0], split))
    return pairs


def choose_split(root: Path, pairs: list[Pair], split: str) -> list[Pair]:
    """Validation and test stand in for each other. With neither, training holds every tenth pair out."""
    training, validation, test, unsplit = ([one for one in pairs if one.split == name] for name in (*SPLIT_WORDS, None))
    if split == "test":
        chosen = test or validation or unsplit
    elif not (validation or test):
        chosen = held_out(training or unsplit, split)
    else:
        chosen = training or unsplit if split == "training" else validation or test
    if not chosen:
        raise FisheyeError(f"{root}: holds no {split} pairs")
    if all(filecmp.cmp(pair.fisheye, pair.truth, shallow=False) for pair in chosen):
        raise FisheyeError(f"{chosen[0].truth.parent}: holds copies of the fisheye pictures, not their ground truth")
    return chosen
