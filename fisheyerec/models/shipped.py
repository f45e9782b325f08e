"""The weights that come with the package, and finding a checkpoint by name."""

from os import PathLike
from pathlib import Path

from fisheyerec.errors import FisheyeError

WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
NAMES = ("wide", "compact")  # the first is the default


def find_checkpoint(checkpoint: str | PathLike[str] | None, prefer_onnx: bool = False) -> Path:
    """Return the file of `checkpoint`: a path, the name of a shipped model, or None for the default one."""
    if checkpoint and Path(checkpoint).is_file():
        return Path(checkpoint)
    name = str(checkpoint or NAMES[0])
    if name not in NAMES:
        raise FisheyeError(f"{name}: no such checkpoint; the shipped ones are {' and '.join(NAMES)}")
    exported = WEIGHTS / f"{name}.onnx"
    return exported if prefer_onnx and exported.is_file() else WEIGHTS / f"{name}.safetensors"
