"""One evaluation: scoring a method, and writing what the report reads."""

import csv
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fisheyerec.data.config import DataConfig
from fisheyerec.data.fingerprint import data_identity, fingerprint, folder_fingerprint
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.cameras import score_cameras, summarize_cameras
from fisheyerec.evaluation.methods import METHODS, load_rong, picture_method, sample_method
from fisheyerec.evaluation.scoring import score, sheet
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.models.checkpoint import load_network, read_checkpoint
from fisheyerec.models.devices import choose_device, hardware_name
from fisheyerec.models.shipped import find_checkpoint

log = logging.getLogger(__name__)
SUMMARY, ROWS, SHEET = "summary.json", "per_image.csv", "sheet.png"


@dataclass(frozen=True)
class EvaluateConfig:
    data: DataConfig
    method: str
    checkpoint: str | None
    limit: int
    seed: int
    output_dir: str
    label: str | None
    device: str
    cameras: str | None
    case: str
    frames: int

    def test_set(self) -> str:
        """Return a fingerprint of what is scored. Only scores with equal ones can be compared."""
        if self.cameras:
            return fingerprint(folder_fingerprint(Path(self.cameras)), self.case, self.case != "pooled" and self.frames)
        return fingerprint(data_identity(self.data), self.seed, self.limit)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "EvaluateConfig":
        own = {key: value for key, value in values.items() if key != "model"}
        own["data"] = DataConfig(**values["data"])
        return cls(**own)


def evaluate(config: EvaluateConfig) -> dict[str, Any]:
    """Write a CSV row per picture, a picture sheet and the summary, and return the summary."""
    if config.method not in METHODS:
        raise FisheyeError(f"unknown method {config.method!r}; choose from {', '.join(METHODS)}")
    if not config.limit or config.limit < 1:
        raise FisheyeError("limit must be 1 or more")
    device, checkpoint = choose_device(config.device), find_checkpoint(config.checkpoint) if config.checkpoint else None
    if config.cameras:
        method = picture_method(config.method, checkpoint, str(device))
        rows, examples = score_cameras(method, Path(config.cameras), config.case, config.frames)
        summary: dict[str, Any] = summarize_cameras(rows) | {
            "protocol": "cameras",
            "case": config.case,
            "data": config.cameras,
        }
    else:
        rows, examples, summary = _score_samples(config, checkpoint, device)
    trained = config.method in ("network", "auto", "rong") and find_checkpoint(checkpoint).suffix == ".safetensors"
    notes = read_checkpoint(find_checkpoint(checkpoint))[0]["notes"] if trained else {}
    summary |= {
        "method": config.method,
        "label": config.label or config.method,
        "images": len(rows),
        "test_set": config.test_set(),
        "seconds": round(float(np.median([row["seconds"] for row in rows])), 5),
        "tiles": list(examples[0]),
        "examples": len(examples),
        "hardware": hardware_name(device),
        "samples_seen": notes.get("samples"),
        "trained_on": notes.get("hardware"),
    }
    folder = Path(config.output_dir)
    with atomic_path(folder / ROWS) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows({key: _as_cell(value) for key, value in row.items()} for row in rows)
    write_picture(folder / SHEET, Picture(sheet(examples), "RGB"))
    with atomic_path(folder / SUMMARY) as scratch:
        scratch.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return summary


def _score_samples(
    config: EvaluateConfig, checkpoint: Path | None, device: torch.device
) -> tuple[list[Any], list[Any], dict[str, Any]]:
    data, network = config.data, None
    if config.method in ("network", "rong"):
        network = (
            load_rong(checkpoint, device)
            if config.method == "rong"
            else load_network(find_checkpoint(checkpoint), device)
        )
    stream = Stream(data, "validation", config.seed, device)
    log.info(f"Scoring {config.method} on {stream.description}: {data.protocol} protocol, {data.size} px")
    if network and network.config.size != data.size:
        log.info(f"The network sees them at its own {network.config.size} px")
    scores = score(sample_method(config.method, data.protocol, network, checkpoint), stream, config.limit)
    facts = {"protocol": data.protocol, "size": data.size, "seed": config.seed, "data": stream.description}
    return scores.rows, scores.examples, scores.summary() | facts


def _as_cell(value: object) -> object:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
