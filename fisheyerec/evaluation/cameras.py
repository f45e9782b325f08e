"""Scoring a method on real cameras: a folder per camera, with its pictures and a `camera.json`."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.lens_metrics import lens_errors, ray_error
from fisheyerec.evaluation.saving import Save
from fisheyerec.evaluation.zoom import best_zoom
from fisheyerec.geometry.classic import lens_type
from fisheyerec.geometry.lens_models import Division, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View, view_warp
from fisheyerec.geometry.warp import Warp
from fisheyerec.io.formats import find_pictures
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.lens_reading import read_lens
from fisheyerec.rectification.warper import Warper

CASES = ("frame", "pooled", "inner", "pinhole")
INNER_BOX = np.array([[-0.72, -0.60], [0.80, 0.54]])  # off centre, in radii of a ring well inside the picture
TILE = (400, 300)
EXAMPLES_PER_TYPE = 2
CameraMethod = Callable[[str, list[np.ndarray]], Lens | np.ndarray]  # takes a case's name and its uint8 RGB pictures


def camera_cases(root: Path, case: str, frames: int) -> Iterator[tuple[str, str, list[np.ndarray], Lens]]:
    """Yield the rig, a name, the pictures and their true lens."""
    if case not in CASES:
        raise FisheyeError(f"unknown case {case!r}; choose from {', '.join(CASES)}")
    if not (files := sorted(root.glob("*/camera.json"))):
        raise FisheyeError(f"{root}: holds no CAMERA/camera.json")
    for file in files:
        truth, camera, paths = read_lens(file), file.parent.name, find_pictures(file.parent)
        rig = str(json.loads(file.read_bytes()).get("rig", camera))
        if case == "pooled" and len(paths) >= 3:
            images = [read_picture(path).rgb() for path in paths]
            yield rig, camera, images, truth.resized(*images[0].shape[1::-1])
        for path in paths[: frames * (case != "pooled")]:
            image = read_picture(path).rgb()
            lens = truth.resized(*image.shape[1::-1])
            if case != "frame":
                image, lens = (_inner if case == "inner" else _pinhole)(image, lens)
            yield rig, f"{camera}/{path.name}", [image], lens


def _inner(image: np.ndarray, lens: Lens) -> tuple[np.ndarray, Lens]:
    """Crop away the rim."""
    theta = min(math.radians((lens.max_theta_deg or math.degrees(lens.frame_theta)) - 5), math.radians(70))
    box = ([lens.cx, lens.cy] + INNER_BOX * lens.fx * lens.mean_radius(np.array([theta]))).round().clip(0).astype(int)
    (left, top), (right, bottom) = box.tolist()
    crop = image[top:bottom, left:right].copy()
    return crop, replace(lens, width=crop.shape[1], height=crop.shape[0], cx=lens.cx - left, cy=lens.cy - top)


def _pinhole(image: np.ndarray, lens: Lens) -> tuple[np.ndarray, Lens]:
    """Rectify the middle with the true lens, which leaves nothing to correct."""
    width = round(2 * lens.fx * math.tan(min(math.radians(35), 0.55 * lens.height / lens.fy)))
    camera = replace(Pinhole.centred(width, round(0.75 * width), lens.fx), max_theta_deg=45)
    return Warper(Warp(replace(lens, max_theta_deg=None), camera), "bicubic")(image), camera


def score_cameras(
    method: CameraMethod, root: Path, case: str, frames: int, save: Save | None
) -> tuple[list[dict[str, Any]], dict[tuple[str, str], dict[str, np.ndarray]]]:
    """Return a row per case, and by lens type and rig the tiles of each type's first rigs."""
    rows = []
    examples: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for rig, source, images, truth in tqdm(camera_cases(root, case, frames), unit="case", disable=None, leave=False):
        name, kind = source if case == "pooled" else source.rpartition(".")[0], lens_type(truth)
        started = time.perf_counter()
        found = method(name, images)
        seconds = time.perf_counter() - started
        if isinstance(found, Division):
            found = best_zoom(found, lambda zoomed, truth=truth: ray_error(truth, zoomed), truth.fx)  # type: ignore[misc]
        errors = lens_errors(truth, found) if isinstance(found, Lens) else {}
        rows.append({"source": source, "rig": rig, "lens_type": kind} | errors | {"seconds": seconds})
        if save:
            save(name, _pictures(images[0], truth, found, truth.size))
        if (kind, rig) not in examples and sum(kind == other for other, _ in examples) < EXAMPLES_PER_TYPE:
            pictures = _pictures(images[0], truth, found, TILE)
            examples[kind, rig] = {key: _tile(picture) for key, picture in pictures.items()}
    if not rows:
        raise FisheyeError(f"{root}: no camera has the pictures that case={case} needs")
    return rows, dict(sorted(examples.items()))


def _pictures(image: np.ndarray, truth: Lens, found: Lens | np.ndarray, size: tuple[int, int]) -> dict[str, np.ndarray]:
    """Rectify with the true lens and with the one found, into one view. A method's own picture stays as it is."""
    wanted = view_warp(truth, View(size=size, fov=min(110, 0.8 * truth.fov_deg)))
    result = Warper(replace(wanted, source=found))(image) if isinstance(found, Lens) else found
    return {"input": image, "target": Warper(wanted)(image), "result": result}


def _tile(picture: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.pad(Image.fromarray(picture), TILE, color="white"))


def summarize_cameras(rows: list[dict[str, Any]]) -> dict[str, float | None]:
    """Cameras of one rig share a lens and a scene, so every rig weighs the same. With no lens there is no error."""
    counts = Counter(row["rig"] for row in rows)
    weights = [1 / counts[row["rig"]] for row in rows]

    def quantile(name: str, share: float) -> float | None:
        if any(row.get(name, "") == "" for row in rows):
            return None
        values = [float(row[name]) for row in rows]
        return round(float(np.quantile(values, share, weights=weights, method="inverted_cdf")), 2)

    shares = {"median": 0.5, "p90": 0.9}
    return {f"{name}_{label}": quantile(name, share) for name in ("bend", "ray") for label, share in shares.items()}
