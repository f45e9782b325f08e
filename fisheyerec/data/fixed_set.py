"""A synthesised set on disk: PNG files, and a manifest with every sample's lens."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from fisheyerec.data.batch import Batch, Cues, TrueLens, rows_of
from fisheyerec.data.config import DataConfig
from fisheyerec.data.layouts import SET_MANIFEST
from fisheyerec.data.protocols.stored import Stored
from fisheyerec.errors import FisheyeError
from fisheyerec.io.image_reading import read_picture

SET_VERSION = 1
PICTURES = ("fisheye", "labels", "target", "target_labels")
NUMBERS = ("frame", "parameters", "view_focal", "ray_weight", "picture")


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
            lens = torch.hstack(rows_of(batch.lens, row)).tolist()  # fx, fy, cx, cy, k1 to k4, max_theta_deg
            numbers = {field: getattr(batch, field)[row].tolist() for field in NUMBERS}
            entries.append({"name": Path(name).name, "lens": lens} | numbers)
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


class FixedSet(Stored[Batch]):
    """A written split. Its items are samples whose pictures are still bytes, with their channels last."""

    def __init__(self, config: DataConfig, split: str, seed: int, device: torch.device, compiled: bool = False) -> None:
        super().__init__(config, "validation" if split == "test" else split, seed, device, compiled)
        self.root = Path(str(config.root))
        path, manifest = self.root / SET_MANIFEST, read_manifest(self.root)
        if (manifest["protocol"], manifest["size"]) != (config.protocol, config.size):
            raise FisheyeError(f"{path}: this set needs data={manifest['protocol']} data.size={manifest['size']}")
        self.entries = manifest["splits"][self.split]
        if not self.entries:
            raise FisheyeError(f"{path}: this set has no {self.split} samples")

    def __len__(self) -> int:
        return len(self.entries)

    def read(self, position: int) -> tuple[str, Batch]:
        entry = {"picture": self.entries[position]["frame"]} | self.entries[position]  # early sets have no bars
        paths = {field: self.root / self.split / field / f"{position:06}.png" for field in PICTURES}
        pictures = {field: torch.tensor(read_picture(path).pixels) for field, path in paths.items()}
        numbers = {field: torch.tensor(entry[field], dtype=torch.float32) for field in NUMBERS}
        fx, fy, cx, cy, *k, circle = torch.tensor(entry["lens"], dtype=torch.float32)
        lens, cues = TrueLens(fx, fy, cx, cy, torch.stack(k), circle), rows_of(Cues.unknown(fx[None]), 0)
        return entry["name"], Batch(lens=lens, cues=cues, **pictures, **numbers)

    def finish(self, items: Batch) -> Batch:
        return items._replace(
            fisheye=items.fisheye.permute(0, 3, 1, 2) / 255,
            labels=items.labels.long(),
            target=items.target.permute(0, 3, 1, 2) / 255,
            target_labels=items.target_labels.long(),
        )
