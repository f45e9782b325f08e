"""One optimisation step. Nothing in it waits for the device."""

import torch
from torch import Tensor, nn

from fisheyerec.data.batch import Batch
from fisheyerec.errors import FisheyeError
from fisheyerec.models.checkpoint import Network
from fisheyerec.models.devices import mixed_precision
from fisheyerec.models.network import FishEyeRecNet
from fisheyerec.models.wide import WideNet
from fisheyerec.training.average import WeightAverage
from fisheyerec.training.config import TrainConfig
from fisheyerec.training.distributed import World
from fisheyerec.training.losses import Objective
from fisheyerec.training.optimizers import build_optimizer, learning_rate


def compile_scope(config: TrainConfig, device: torch.device) -> str:
    """Resolve `compile=auto`. On a CPU, compiling needs a C++ compiler and minutes, so it is opt-in."""
    if config.compile not in ("auto", "none", "network", "step"):
        raise FisheyeError(f"unknown compile={config.compile}; use auto, none, network or step")
    return ("step" if device.type == "cuda" else "none") if config.compile == "auto" else config.compile


class Stepper:
    def __init__(self, network: Network, config: TrainConfig, world: World) -> None:
        self.network, self.config, self.device = network, config, world.device
        self.layout = torch.channels_last if config.channels_last else torch.contiguous_format
        self.objective: nn.Module = Objective(network, config.loss).to(world.device)
        network.to(memory_format=self.layout)  # type: ignore[call-overload]
        self.optimizer = build_optimizer(network, config.optimizer)
        span = config.optimizer.average_steps
        self.average = WeightAverage(network, span) if span else None
        self.norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        self.stages = torch.arange(2.0, device=world.device)
        scope = compile_scope(config, world.device)
        if scope == "network" and isinstance(network, FishEyeRecNet):
            eager, compiled = network.estimate, torch.compile(network.estimate, fullgraph=True, dynamic=False)
            network.estimate = lambda image: (compiled if network.training else eager)(image)  # type: ignore[method-assign]
        if scope == "network" and isinstance(network, WideNet):
            network.with_fields = torch.compile(network.with_fields, fullgraph=True, dynamic=False)  # type: ignore[method-assign]
        if world.size > 1:
            unused = not config.loss.parsing  # the parsing classifier then gets no gradient
            self.objective = nn.parallel.DistributedDataParallel(self.objective, find_unused_parameters=unused)
        if scope == "step":
            self.objective.compile(dynamic=False)

    @property
    def result(self) -> Network:
        """The network that is validated and saved: the average, if there is one."""
        return self.average.network if self.average else self.network

    def __call__(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Train on one batch, and return its losses as scalars on the device."""
        config = self.config
        rate = learning_rate(config.optimizer, step, config.steps)
        if config.freeze_norms_at is not None and step >= config.freeze_norms_at:
            for layer in self.norms:
                layer.eval()
        batch = batch._replace(fisheye=batch.fisheye.contiguous(memory_format=self.layout))
        with mixed_precision(self.device, config.mixed_precision):
            total, losses = self.objective(batch, self.stages[int(step >= config.stage_one_steps)])
        total.backward()
        if config.optimizer.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), config.optimizer.clip_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["factor"]
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.average:
            self.average.update(step)
        return losses | {"total": total.detach()}
