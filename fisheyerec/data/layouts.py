"""Telling a folder of plain photos from folders that only look like one.

Every picture in a plain folder is taken for undistorted and is distorted for training. Doing that to fisheye pictures
or label masks would give a score that means nothing, with no error.
"""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.io.image_reading import read_picture

SET_MANIFEST = "fisheye_set.json"
# What published sets call the two halves of a pair, as a folder's name or a file's ending.
DISTORTED = {"fisheye", "fish", "distorted", "distortion", "distort", "input", "inputs", "data", "a"}
TRUTH = {"gt", "groundtruth", "truth", "target", "targets", "rectified", "undistorted", "b"}
LABELS = {"label", "labels", "mask", "masks", "seg", "annotations", "flow"}
FILLER = {"image", "images", "img", "ground"}


def check_plain_folder(root: Path, pictures: list[Path]) -> None:
    """Refuse a folder that is part of a synthesised set, holds one, or holds pairs."""
    root = root.absolute()
    for folder in {parent for path in pictures for parent in path.absolute().parents[:3]}:
        if (folder / SET_MANIFEST).is_file():
            raise FisheyeError(f"{root}: these pictures belong to a synthesised set; give data.root={folder}")
    if pair := _find_pair([path.absolute().relative_to(root) for path in pictures]):
        raise FisheyeError(
            f"{root}: holds pairs, such as {pair[0]} and {pair[1]}, where undistorted photos are needed; "
            "add data=pairs for fisheye pictures and their ground truth, or give the folder of the photos alone"
        )
    if find_flows(root):
        raise FisheyeError(f"{root}: holds pairs of a fisheye picture and a flow; add data=pairs")
    if twin := _other_half(root, pictures[0].absolute()):
        raise FisheyeError(
            f"{root}: is one half of a set of pairs, and {twin} is in the other; "
            "give the folder that holds both with data=pairs, or the undistorted photos alone"
        )


def _other_half(root: Path, picture: Path) -> Path | None:
    """Find the ground truth of `picture` outside `root`, as `gt/test/1.jpg` is for `data/test/1.jpg`."""
    for folder in (root, root.parent):
        if not (roles := _words(folder.name) & (DISTORTED | LABELS)) or not os.access(folder.parent, os.R_OK):
            continue
        below = picture.relative_to(folder)
        for sibling in folder.parent.iterdir():
            if sibling != folder and _words(sibling.name) & (TRUTH | {"flow"}):
                for twin in (sibling / below.parent).glob(f"{glob.escape(picture.stem)}.*"):
                    # `data/` and `gt/` are as often photos and their masks.
                    if roles != {"data"} or twin.suffix == ".npy" or read_picture(twin).mode == "RGB":
                        return twin
    return None


def find_flows(root: Path) -> list[Path]:
    """List the flows that stand for the ground truth in DaFIR's training sets."""
    return sorted(root.glob("**/flow/**/[!.]*.npy"))


def _find_pair(paths: list[Path]) -> tuple[Path, Path] | None:
    """Return two paths that differ only in the words that name their roles, if most pictures have such a twin."""
    twins: dict[tuple[str, ...], dict[frozenset[str], Path]] = defaultdict(dict)
    for path in paths:
        words = split_words(str(path.with_suffix("")))
        roles = frozenset(words) & (DISTORTED | TRUTH | LABELS)
        twins[tuple(word for word in words if word not in roles | FILLER)][roles] = path
    pairs = [list(found.values()) for found in twins.values() if len(found) > 1]
    return (pairs[0][0], pairs[0][1]) if 2 * sum(map(len, pairs)) > len(paths) else None


def _words(name: str) -> set[str]:
    return set(split_words(name))


def split_words(text: str) -> list[str]:
    """Split `trainA/img_001` into train, a, img and 001."""
    return [word.lower() for word in re.findall(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text)]
