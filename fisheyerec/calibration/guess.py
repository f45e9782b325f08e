"""Asking a network about a picture: through ONNX Runtime on the CPU, so without importing torch, or through torch."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.coding import LensCode
from fisheyerec.models import outputs
from fisheyerec.models.letterbox import Letterbox
from fisheyerec.models.shipped import find_checkpoint

MIRRORING = np.array(LensCode(log_focal=1, bulge=1, shift_x=-1, shift_y=1))  # what a mirror does to a code
ORDINARY_BULGE, WIDE_BULGE = 0.08, 0.3  # between them a network takes the lens for a mildly distorted one
# Real lenses differ from rendered ones by this much, however sure a network is.
LEAST_DEVIATIONS = np.array(LensCode(log_focal=0.01, bulge=0.01, shift_x=0.001, shift_y=0.001))
TRUSTED_REACH = 0.92  # of the half diagonal; a network's lens is least sure in the corners


@dataclass(frozen=True)
class Guess:
    """What a network reads from one picture. Its maps are logits over the letterbox's canvas."""

    code: LensCode
    covariance: np.ndarray  # (4, 4), of the code
    letterbox: Letterbox
    inside: np.ndarray | None  # (M, M): inside the image circle
    scene: np.ndarray | None  # (M, M): shows the scene, and not the car, the rig or a time stamp
    straight: np.ndarray | None  # (M, M): an edge here is straight in the world
    parsing: np.ndarray | None  # (C, P, P)
    parsing_labels: np.ndarray | None  # (C,)
    down: np.ndarray | None = None  # (3,): gravity in the camera's frame
    down_error: float = math.pi  # its expected error, in radians

    def labels(self) -> np.ndarray:
        """Return ADE20K labels (h, w) over the picture, at twice the network's resolution; 0 outside the scene."""
        if self.parsing is None or self.parsing_labels is None:
            raise FisheyeError("this checkpoint has no parsing branch")
        size = (2 * self.letterbox.inner).tolist()
        present = np.unique(self.parsing.argmax(0))
        logits = np.stack([self.letterbox.crop(self.parsing[channel], *size) for channel in present])
        labels = self.parsing_labels[present[logits.argmax(0)]]
        return labels if self.scene is None else labels * (self.letterbox.crop(self.scene, *size) > 0)


@dataclass(frozen=True)
class Guesser:
    """A loaded network."""

    size: int
    run: Callable[[np.ndarray], outputs.Outputs]  # from float32 (B, 3, size, size)

    def guess(self, image: np.ndarray) -> Guess:
        """Read uint8 RGB (H, W, 3) and its mirror image, so that mirroring cannot change the answer."""
        box = Letterbox(image.shape[1], image.shape[0], self.size)
        canvas = box.fit(image)
        found = self.run(np.stack([canvas, canvas[..., ::-1]]))

        reach = TRUSTED_REACH * math.hypot(*box.inner) / 2
        plain, mirrored = (np.array(LensCode.nearest(lens, reach)) for lens in outputs.lenses(found, self.size))
        plain_covariance, mirrored_covariance = outputs.covariances(found)
        half_difference = (plain - MIRRORING * mirrored) / 2
        covariance = (plain_covariance + np.outer(MIRRORING, MIRRORING) * mirrored_covariance) / 2

        def averaged(name: str) -> np.ndarray | None:
            return (found[name][0] + found[name][1, ..., ::-1]) / 2 if name in found else None

        maps, parsing = averaged("maps"), averaged("parsing")
        guess = Guess(
            code=LensCode(*(plain - half_difference).tolist()),
            covariance=covariance + np.outer(half_difference, half_difference) + np.diag(LEAST_DEVIATIONS**2),
            letterbox=box,
            inside=None if maps is None else maps[outputs.INSIDE_MAP],
            scene=None if maps is None else maps[outputs.SCENE_MAP],
            straight=None if maps is None else maps[outputs.STRAIGHT_MAP],
            parsing=parsing,
            parsing_labels=None if parsing is None else outputs.parsing_labels(found),
        )
        if "down" not in found:
            return guess
        downs, errors = found["down"] * [[1, 1, 1], [-1, 1, 1]], np.radians(found["down_error"].astype(float))
        down = errors**-2 @ downs
        error = math.hypot(errors.mean(), np.linalg.norm(downs[0] - downs[1]) / 2)
        return replace(guess, down=down / np.linalg.norm(down), down_error=error)


def load_guesser(checkpoint: str | PathLike[str] | None = None, device: str = "cpu") -> Guesser:
    """Load a shipped model by name, or a `.safetensors` or `.onnx` file."""
    path = find_checkpoint(checkpoint, prefer_onnx=device == "cpu")
    return _load(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=2)
def _load(path: Path, _modified: int, device: str) -> Guesser:
    if path.suffix.lower() != ".onnx":
        return _torch_guesser(path, device)
    if device != "cpu":
        raise FisheyeError(f"{path}: ONNX files run on the CPU; give the .safetensors checkpoint for {device}")
    return _onnx_guesser(path)


def _onnx_guesser(path: Path) -> Guesser:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cv2.getNumThreads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the edge work needs the cores next
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no narrower base
        raise FisheyeError(f"{path}: not a readable ONNX model") from error
    names = [output.name for output in session.get_outputs()]
    _check_outputs(path, names)

    def run(images: np.ndarray) -> outputs.Outputs:
        return dict(zip(names, session.run(names, {"image": images}), strict=True))

    return Guesser(session.get_inputs()[0].shape[-1], run)


def _torch_guesser(path: Path, device_name: str) -> Guesser:
    import torch

    from fisheyerec.models.checkpoint import load_network
    from fisheyerec.models.devices import choose_device

    device = choose_device(device_name)
    network = load_network(path, device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> outputs.Outputs:
        found = network.read(torch.from_numpy(images).to(device, memory_format=torch.channels_last))
        _check_outputs(path, found)
        return {name: value.cpu().numpy() for name, value in found.items()}

    return Guesser(network.config.size, run)


def _check_outputs(path: Path, names: Collection[str]) -> None:
    if "bins" in names:
        raise FisheyeError(f"{path}: holds a baseline, which only `evaluate method=rong` runs")
    if not ({"code", "whitener"} <= set(names) or {"lens", "spread"} <= set(names)):
        raise FisheyeError(f"{path}: not a model from `fisheyerec export`")
