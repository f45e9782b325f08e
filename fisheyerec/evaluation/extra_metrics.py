"""MS-SSIM, LPIPS and FID, from TorchMetrics. The `metrics` extra installs it."""

import pickle
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from fisheyerec.errors import FisheyeError

if TYPE_CHECKING:
    from torchmetrics import Metric

ALWAYS = ("psnr", "ssim", "mae")
SMALLEST_SIDE = {"ms_ssim": 176, "lpips": 32, "lpips_vgg": 16, "fid": 1}  # of the pictures that each can score
WEIGHTS = {
    "lpips": "torchvision's alexnet-owt-7be5be79.pth",
    "lpips_vgg": "torchvision's vgg16-397923af.pth",
    "fid": "torch-fidelity's weights-inception-2015-12-05-6726825d.pth",
}


class ExtraMetrics:
    """Whatever would keep a metric from being computed is refused here, before any picture is scored."""

    def __init__(self, names: Sequence[str], side: int, count: int, device: torch.device) -> None:
        names = [name for name in names if name not in ALWAYS]
        for name in names:
            if name not in SMALLEST_SIDE:
                raise FisheyeError(f"unknown metric {name!r}; choose from {', '.join(SMALLEST_SIDE)}")
            if side < SMALLEST_SIDE[name]:
                raise FisheyeError(f"{name} needs a ground truth of {SMALLEST_SIDE[name]} px or more, not {side}")
        if "fid" in names and count < 2:
            raise FisheyeError("fid compares two sets of pictures, so it needs two samples or more")
        self.device, self.per_picture = device, {name: _load(name).to(device) for name in names}
        self.fid = self.per_picture.pop("fid", None)

    def __call__(self, result: np.ndarray, target: np.ndarray) -> dict[str, float]:
        """Score one uint8 RGB picture (V, V, 3) against its ground truth."""
        made, wanted = (torch.from_numpy(one).permute(2, 0, 1)[None].to(self.device) for one in (result, target))
        if self.fid is not None:
            self.fid.update(made, real=False)
            self.fid.update(wanted, real=True)
        return {name: float(metric(made / 255, wanted / 255)) for name, metric in self.per_picture.items()}

    def of_the_set(self) -> dict[str, float]:
        return {} if self.fid is None else {"fid": round(float(self.fid.compute()), 3)}


def _load(name: str) -> "Metric":
    try:
        with redirect_stdout(sys.stderr):  # PyTorch announces a download on standard output
            return _build(name)
    except ImportError as error:
        raise FisheyeError(f'{name} needs the metrics extra: in the clone, pip install ".[metrics]"') from error
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        folder, reason = Path(torch.hub.get_dir()) / "checkpoints", " ".join(str(error).split())[:100]
        raise FisheyeError(
            f"the weights of {name} cannot be had ({reason}); put {WEIGHTS[name]} in {folder}, or leave {name} out"
        ) from error


def _build(name: str) -> "Metric":
    from torchmetrics.image import MultiScaleStructuralSimilarityIndexMeasure
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    if name == "ms_ssim":
        return MultiScaleStructuralSimilarityIndexMeasure(data_range=1.0)
    if name == "fid":
        return FrechetInceptionDistance(antialias=False)  # resize as the original FID does
    return LearnedPerceptualImagePatchSimilarity("alex" if name == "lpips" else "vgg", normalize=True)
