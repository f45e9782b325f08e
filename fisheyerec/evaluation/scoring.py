"""Scoring a method on synthesised samples."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from skimage.metrics import structural_similarity
from tqdm import tqdm

from fisheyerec.data.batch import Batch
from fisheyerec.data.sources import CLASSES
from fisheyerec.data.stream import Stream
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.evaluation.zoom import best_zoom
from fisheyerec.geometry.lens_models import Division, Fisheye, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.models.palette import PALETTE
from fisheyerec.models.rectification_layer import RectificationLayer

SHEET_ROWS = 8
PSNR_CEILING = 100.0


class Answer(NamedTuple):
    lens: Lens  # on the sample's canvas
    parsing: np.ndarray | None = None  # labels (S, S)


Method = Callable[[Batch], list[Answer]]


@dataclass
class Scores:
    rows: list[dict[str, Any]] = field(default_factory=list)
    confusion: np.ndarray = field(default_factory=lambda: np.zeros((CLASSES + 1, CLASSES + 1), np.int64))
    examples: list[dict[str, np.ndarray]] = field(default_factory=list)  # uint8 RGB tiles of the first samples

    def summary(self) -> dict[str, float | None]:
        """Mean PSNR and SSIM, median lens errors, and mIoU over the classes that the labels hold."""
        column = {name: [row[name] for row in self.rows] for name in ("psnr", "ssim", "bend", "ray")}
        held = [row["fov_held"] for row in self.rows if "fov_held" in row]
        labelled = self.confusion[1:]  # a labelled pixel that the parsing calls "other" is a miss
        hits, truly, called = labelled[:, 1:].diagonal(), labelled.sum(1), labelled[:, 1:].sum(0)
        present = truly > 0
        overlap = hits[present] / (truly + called - hits)[present]
        return {
            "psnr": round(float(np.mean(column["psnr"])), 3),
            "ssim": round(float(np.mean(column["ssim"])), 4),
            "bend": round(float(np.median(column["bend"])), 3),
            "ray": round(float(np.median(column["ray"])), 3),
            "miou": round(float(overlap.mean()), 4) if present.any() else None,
            "fov_held": round(float(np.mean(held)), 3) if held else None,
        }

    def sheet(self) -> np.ndarray:
        return sheet(self.examples)


def sheet(examples: list[dict[str, np.ndarray]]) -> np.ndarray:
    """One row per example: input, ground truth, result, and for a parsing network labels and parsing."""
    return np.vstack([np.hstack(list(tiles.values())) for tiles in examples])


def true_lens(batch: Batch, row: int) -> Fisheye:
    fx, fy, cx, cy, *k, circle = batch.lens[row].tolist()
    size = batch.fisheye.shape[-1]
    return Fisheye(size, size, fx, fy, cx, cy, tuple(k), circle)


def reframed(lens: Lens, width: int, height: int) -> Lens:
    """Return the lens of the same picture cropped or padded, about its middle, to width x height."""
    cx, cy = lens.cx + (width - lens.width) / 2, lens.cy + (height - lens.height) / 2
    return replace(lens, width=width, height=height, cx=cx, cy=cy)


def to_uint8(image: torch.Tensor) -> np.ndarray:
    """Map (3, H, W) in 0..1 to (H, W, 3)."""
    return (image * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


@torch.no_grad()
def score(method: Method, stream: Stream, count: int, batch_size: int = 16) -> Scores:
    scores = Scores()
    with tqdm(total=count, unit="image", disable=None, leave=False) as progress:
        for names, batch in stream.first(count, batch_size):
            started = time.perf_counter()
            answers = method(batch)
            seconds = (time.perf_counter() - started) / len(names)
            for row, (name, answer) in enumerate(zip(names, answers, strict=True)):
                measured = _score_one(batch, row, answer, scores)
                scores.rows.append({"sample": len(scores.rows), "source": name} | measured | {"seconds": seconds})
            progress.update(len(names))
    return scores


def _score_one(batch: Batch, row: int, answer: Answer, scores: Scores) -> dict[str, float]:
    fisheye, target, lens = batch.fisheye[row : row + 1], batch.target[row], answer.lens
    view = Pinhole.centred(target.shape[2], target.shape[1], float(batch.view_focal[row]))

    def rectified(candidate: Lens) -> torch.Tensor:
        return RectificationLayer()(fisheye, candidate, view)[0]

    def error(candidate: Lens) -> float:
        return float((rectified(candidate) - target).square().mean())

    if isinstance(lens, Division):
        lens = best_zoom(lens, error, float(batch.lens[row, 0]))
    result, wanted = to_uint8(rectified(lens)), to_uint8(target)
    mean_square = np.mean(np.square(result.astype(np.float64) - wanted))
    labels = batch.labels[row].cpu().numpy()
    if answer.parsing is not None:
        pairs = np.bincount((labels * (CLASSES + 1) + answer.parsing).ravel(), minlength=(CLASSES + 1) ** 2)
        scores.confusion += pairs.reshape(CLASSES + 1, CLASSES + 1)
    if len(scores.examples) < SHEET_ROWS:
        tiles = {"input": to_uint8(fisheye[0]), "target": wanted, "result": result}
        if answer.parsing is not None:
            tiles |= {"labels": PALETTE[labels], "parsing": PALETTE[answer.parsing]}
        scores.examples.append({name: cv2.resize(tile, labels.shape) for name, tile in tiles.items()})
    frame = batch.frame[row].int().tolist()
    k1, k2 = batch.parameters[row, :2].tolist()
    truth, held = reframed(true_lens(batch, row), *frame), {}
    if lens.confidence:
        low, high = lens.confidence.fov_interval_deg
        held = {"fov_held": float(low <= truth.fov_deg <= high)}
    return {
        "psnr": 10 * math.log10(255**2 / mean_square) if mean_square else PSNR_CEILING,
        "ssim": float(structural_similarity(wanted, result, channel_axis=2, data_range=255)),
        **lens_errors(truth, reframed(lens, *frame)),
        "true_k2_over_k1": k2 / k1,
        **held,
    }
