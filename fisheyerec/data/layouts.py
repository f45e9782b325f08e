"""Telling a folder of plain photos from folders that only look like one.

Every picture in a plain folder is taken for undistorted and is distorted for training. Doing that to fisheye pictures
or label masks would give a score that means nothing, with no error.
"""

import re
from collections import defaultdict
from pathlib import Path

from fisheyerec.errors import FisheyeError

SET_MANIFEST = "fisheye_set.json"
# What published sets call the two halves of a pair, as a folder's name or a file's ending.
DISTORTED = {"fisheye", "fish", "distorted", "distortion", "distort", "input", "inputs", "data", "a"}
TRUTH = {"gt", "groundtruth", "truth", "target", "targets", "rectified", "undistorted", "b"}
LABELS = {"label", "labels", "mask", "masks", "seg", "annotations", "flow"}


def check_plain_folder(root: Path, pictures: list[Path]) -> None:
    """Refuse a folder that is part of a synthesised set, holds one, or holds pairs."""
    root = root.absolute()
    for folder in {parent for path in pictures for parent in path.absolute().parents[:3]}:
        if (folder / SET_MANIFEST).is_file():
            raise FisheyeError(f"{root}: these pictures belong to a synthesised set; give data.root={folder}")
    if pair := _find_pair([path.absolute().relative_to(root) for path in pictures]):
        raise FisheyeError(
            f"{root}: holds pairs, such as {pair[0]} and {pair[1]}, where undistorted photos are needed; "
            "give the folder of the undistorted ones alone"
        )
    if _words(root.name) & (DISTORTED - {"data", "a"} | LABELS):
        for sibling in root.parent.iterdir():
            if sibling != root and _words(sibling.name) & TRUTH and any(sibling.glob(f"{pictures[0].stem}.*")):
                raise FisheyeError(f"{root}: is one half of a set of pairs; the undistorted photos are in {sibling}")


def _find_pair(paths: list[Path]) -> tuple[Path, Path] | None:
    """Return two paths that differ only in the words that name their roles, if most pictures have such a twin."""
    twins: dict[tuple[str, ...], dict[frozenset[str], Path]] = defaultdict(dict)
    for path in paths:
        words = _split(str(path.with_suffix("")))
        roles = frozenset(words) & (DISTORTED | TRUTH | LABELS)
        twins[tuple(word for word in words if word not in roles | {"image", "images", "img", "ground"})][roles] = path
    pairs = [list(found.values()) for found in twins.values() if len(found) > 1]
    return (pairs[0][0], pairs[0][1]) if 2 * sum(map(len, pairs)) > len(paths) else None


def _words(name: str) -> set[str]:
    return set(_split(name))


def _split(text: str) -> list[str]:
    """Split `trainA/img_001` into train, a, img and 001."""
    return [word.lower() for word in re.findall(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text)]
