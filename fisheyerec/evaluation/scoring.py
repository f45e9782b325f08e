"""Scoring a method on samples that have a ground-truth picture."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from skimage.metrics import structural_similarity
from tqdm import tqdm

from fisheyerec.data.batch import Batch
from fisheyerec.data.sources import CLASSES
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.evaluation.zoom import best_focal, best_zoom
from fisheyerec.geometry.lens_models import Division, Fisheye, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.models.palette import PALETTE
from fisheyerec.models.rectification_layer import RectificationLayer

SHEET_ROWS = 8
PSNR_CEILING = 100.0


class Answer(NamedTuple):
    lens: Lens | None  # on the sample's canvas
    parsing: np.ndarray | None = None  # labels (S, S)
    picture: np.ndarray | None = None  # uint8 RGB (V, V, 3), from a method that has no lens


Method = Callable[[Batch], list[Answer]]
Inspect = Callable[[dict[str, np.ndarray]], dict[str, float]]  # sees a sample's pictures, and may add to its scores


@dataclass
class Scores:
    rows: list[dict[str, Any]] = field(default_factory=list)
    confusion: np.ndarray = field(default_factory=lambda: np.zeros((CLASSES + 1, CLASSES + 1), np.int64))
    examples: list[dict[str, np.ndarray]] = field(default_factory=list)  # uint8 RGB tiles of the first samples
    zoomed: bool = False  # the method was granted the zoom that scores best

    def statistic(self, name: str, reduce: Callable[[list[float]], np.floating], digits: int) -> float | None:
        """Reduce a column, unless some picture has no such score."""
        if not all(name in row for row in self.rows):
            return None
        return round(float(reduce([row[name] for row in self.rows])), digits)

    def summary(self) -> dict[str, float | None]:
        """Mean PSNR, SSIM and MAE, median lens errors, and mIoU over the classes that the labels hold."""
        labelled = self.confusion[1:]  # a labelled pixel that the parsing calls "other" is a miss
        hits, truly, called = labelled[:, 1:].diagonal(), labelled.sum(1), labelled[:, 1:].sum(0)
        present = truly > 0
        overlap = hits[present] / (truly + called - hits)[present]
        return {
            "psnr": self.statistic("psnr", np.mean, 3),
            "ssim": self.statistic("ssim", np.mean, 4),
            "mae": self.statistic("mae", np.mean, 5),
            "bend": self.statistic("bend", np.median, 3),
            "ray": self.statistic("ray", np.median, 3),
            "miou": round(float(overlap.mean()), 4) if present.any() else None,
            "fov_held": self.statistic("fov_held", np.mean, 3),
        }

    def sheet(self) -> np.ndarray:
        return sheet(self.examples)


def sheet(examples: list[dict[str, np.ndarray]]) -> np.ndarray:
    """One row per example: input, ground truth, result, and for a parsing network labels and parsing."""
    return np.vstack([np.hstack(list(tiles.values())) for tiles in examples])


def true_lens(batch: Batch, row: int) -> Fisheye:
    return batch.lens.one(row, batch.fisheye.shape[-1])


def reframed(lens: Lens, width: int, height: int) -> Lens:
    """Return the lens of the same picture cropped or padded, about its middle, to width x height."""
    cx, cy = lens.cx + (width - lens.width) / 2, lens.cy + (height - lens.height) / 2
    return replace(lens, width=width, height=height, cx=cx, cy=cy)


def to_uint8(image: torch.Tensor) -> np.ndarray:
    """Map (3, H, W) in 0..1 to (H, W, 3)."""
    return (image * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


@torch.no_grad()
def score(
    method: Method,
    stream: Stream,
    count: int,
    batch_size: int = 16,
    grant_zoom: bool = False,
    inspect: Inspect | None = None,
) -> Scores:
    """Score the first `count` samples. With `grant_zoom`, each lens gets the view's focal length that scores best."""
    scores = Scores()
    with tqdm(total=stream.available(count), unit="image", disable=None, leave=False) as progress:
        for names, batch in stream.first(count, batch_size):
            started = time.perf_counter()
            answers = method(batch)
            seconds = (time.perf_counter() - started) / len(names)
            for row, (name, answer) in enumerate(zip(names, answers, strict=True)):
                result, lens = _result(batch, row, answer, grant_zoom)
                pictures = {"input": to_uint8(batch.fisheye[row]), "target": to_uint8(batch.target[row])}
                pictures |= {"result": result} | _count_parsing(batch.labels[row], answer.parsing, scores.confusion)
                measured = _picture_scores(result, pictures["target"]) | (inspect(pictures) if inspect else {})
                if stream.protocol.states_lens:
                    measured |= _lens_scores(batch, row, lens)
                scores.rows.append({"sample": len(scores.rows), "source": name} | measured | {"seconds": seconds})
                scores.zoomed |= isinstance(lens, Division) or (grant_zoom and lens is not None)
                if len(scores.examples) < SHEET_ROWS:
                    size = pictures["input"].shape[:2]
                    scores.examples.append({kind: cv2.resize(tile, size) for kind, tile in pictures.items()})
            progress.update(len(names))
    return scores


def _result(batch: Batch, row: int, answer: Answer, grant_zoom: bool) -> tuple[np.ndarray, Lens | None]:
    """Return the rectified picture (V, V, 3), and the lens that made it."""
    fisheye, target, lens = batch.fisheye[row : row + 1], batch.target[row], answer.lens
    side, focal, true_focal = target.shape[-1], float(batch.view_focal[row]), float(batch.lens.fx[row])
    if lens is None:
        assert answer.picture is not None
        height, width = answer.picture.shape[:2]
        if (width, height) != (side, side):
            raise FisheyeError(f"the method made a picture of {width}x{height}, and the ground truth is {side}x{side}")
        return answer.picture, None

    def rectified(candidate: Lens, view_focal: float) -> torch.Tensor:
        return RectificationLayer()(fisheye, candidate, Pinhole.centred(side, side, view_focal))[0]

    def error(candidate: Lens, view_focal: float = focal) -> float:
        return float((rectified(candidate, view_focal) - target).square().mean())

    if isinstance(lens, Division):
        lens = best_zoom(lens, error, true_focal)
    elif grant_zoom:
        focal = best_focal(partial(error, lens), focal * lens.focal / true_focal)
    return to_uint8(rectified(lens, focal)), lens


def _picture_scores(result: np.ndarray, target: np.ndarray) -> dict[str, float]:
    difference = result.astype(np.float64) - target
    mean_square = np.mean(np.square(difference))
    return {
        "psnr": 10 * math.log10(255**2 / mean_square) if mean_square else PSNR_CEILING,
        "ssim": float(structural_similarity(target, result, channel_axis=2, data_range=255)),
        "mae": float(np.abs(difference).mean() / 255),
    }


def _lens_scores(batch: Batch, row: int, lens: Lens | None) -> dict[str, float]:
    sides, (k1, k2) = batch.picture[row].int().tolist(), batch.parameters[row, :2].tolist()
    truth = reframed(true_lens(batch, row), *sides)
    measured = ({} if lens is None else lens_errors(truth, reframed(lens, *sides))) | {"true_k2_over_k1": k2 / k1}
    if lens and lens.confidence:
        low, high = lens.confidence.fov_interval_deg
        measured["fov_held"] = float(low <= truth.fov_deg <= high)
    return measured


def _count_parsing(truth: torch.Tensor, parsing: np.ndarray | None, confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Add a parsing (S, S) to the confusion matrix, and return it and the true labels in colour."""
    if parsing is None:
        return {}
    labels = truth.cpu().numpy()
    confusion += np.bincount((labels * (CLASSES + 1) + parsing).ravel(), minlength=confusion.size).reshape(
        confusion.shape
    )
    return {"labels": PALETTE[labels], "parsing": PALETTE[parsing]}
