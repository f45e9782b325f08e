"""`fisheyerec.calibrate`."""

from typing import TYPE_CHECKING

from fisheyerec.calibration.guess import load_guesser
from fisheyerec.calibration.hints import GivenHints, load_hints
from fisheyerec.calibration.sources import FRAMES, FilePath, Source, shots
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.classic import lens_type
from fisheyerec.geometry.lenses import Lens

if TYPE_CHECKING:
    from fisheyerec.calibration.pipeline import Calibration

METHODS = ("auto", "network", "lines")


def calibrate(
    source: Source,
    method: str = "auto",
    *,
    checkpoint: FilePath | None = None,
    device: str = "cpu",
    frames: int = FRAMES,
    hints: GivenHints | None = None,
) -> Lens:
    """Estimate a camera's lens from its pictures. Any valid picture gives a finite lens: read its `confidence`.

    Args:
        source: a picture's, a clip's or a folder's path; an array (H, W), (H, W, C) or (B, H, W, C); a tensor
            (C, H, W) or (B, C, H, W); or a list of those.
        method: "network", "lines" (edges alone) or "auto" (both).
        checkpoint: "wide" (the default), "compact", or a `.safetensors` or `.onnx` file.
        device: where the network runs.
        frames: how many pictures to take from files, folders and clips, in all.
        hints: edges to reject and lines that are straight, as `Hints` or their file.

    >>> lens = calibrate(["a.jpg", "b.jpg"])
    >>> lens.fov_deg, lens.confidence.level
    """
    return calibrate_in_detail(source, method, checkpoint, device, frames, hints).lens


def calibrate_in_detail(
    source: Source, method: str, checkpoint: FilePath | None, device: str, frames: int, hints: GivenHints | None = None
) -> "Calibration":
    from fisheyerec.calibration.pipeline import calibrate_shots  # a job with a known lens need not load it

    if method not in METHODS:
        raise FisheyeError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if frames < 1:
        raise FisheyeError(f"frames must be 1 or more, not {frames}")
    if hints is not None and method == "network":
        raise FisheyeError("the network method looks at no edges, so it takes no hints")
    loaded = load_hints(hints)
    guesser = None if method == "lines" else load_guesser(checkpoint, device)
    return calibrate_shots(shots(source, frames, loaded), guesser, method != "network", loaded)


def summarize(lens: Lens) -> str:
    """Describe a lens in one line."""
    across = "diagonal" if lens.max_theta_deg is None and lens.fittable else "image circle"
    text = f"{lens_type(lens)} lens, {'roughly ' * lens.focal_assumed}{lens.fov_deg:.0f} degrees across the {across}"
    if lens.ordinary and any(lens.k):
        text += ", " + " ".join(f"{name}={value:.4f}" for name, value in zip(lens.names, lens.k, strict=False))
    if lens.confidence:
        low, high = lens.confidence.fov_interval_deg
        text += f" (90% within {low:.0f} to {high:.0f}), {lens.confidence.level} confidence"
    if lens.focal_assumed:
        text += "; its focal length is a guess"
    return text
