"""Training and inference, beside the same model in eager float32 and the default layout."""

from collections.abc import Callable
from functools import partial

import torch

from fisheyerec import Pinhole, Rectifier, load_lens
from fisheyerec.cli.hydra_config import compose_config
from fisheyerec.data.batch import Batch
from fisheyerec.data.stream import Stream
from fisheyerec.models.checkpoint import build_network
from fisheyerec.models.inference import lens_reader
from fisheyerec.models.network import FishEyeRecNet
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World
from fisheyerec.training.step import Stepper
from scripts.benchmark.timing import compare, race, show

EAGER = ["compile=none", "mixed_precision=false", "channels_last=false"]


def _config(*overrides: str) -> TrainConfig:
    return TrainConfig.from_dict(compose_config("train", list(overrides)))


def _finished(call: Callable[[], object], device: torch.device) -> Callable[[], None]:
    def run() -> None:
        call()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return run


def training(device: torch.device) -> None:
    cuda = device.type == "cuda"
    torch.backends.cudnn.benchmark = True
    for name, overrides, count in (
        ("compact", [], 128 if cuda else 32),
        ("paper", ["experiment=paper"], 64 if cuda else 2),
    ):
        config = _config(
            *overrides, "compile=auto" if cuda else "compile=network" if name == "compact" else "compile=none"
        )
        stream = Stream(config.data, "training", 0, device, compiled=True)

        def synthesize(stream: Stream = stream, count: int = count) -> Batch:
            return next(stream.first(count, count))[1]

        steppers = [
            Stepper(build_network(one.model), one, World(0, 1, device)) for one in (config, _config(*overrides, *EAGER))
        ]
        calls: list[Callable[[], object]] = [*(partial(stepper, synthesize(), 0) for stepper in steppers), synthesize]
        ours, peer, synthesis = race([_finished(call, device) for call in calls], 15 if cuda else 5, 3)
        rate, share = count / (ours[0] + synthesis[0]), synthesis[0] / (ours[0] + synthesis[0])
        show(
            f"`{name}` training step of {count} ({rate:.1f} samples/s, synthesis {share:.0%}); eager float32",
            ours,
            peer,
        )


@torch.inference_mode()
def inference(device: torch.device) -> None:
    model = _config("experiment=paper").model
    plain, tuned = (build_network(model).to(device).eval() for _ in range(2))
    assert isinstance(tuned, FishEyeRecNet)
    cuda = device.type == "cuda"
    read, view = lens_reader(tuned, compiled=cuda), Pinhole.centred(256, 256, 96.0)
    for count in (1, 64 if cuda else 4):
        images = torch.rand(count, 3, 256, 256, device=device)
        ours, peer = (_finished(call, device) for call in (partial(read, images), partial(plain, images, view)))
        compare(
            f"`paper` inference, lens only, batch of {count}; eager float32, every output",
            ours,
            peer,
            30 if cuda else 5,
            4,
        )
    if cuda:
        rectifier, frames = Rectifier(load_lens("equidistant:150", (1920, 1080))), torch.rand(16, 3, 1080, 1920)
        compare(
            "Warping 16 frames of 1080p; the CPU",
            _finished(partial(rectifier, frames.to(device)), device),
            partial(rectifier, frames),
            3,
        )
