"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import torch

from fisheyerec.data.fingerprint import data_identity
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.models.checkpoint import Network, build_network
from fisheyerec.models.devices import hardware_name
from fisheyerec.models.wide import WideNet
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World, join_world
from fisheyerec.training.optimizers import learning_rate
from fisheyerec.training.progress import Progress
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
    run = Run(world, config)
    if run.first >= config.steps:
        log.info(f"{run.path}: already trained for {run.first} steps")
        return run.path
    if world.rank > 0:
        run.train(None)
        return run.path
    log.info(f"Training on {run.stream.description}, from step {run.first} of {config.steps}, on {world.device}")
    if on_start:
        on_start()
    with closing(Progress(config.output_dir, run.first, config.steps)) as progress:
        run.train(progress)
    return run.path


class Run:
    """One process's part of a run, set up at the step where the run stands."""

    def __init__(self, world: World, config: TrainConfig) -> None:
        self.world, self.config = world, config
        self.started, self.path = time.monotonic(), Path(config.output_dir) / CHECKPOINT_NAME
        if config.batch_size % world.size:
            raise FisheyeError(f"batch_size={config.batch_size} does not divide among {world.size} process(es)")
        torch.backends.cudnn.benchmark = True
        compiled, resuming = compile_scope(config, world.device) != "none", self.path.exists()
        self.stream = Stream(config.data, "training", config.seed, world.device, compiled)
        self.validator = Validator(config, world.device, resuming)
        self.stepper = self._build_stepper(resuming)
        notes = resume_run(self.path, self.stepper, config) if resuming else {"step": 0, "seconds": 0.0}
        self.first, self.earlier_seconds = int(notes["step"]), float(notes["seconds"])
        self.data = data_identity(config.data)
        if resuming and world.rank == 0 and notes.get("revision", 0) != self.stream.samples.revision:
            log.warning(f"{self.path}: an earlier release began this run, so from here on its samples may be others")

    def _build_stepper(self, resuming: bool) -> Stepper:
        config = self.config
        torch.manual_seed(config.seed)
        network = build_network(config.model, None if resuming or config.init_from else config.base_weights)
        if isinstance(network, WideNet) and not self.stream.samples.has_cues:
            raise FisheyeError("model=wide needs data=lenses on panoramas or photos; other samples lack its labels")
        if config.init_from and not resuming:
            load_initial_weights(config.init_from, network)
        return Stepper(network, config, self.world)

    def train(self, progress: Progress | None) -> None:
        """Take the remaining steps. Only the process that has the `progress` logs, saves and validates."""
        history: list[dict[str, torch.Tensor]] = []
        clock = time.perf_counter()
        for step, (_, batch) in enumerate(self.stream.batches(self._sample_numbers()), self.first + 1):
            torch.manual_seed(hash((self.config.seed, step, self.world.rank)))  # dropout repeats after a resume
            history.append(self.stepper(batch, step - 1))
            if progress:
                progress.bar.update()
            if not self._must_report(step):
                continue
            losses, late = _gather(history, self._is_late(), self.world)
            pace = len(history) * self.config.batch_size / (time.perf_counter() - clock)
            self._report(progress, step, losses, pace, last=late or step == self.config.steps)
            if late:
                break
            history, clock = [], time.perf_counter()  # saving and validating are not part of the pace

    def _sample_numbers(self) -> Iterator[range]:
        """Yield this process's share of each remaining batch."""
        share = self.config.batch_size // self.world.size
        for step in range(self.first, self.config.steps):
            start = step * self.config.batch_size + self.world.rank * share
            yield range(start, start + share)

    def _is_late(self) -> bool:
        return self.config.max_minutes is not None and time.monotonic() - self.started > 60 * self.config.max_minutes

    def _must_report(self, step: int) -> bool:
        config = self.config
        due = any(step % every == 0 for every in (config.log_every, config.checkpoint_every, config.validate_every))
        # Several processes must agree to stop, which they can do only when they all report.
        return due or step == config.steps or (self.world.size == 1 and self._is_late())

    def _report(self, progress: Progress | None, step: int, losses: dict[str, float], pace: float, last: bool) -> None:
        """Log the steps since the last report, and save and validate if that is due."""
        config = self.config
        validating = (last or step % config.validate_every == 0) and config.validation_samples > 0
        saving = last or validating or step % config.checkpoint_every == 0
        if not all(map(math.isfinite, losses.values())) or (saving and not _is_finite(self.stepper.network)):
            kept = f"{self.path} keeps the last good state" if self.path.exists() else "no checkpoint was written"
            raise FisheyeError(f"the loss stopped being finite by step {step}; {kept}")
        if not progress:
            return
        progress.report(step, losses, learning_rate(config.optimizer, step - 1, config.steps), pace)
        facts = self._facts(step)
        if saving:
            save_run(self.path, self.stepper, config, facts)
        if validating:
            self.validator(self.stepper.result, progress.writer, step, facts)
        progress.writer.flush()

    def _facts(self, step: int) -> dict[str, object]:
        """Return what a checkpoint notes of the run."""
        return {
            "step": step,
            "samples": step * self.config.batch_size,
            "processes": self.world.size,
            "data": self.data,
            "revision": self.stream.samples.revision,
            "seconds": self.earlier_seconds + time.monotonic() - self.started,
            "hardware": hardware_name(self.world.device),
        }


def _gather(history: list[dict[str, torch.Tensor]], late: bool, world: World) -> tuple[dict[str, float], bool]:
    """Average the losses over steps and processes, and learn whether any process is out of time."""
    means = [torch.stack([losses[name].float() for losses in history]).mean() for name in history[0]]
    *values, anyone_late = world.mean(torch.stack([*means, means[0].new_tensor(float(late))])).tolist()
    return dict(zip(history[0], values, strict=True)), anyone_late > 0


def _is_finite(network: Network) -> bool:
    return bool(torch.stack([value.isfinite().all() for value in network.state_dict().values()]).all())
