"""One evaluation: scoring a method, and writing what the report reads."""

import csv
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from fisheyerec.data.fingerprint import data_identity
from fisheyerec.data.protocols.pairs import PairsProtocol
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.cameras import CameraMethod, score_cameras, summarize_cameras
from fisheyerec.evaluation.config import EvaluateConfig
from fisheyerec.evaluation.extra_metrics import ExtraMetrics
from fisheyerec.evaluation.methods import load_rong, network_method, per_picture, picture_method, sample_method
from fisheyerec.evaluation.outside import ResultFolder, folder_method, is_named, named_method
from fisheyerec.evaluation.saving import Save, saving_pictures
from fisheyerec.evaluation.scoring import Method, score, sheet
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.models.checkpoint import load_network, read_checkpoint
from fisheyerec.models.devices import choose_device, hardware_name
from fisheyerec.models.shipped import find_checkpoint

log = logging.getLogger(__name__)
SUMMARY, ROWS, SHEET, PICTURES = "summary.json", "per_image.csv", "sheet.png", "pictures"


class Scored(NamedTuple):
    rows: list[dict[str, Any]]
    examples: list[dict[str, np.ndarray]]
    summary: dict[str, Any]


def evaluate(config: EvaluateConfig) -> dict[str, Any]:
    """Write a CSV row per picture, a picture sheet and the summary, and return the summary."""
    device, checkpoint = choose_device(config.device), find_checkpoint(config.checkpoint) if config.checkpoint else None
    trained = config.method in ("network", "auto", "rong") and find_checkpoint(checkpoint).suffix == ".safetensors"
    notes = read_checkpoint(find_checkpoint(checkpoint))[0]["notes"] if trained else {}
    folder, test_set = Path(config.output_dir), config.test_set()
    inputs = [Path(path) for path in (config.results, config.cameras, config.data.root) if path]
    with saving_pictures(folder / PICTURES if config.save_pictures else None, inputs) as save:
        if config.cameras:
            rows, examples, summary = _score_cameras(config, checkpoint, device, save)
        else:
            rows, examples, summary = _score_samples(config, checkpoint, notes.get("data", {}), device, save)
    if config.results:  # reading a file is not the method's time
        rows = [row | {"seconds": None} for row in rows]
    summary |= {
        "method": config.method,
        "label": str(config.label or (Path(config.results).resolve().name if config.results else config.method)),
        "images": len(rows),
        "test_set": test_set,
        "seconds": None if config.results else round(float(np.median([row["seconds"] for row in rows])), 5),
        "tiles": list(examples[0]),
        "examples": len(examples),
        "hardware": hardware_name(device),
        "samples_seen": notes.get("samples"),
        "trained_on": notes.get("hardware"),
    }
    with atomic_path(folder / ROWS) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, {key: None for row in rows for key in row})
        writer.writeheader()
        writer.writerows({key: _as_cell(value) for key, value in row.items()} for row in rows)
    write_picture(folder / SHEET, Picture(sheet(examples), "RGB"))
    with atomic_path(folder / SUMMARY) as scratch:
        scratch.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return summary


def _score_cameras(config: EvaluateConfig, checkpoint: Path | None, device: torch.device, save: Save | None) -> Scored:
    method = _camera_method(config, checkpoint, device)
    rows, examples = score_cameras(method, Path(str(config.cameras)), config.case, config.frames, save)
    facts = {"protocol": "cameras", "case": config.case, "data": config.cameras}
    kinds = {"example_types": [kind for kind, _ in examples]}
    return Scored(rows, list(examples.values()), summarize_cameras(rows) | facts | kinds)


def _camera_method(config: EvaluateConfig, checkpoint: Path | None, device: torch.device) -> CameraMethod:
    if config.results:
        folder = ResultFolder(Path(config.results))
        return lambda name, images: read_picture(folder.path(name)).rgb()
    named = is_named(config.method)
    method = (
        named_method(config.method, config.arguments)
        if named
        else picture_method(config.method, checkpoint, str(device))
    )
    return lambda name, images: method(images)


def _score_samples(
    config: EvaluateConfig,
    checkpoint: Path | None,
    trained_on: dict[str, object],
    device: torch.device,
    save: Save | None,
) -> Scored:
    data, (stream, count) = config.data, config.samples(device)
    _check_unseen(config, stream, trained_on)
    metrics = ExtraMetrics(config.metrics, stream.batch([0]).target.shape[-1], count, device)
    method, names = _sample_method(config, checkpoint, stream, count), iter(stream.file_names(count))
    log.info(
        f"Scoring {config.method} on {count} samples of {stream.description}: {data.protocol} protocol, {data.size} px"
    )

    def inspect(pictures: dict[str, np.ndarray]) -> dict[str, float]:
        if save:
            save(next(names), pictures)
        return metrics(pictures["result"], pictures["target"])

    # Pairs do not state their view. A network that was trained on pairs has had to learn it.
    learnt_view = config.method == "network" and trained_on.get("protocol") == data.protocol
    knows_view = stream.protocol.states_lens or learnt_view or config.method in ("none", "oracle")
    scores = score(method, stream, count, grant_zoom=not knows_view, inspect=inspect)
    summary: dict[str, Any] = scores.summary() | metrics.of_the_set()
    summary |= {name: scores.statistic(name, np.mean, 4) for name in metrics.per_picture}
    summary |= {"best_zoom": scores.zoomed, "protocol": data.protocol, "size": data.size, "seed": config.seed}
    return Scored(scores.rows, scores.examples, summary | {"data": stream.description})


def _sample_method(config: EvaluateConfig, checkpoint: Path | None, stream: Stream, count: int) -> Method:
    if config.results:
        return folder_method(ResultFolder(Path(config.results)), stream, count)
    if is_named(config.method):
        return per_picture(named_method(config.method, config.arguments))
    if config.method not in ("network", "rong"):
        return sample_method(config.method, stream.protocol.shows_outline, checkpoint)
    device = stream.device
    network = (
        load_rong(checkpoint, device) if config.method == "rong" else load_network(find_checkpoint(checkpoint), device)
    )
    if network.config.size != config.data.size:
        log.info(f"The network sees the pictures at its own {network.config.size} px")
    return network_method(network)


def _check_unseen(config: EvaluateConfig, stream: Stream, trained_on: dict[str, object]) -> None:
    """Pairs with no split are all scored, so a network that was trained on them would be tested on what it saw."""
    unsplit = isinstance(stream.samples, PairsProtocol) and stream.samples.pairs[0].split is None
    if unsplit and trained_on.get("root") == data_identity(config.data)["root"]:
        raise FisheyeError(
            f"{config.data.root}: this network was trained on these pairs; split them as train/ and test/"
        )


def _as_cell(value: object) -> object:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
