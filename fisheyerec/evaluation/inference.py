"""The paper's inference on picture files: the network's lens and the protocol's view, as `evaluate` scores them."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from fisheyerec.data.protocols import protocol_named
from fisheyerec.data.protocols.lenses import LensesProtocol
from fisheyerec.data.sources import centre_square
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.methods import read_answers, to_network_size
from fisheyerec.evaluation.scoring import Answer, reframed, to_uint8
from fisheyerec.geometry.lens_models import Division, Pinhole
from fisheyerec.io.atomic import check_free
from fisheyerec.io.formats import find_pictures
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import picture_format, write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.models.checkpoint import load_network, read_checkpoint, trained_protocol
from fisheyerec.models.letterbox import PADDING
from fisheyerec.models.palette import PALETTE
from fisheyerec.models.rectification_layer import RectificationLayer

log = logging.getLogger(__name__)
LARGEST_PARSING = 512  # the side up to which logits are interpolated; beyond it the labels are


class Job(NamedTuple):
    source: Path
    output: Path

    @property
    def parsing(self) -> Path:
        return self.output.with_name(f"{self.output.stem}_parsing.png")


def plan_jobs(inputs: Sequence[Path], output: Path | None, parsing: bool, overwrite: bool) -> list[Job]:
    """Give every picture a PNG of its own name, or one picture the file `output`, and refuse any clash."""
    jobs = []
    for path in inputs:
        beside = path.resolve().with_name(f"{path.resolve().stem}_rectified")
        if path.is_dir():
            if not (pictures := find_pictures(path)):
                raise FisheyeError(f"{path}: no pictures in this folder")
            jobs += [Job(one, (output or beside) / one.relative_to(path).with_suffix(".png")) for one in pictures]
        elif not path.exists():
            raise FisheyeError(f"{path}: no such file or folder")
        elif output and len(inputs) == 1 and output.suffix and not output.is_dir():
            picture_format(output)
            jobs.append(Job(path, output))
        else:
            jobs.append(Job(path, output / f"{path.stem}.png" if output else beside.with_name(f"{beside.name}.png")))
    sources = {job.source.resolve() for job in jobs}
    for path, count in Counter(path for job in jobs for path in (job.output, job.parsing)[: 1 + parsing]).items():
        if count > 1:
            raise FisheyeError(f"{path}: two inputs would both be written here")
        check_free(path, overwrite, [path] if path.resolve() in sources else [])
    return jobs


class Inference:
    """A checkpoint and the view to rectify into: that of `protocol`, or else of the one that it was trained on."""

    def __init__(self, checkpoint: Path, protocol: str | None, device: torch.device) -> None:
        self.protocol = protocol_named(protocol or trained_protocol(read_checkpoint(checkpoint)[0]))
        self.network, self.device = load_network(checkpoint, device), device

    @torch.no_grad()
    def run(self, jobs: Sequence[Job], batch_size: int, parsing: bool) -> int:
        """Write the results, and return how many pictures failed. One bad file does not stop the others."""
        written = 0
        with tqdm(total=len(jobs), unit="image", disable=None) as progress:
            for start in range(0, len(jobs), batch_size):
                written += self._run_batch(jobs[start : start + batch_size], parsing)
                progress.update(min(batch_size, len(jobs) - start))
        return len(jobs) - written

    def _run_batch(self, jobs: Sequence[Job], parsing: bool) -> int:
        images = {}
        for job in jobs:
            try:
                image = read_picture(job.source).rgb()
                images[job] = centre_square(image) if self.protocol.square_frames else image
            except FisheyeError as error:
                log.error(error)
        if not images:
            return 0
        small = torch.cat([to_network_size(self._canvas(image), self.network) for image in images.values()])
        sides = [min(max(image.shape[:2]), LARGEST_PARSING) for image in images.values()]
        for (job, image), answer in zip(images.items(), read_answers(self.network, small, sides), strict=True):
            self._write(job, image, answer if parsing else Answer(answer.lens))
        return len(images)

    def _canvas(self, image: np.ndarray) -> Tensor:
        """Centre uint8 RGB (H, W, 3) on a grey square, as (1, 3, S, S) in 0..1."""
        across, down = (max(image.shape[:2]) - side for side in image.shape[1::-1])
        pixels = torch.tensor(image, device=self.device).permute(2, 0, 1)[None] / 255
        return functional.pad(pixels, (across // 2, across - across // 2, down // 2, down - down // 2), value=PADDING)

    def _write(self, job: Job, image: np.ndarray, answer: Answer) -> None:
        assert answer.lens is not None
        side = max(image.shape[:2])
        lens = answer.lens.resized(side, side)
        # A division model has no zoom to put in the paper's view.
        protocol = LensesProtocol if isinstance(lens, Division) else self.protocol
        view = Pinhole.centred(side, side, protocol.view_focal(reframed(lens, *image.shape[1::-1]), side))
        write_picture(job.output, Picture(to_uint8(RectificationLayer()(self._canvas(image), lens, view)[0]), "RGB"))
        if answer.parsing is not None:
            labels = torch.from_numpy(answer.parsing)[None, None].float()
            rectified = RectificationLayer("nearest")(labels, lens, view)[0, 0].byte().numpy()
            write_picture(job.parsing, Picture(rectified, "P", PALETTE.tobytes()))
