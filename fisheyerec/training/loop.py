"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from fisheyerec.data.fingerprint import data_identity
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.models.checkpoint import Network, build_network
from fisheyerec.models.devices import hardware_name
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World, join_world
from fisheyerec.training.optimizers import learning_rate
from fisheyerec.training.resume import CHECKPOINT_NAME, load_initial_weights, resume_run, save_run
from fisheyerec.training.step import Stepper, compile_scope
from fisheyerec.training.validation import Validator

log = logging.getLogger(__name__)


def train(config: TrainConfig, on_start: Callable[[], None] | None = None) -> Path:
    """Train until `steps` or `max_minutes`, resuming if `output_dir` holds a run. Returns the checkpoint's path.

    `on_start` is called in one process, once the settings are accepted and there is something left to train.
    """
    with join_world(config.device) as world:
        return train_in(world, config, on_start)


def train_in(world: World, config: TrainConfig, on_start: Callable[[], None] | None = None) -> Path:
    started, path = time.monotonic(), Path(config.output_dir) / CHECKPOINT_NAME
    share, remainder = divmod(config.batch_size, world.size)
    if remainder or share < 1:
        raise FisheyeError(f"batch_size={config.batch_size} does not divide among {world.size} process(es)")
    torch.backends.cudnn.benchmark = True
    compiled = compile_scope(config, world.device) != "none"
    training = Stream(config.data, "training", config.seed, world.device, compiled)
    validator = Validator(config, world.device, resuming=path.exists())

    torch.manual_seed(config.seed)
    network = build_network(config.model, None if path.exists() or config.init_from else config.base_weights)
    stepper = Stepper(network, config, world)
    notes: dict[str, Any] = {"step": 0, "seconds": 0.0}
    if path.exists():
        notes = resume_run(path, network, stepper.optimizer, config)
    elif config.init_from:
        load_initial_weights(config.init_from, network)
    first, leader = notes["step"], world.rank == 0
    if first >= config.steps:
        log.info(f"{path}: already trained for {first} steps")
        return path
    if leader:
        log.info(f"Training on {training.description}, from step {first} of {config.steps}, on {world.device}")
        if on_start:
            on_start()
    data, hardware = data_identity(config.data), hardware_name(world.device)
    writer = SummaryWriter(config.output_dir, purge_step=first + 1) if leader else None

    starts = range(first * config.batch_size + world.rank * share, config.steps * config.batch_size, config.batch_size)
    batches = training.batches(range(start, start + share) for start in starts)
    history: list[dict[str, torch.Tensor]] = []
    clock = time.perf_counter()
    with tqdm(total=config.steps, initial=first, unit="step", disable=None if leader else True) as progress:
        for step, (_, batch) in enumerate(batches, first + 1):
            torch.manual_seed(hash((config.seed, step, world.rank)))  # dropout repeats after a resume
            history.append(stepper(batch, step - 1))
            progress.update()
            late = config.max_minutes is not None and time.monotonic() - started > 60 * config.max_minutes
            due = [step % every == 0 for every in (config.log_every, config.checkpoint_every, config.validate_every)]
            # Several processes must agree to stop, which they can do only when they all report.
            if not (any(due) or step == config.steps or (late and world.size == 1)):
                continue
            losses, late = _gather(history, late, world)
            pace = {
                "learning_rate": learning_rate(config.optimizer, step - 1, config.steps),
                "samples_per_second": len(history) * config.batch_size / (time.perf_counter() - clock),
            }
            history.clear()
            last = late or step == config.steps
            validating = (due[2] or last) and config.validation_samples > 0
            saving = due[1] or last or validating
            if not all(map(math.isfinite, losses.values())) or (saving and not _is_finite(network)):
                kept = f"{path} keeps the last good state" if path.exists() else "no checkpoint was written"
                raise FisheyeError(f"the loss stopped being finite by step {step}; {kept}")
            if writer:
                _log_step(writer, progress, step, losses, pace)
                facts = {"step": step, "samples": step * config.batch_size, "processes": world.size, "data": data}
                facts |= {"seconds": notes["seconds"] + time.monotonic() - started, "hardware": hardware}
                if saving:
                    save_run(path, network, stepper.optimizer, config, facts)
                if validating:
                    validator(network, writer, step, facts)
                writer.flush()
            if last:
                break
            clock = time.perf_counter()  # saving and validating are not part of the pace
    if writer:
        writer.close()
    return path


def _gather(history: list[dict[str, torch.Tensor]], late: bool, world: World) -> tuple[dict[str, float], bool]:
    """Average the losses over steps and processes, and learn whether any process is out of time."""
    means = [torch.stack([losses[name].float() for losses in history]).mean() for name in history[0]]
    *values, anyone_late = world.mean(torch.stack([*means, means[0].new_tensor(float(late))])).tolist()
    return dict(zip(history[0], values, strict=True)), anyone_late > 0


def _log_step(
    writer: SummaryWriter, progress: tqdm, step: int, losses: dict[str, float], pace: dict[str, float]
) -> None:
    for section, values in (("loss", losses), ("training", pace)):
        for name, value in values.items():
            writer.add_scalar(f"{section}/{name}", value, step)
    status = "loss {total:.4f}, learning rate {learning_rate:.3g}, {samples_per_second:.1f} samples/s"
    status = status.format_map(losses | pace)
    progress.set_postfix_str(status)
    if progress.disable:  # no terminal, as in a cluster's log file
        log.info(f"step {step}: {status}")


def _is_finite(network: Network) -> bool:
    return bool(torch.stack([value.isfinite().all() for value in network.state_dict().values()]).all())
