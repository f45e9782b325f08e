"""Training and inference, beside the same model in eager float32 and the default layout, or beside a target."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fisheyerec import Pinhole, Rectifier, load_lens
from fisheyerec.cli.hydra_config import compose_config
from fisheyerec.data.stream import Stream
from fisheyerec.models.checkpoint import build_network
from fisheyerec.models.inference import lens_reader
from fisheyerec.models.network import FishEyeRecNet
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World
from fisheyerec.training.step import Stepper
from scripts.benchmark.timing import compare, race, show

EAGER = ["compile=none", "mixed_precision=false", "channels_last=false"]
RUNS = (  # a name, its overrides, the batch size, and the samples a second that an H100 should reach
    ("wide", ["experiment=wide"], 128, 3000),
    ("compact", ["model=compact"], 128, 6000),
    ("paper", ["experiment=paper"], 64, 1000),
)
RUN_STEPS = 800


def _config(*overrides: str) -> TrainConfig:
    return TrainConfig.from_dict(compose_config("train", list(overrides)))


def _finished(call: Callable[[], object], device: torch.device) -> Callable[[], None]:
    def run() -> None:
        call()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return run


def training(device: torch.device) -> None:
    if device.type == "cuda":
        _whole_runs(device)
    else:
        _single_steps(device)


def _whole_runs(device: torch.device) -> None:
    """Time `fisheyerec train` itself, on the built-in scenes or on the overrides in $TRAIN_DATA."""
    for name, overrides, count, target in RUNS:
        rate = _training_rate([*overrides, f"batch_size={count}", f"device={device}"], RUN_STEPS)
        job = f"`train`, `{name}`, a step of {count} ({rate:,.0f} samples/s); the target on an H100, {target:,}"
        show(job, (count / rate, 0), (count / target, 0))


def _training_rate(overrides: list[str], steps: int) -> float:
    """Return the samples a second in a run's second half, when compiling is over."""
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"steps={steps}", f"log_every={steps // 2}", f"checkpoint_every={steps}", f"validate_every={steps}"]
        settings += ["base_weights=null", "validation_samples=0", f"output_dir={folder}"]
        data = shlex.split(os.environ.get("TRAIN_DATA", ""))
        command = [sys.executable, "-m", "fisheyerec", "train", *overrides, *settings, *data]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return float(EventAccumulator(folder).Reload().Scalars("training/samples_per_second")[-1].value)


def _single_steps(device: torch.device) -> None:
    for name, overrides, count in (("compact", ["compile=network"], 32), ("paper", ["experiment=paper"], 2)):
        config, eager = _config(*overrides), _config(*overrides, *EAGER)
        synthesize = partial(Stream(config.data, "training", 0, device, compiled=True).batch, range(count))
        steppers = [Stepper(build_network(one.model), one, World(0, 1, device)) for one in (config, eager)]
        ours, peer, synthesis = race([*(partial(stepper, synthesize(), 0) for stepper in steppers), synthesize], 5, 3)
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
