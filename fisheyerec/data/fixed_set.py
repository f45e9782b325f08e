"""A synthesised set on disk: PNG files, and a manifest with every sample's lens."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from fisheyerec.data.batch import Batch
from fisheyerec.data.config import DataConfig
from fisheyerec.data.layouts import SET_MANIFEST
from fisheyerec.data.sources import epoch_position
from fisheyerec.errors import FisheyeError
from fisheyerec.io.image_reading import read_picture

SET_VERSION = 1
PICTURES = ("fisheye", "labels", "target", "target_labels")
NUMBERS = ("lens", "frame", "parameters", "view_focal", "ray_weight")


def write_split(folder: Path, batches: Iterable[tuple[list[str], Batch]]) -> list[dict[str, Any]]:
    """Write one split's pictures, and return its entries for the manifest."""
    for field in PICTURES:
        (folder / field).mkdir(parents=True)
    entries: list[dict[str, Any]] = []
    for names, batch in batches:
        for row, name in enumerate(names):
            for field in PICTURES:
                picture = getattr(batch, field)[row]
                picture = (picture * 255).round().permute(1, 2, 0) if picture.ndim == 3 else picture
                path = folder / field / f"{len(entries):06}.png"
                Image.fromarray(picture.byte().cpu().numpy()).save(path, compress_level=1)
            entries.append(
                {"name": Path(name).name} | {field: getattr(batch, field)[row].tolist() for field in NUMBERS}
            )
    return entries


def write_manifest(root: Path, config: DataConfig, seed: int, splits: dict[str, list[dict[str, Any]]]) -> None:
    header = {"version": SET_VERSION, "protocol": config.protocol, "size": config.size, "seed": seed}
    (root / SET_MANIFEST).write_text(json.dumps(header | {"splits": splits}), encoding="utf-8")


def is_synthesised_set(root: str | None) -> bool:
    return root is not None and (Path(root) / SET_MANIFEST).is_file()


def read_manifest(root: Path) -> dict[str, Any]:
    path = root / SET_MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise FisheyeError(f"{path}: damaged ({error})") from error
    if manifest["version"] != SET_VERSION:
        raise FisheyeError(f"{path}: set version {manifest['version']} needs a newer fisheyerec")
    return manifest


class FixedSet:
    """Sample `index` of a written split. Training goes through it in a new order every epoch."""

    def __init__(self, config: DataConfig, split: str, seed: int) -> None:
        self.root, self.split, self.seed = Path(str(config.root)), split, seed
        path, manifest = self.root / SET_MANIFEST, read_manifest(self.root)
        if (manifest["protocol"], manifest["size"]) != (config.protocol, config.size):
            raise FisheyeError(f"{path}: this set needs data={manifest['protocol']} data.size={manifest['size']}")
        self.entries = manifest["splits"][split]
        if not self.entries:
            raise FisheyeError(f"{path}: this set has no {split} samples")

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> dict[str, Any]:
        position = epoch_position(index, len(self), self.split, self.seed)
        entry = self.entries[position]
        paths = {field: self.root / self.split / field / f"{position:06}.png" for field in PICTURES}
        pictures = {field: read_picture(path).pixels for field, path in paths.items()}
        return {"name": entry["name"]} | pictures | {field: np.array(entry[field], np.float32) for field in NUMBERS}


def to_batch(stored: dict[str, torch.Tensor]) -> Batch:
    fisheye, target = (stored[field].permute(0, 3, 1, 2) / 255 for field in ("fisheye", "target"))
    return Batch(
        fisheye, stored["labels"].long(), target, stored["target_labels"].long(), *(stored[n] for n in NUMBERS)
    )
