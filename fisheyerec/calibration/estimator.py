"""Running the network on a picture: through ONNX Runtime on the CPU, so without importing torch, or through torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.models.letterbox import Letterbox

SHIPPED = Path(__file__).resolve().parents[1] / "weights" / "compact.safetensors"
FLIPS = ((1, 1), (-1, 1), (1, -1), (-1, -1))


@dataclass(frozen=True)
class Guess:
    """What the network reads from one picture. S is the picture's longer side."""

    code: np.ndarray  # (4,): log(k1 / S), the bulge (1/3 - k2/k1) S / k1, and the centre's offset / S
    spread: np.ndarray  # (4,): the expected absolute error of each
    parsing: np.ndarray | None  # logits (classes, P, P) over the letterbox's canvas
    letterbox: Letterbox

    def labels(self) -> np.ndarray:
        """Return the parsing as ADE20K labels (h, w) over the picture, at twice the network's resolution."""
        if self.parsing is None:
            raise FisheyeError("this checkpoint has no parsing branch")
        side, (width, height) = 2 * self.letterbox.size, 2 * self.letterbox.inner
        present = np.unique(self.parsing.argmax(0))
        logits = np.stack([cv2.resize(self.parsing[index], (side, side)) for index in present])
        labels = (present[logits.argmax(0)] + 1).astype(np.uint8)
        return labels[(side - height) // 2 : (side + height) // 2, (side - width) // 2 : (side + width) // 2]


@dataclass(frozen=True)
class Estimator:
    size: int
    run: Callable[[np.ndarray], list[np.ndarray]]  # (B, 3, size, size) to the outputs of `models.export.Reader`

    def guess(self, image: np.ndarray) -> Guess:
        """Read uint8 RGB (H, W, 3), also mirrored and upside down, so that neither can change the answer."""
        box = Letterbox(image.shape[1], image.shape[0], self.size)
        canvas = box.fit(image)
        lens, spread, *parsing = self.run(np.stack([canvas[:, ::y, ::x] for x, y in FLIPS]))
        k1, k2 = lens[:, :2].astype(np.float64).T
        du, dv = ((lens[:, 2:] - (self.size - 1) / 2) * FLIPS).T
        k1 = np.maximum(k1, 0.05 * self.size)
        codes = np.stack(
            [np.log(k1 / self.size), (1 / 3 - k2 / k1) * self.size / k1, du / self.size, dv / self.size], 1
        )
        logits = (parsing[0][0] + parsing[0][1, ..., ::-1]) / 2 if parsing else None
        return Guess(codes.mean(0), np.hypot(spread.mean(0), codes.std(0)), logits, box)


def load_estimator(checkpoint: Path | str | None = None, device: str = "cpu") -> Estimator:
    """Load the shipped model, or a `.safetensors` or `.onnx` file."""
    path = Path(checkpoint) if checkpoint else SHIPPED.with_suffix(".onnx" if device == "cpu" else ".safetensors")
    if not path.is_file():
        raise FisheyeError(f"{path}: no such checkpoint")
    return _load(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=2)
def _load(path: Path, _modified: int, device: str) -> Estimator:
    if path.suffix.lower() != ".onnx":
        return _torch_estimator(path, device)
    if device != "cpu":
        raise FisheyeError(f"{path}: ONNX files run on the CPU; give the .safetensors checkpoint for {device}")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cv2.getNumThreads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the edge work needs the cores next
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no narrower base
        raise FisheyeError(f"{path}: not a readable ONNX model") from error
    if [output.name for output in session.get_outputs()][:2] != ["lens", "spread"]:
        raise FisheyeError(f"{path}: not a model from `fisheyerec export`")
    return Estimator(session.get_inputs()[0].shape[-1], lambda images: session.run(None, {"image": images}))


def _torch_estimator(path: Path, device_name: str) -> Estimator:
    import torch

    from fisheyerec.models.devices import choose_device
    from fisheyerec.models.export import Reader

    device = choose_device(device_name)
    reader = Reader.load(path, device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> list[np.ndarray]:
        batch = torch.from_numpy(images).to(device, memory_format=torch.channels_last)
        return [output.cpu().numpy() for output in reader(batch)]

    return Estimator(reader.network.config.size, run)
