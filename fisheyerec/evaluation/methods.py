"""The methods that `evaluate` can score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from fisheyerec.data.batch import Batch
from fisheyerec.data.random_lenses import PAPER_SCALE, PAPER_SHAPE, paper_lens
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.scoring import Answer, Method, reframed, to_uint8, true_lens
from fisheyerec.geometry.classic import classic_lens
from fisheyerec.geometry.lens_models import Division, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.models.checkpoint import load_network
from fisheyerec.models.devices import mixed_precision
from fisheyerec.models.interface import LensNetwork
from fisheyerec.models.letterbox import Letterbox
from fisheyerec.models.outputs import lenses, parsing_labels
from fisheyerec.models.rong import RongNet

METHODS = ("network", "auto", "lines", "none", "mean", "oracle", "outline", "bukhari", "zhang", "rong", "pictures")
FIXED_GUESS_DEG = 160
PictureMethod = Callable[[list[np.ndarray]], Lens]  # uint8 RGB pictures from one camera


def sample_method(name: str, shows_outline: bool, checkpoint: Path | None) -> Method:
    """Return an untrained method for samples with a ground truth. The `paper` protocol's show an outline."""
    if name == "oracle":
        return lambda batch: [Answer(true_lens(batch, row)) for row in range(len(batch.fisheye))]
    if name == "none":
        return _unchanged
    if name == "mean" and shows_outline:
        return per_picture(lambda images: paper_lens(len(images[0]), sum(PAPER_SCALE) / 2, sum(PAPER_SHAPE) / 2))
    return per_picture(picture_method(name, checkpoint, "cpu", shows_outline))


def picture_method(name: str, checkpoint: Path | None, device: str, shows_outline: bool = False) -> PictureMethod:
    """Return a method that needs only the pictures. The single-picture baselines look at the first."""
    from fisheyerec.calibration.api import calibrate
    from fisheyerec.evaluation.baselines import bukhari, outline, zhang

    if name in ("network", "auto", "lines"):
        return partial(calibrate, method=name, checkpoint=checkpoint, device=device)
    if name == "rong":
        return partial(_rong_lens, load_rong(checkpoint, torch.device(device)))
    single: dict[str, Callable[[np.ndarray], Lens]] = {
        "none": lambda image: Pinhole.centred(image.shape[1], image.shape[0], 3.0 * max(image.shape)),
        "mean": lambda image: classic_lens("equidistant", FIXED_GUESS_DEG, *image.shape[1::-1]),
        "bukhari": partial(bukhari.estimate, outline=shows_outline),
        "zhang": partial(zhang.estimate, outline=shows_outline),
    }
    if shows_outline:
        single["outline"] = outline.estimate
    if name not in single:
        raise FisheyeError(f"method {name!r} does not apply to this data; the methods are {', '.join(METHODS)}")
    return lambda images: single[name](images[0])


def load_rong(checkpoint: Path | None, device: torch.device) -> RongNet:
    network = load_network(checkpoint, device) if checkpoint else None
    if not isinstance(network, RongNet):
        raise FisheyeError("method=rong needs checkpoint=FILE from `fisheyerec train experiment=rong`")
    return network


def network_method(network: LensNetwork) -> Method:
    def answer(batch: Batch) -> list[Answer]:
        count, _, _, size = batch.fisheye.shape
        return read_answers(network, to_network_size(batch.fisheye, network), [size] * count)

    return answer


def to_network_size(images: torch.Tensor, network: LensNetwork) -> torch.Tensor:
    """Resample square images (B, 3, S, S) to the side that the network takes."""
    if images.shape[-1] == network.config.size:
        return images
    return functional.interpolate(images, network.config.size, mode="bilinear", antialias=True)


@torch.no_grad()
def read_answers(network: LensNetwork, images: torch.Tensor, sides: list[int]) -> list[Answer]:
    """Run the network on images (B, 3, S, S) of its own size, and give each one's lens and parsing at its side."""
    with mixed_precision(images.device):
        outputs = network.read(images.contiguous(memory_format=torch.channels_last))
    answers = []
    for row, (lens, side) in enumerate(zip(lenses(outputs, network.config.size), sides, strict=True)):
        parsing = None
        if "parsing" in outputs:
            logits = functional.interpolate(outputs["parsing"][row, None].float(), side, mode="bilinear")[0]
            parsing = parsing_labels(outputs).astype(np.int64)[logits.argmax(0).cpu().numpy()]
        answers.append(Answer(lens.resized(side, side), parsing))
    return answers


@torch.no_grad()
def _rong_lens(network: RongNet, images: list[np.ndarray]) -> Lens:
    height, width = images[0].shape[:2]
    canvas = torch.from_numpy(Letterbox(width, height, network.config.size).fit(images[0]))
    return Division.centred(width, height, float(network.read(canvas[None].to(network.centres.device))["division"]))


def _unchanged(batch: Batch) -> list[Answer]:
    size = batch.fisheye.shape[-1]
    return [Answer(Pinhole.centred(size, size, f * size / batch.target.shape[-1])) for f in batch.view_focal.tolist()]


def per_picture(method: Callable[[list[np.ndarray]], Lens | np.ndarray]) -> Method:
    def answer(batch: Batch) -> list[Answer]:
        size, answers = batch.fisheye.shape[-1], []
        for canvas, (width, height) in zip(batch.fisheye, batch.frame.int().tolist(), strict=True):
            picture = canvas[:, (size - height) // 2 : (size + height) // 2, (size - width) // 2 : (size + width) // 2]
            found = method([to_uint8(picture)])
            answers.append(
                Answer(reframed(found, size, size)) if isinstance(found, Lens) else Answer(None, picture=found)
            )
        return answers

    return answer
