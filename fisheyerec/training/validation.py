"""Validating during a run, and keeping its best checkpoint."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.methods import network_method
from fisheyerec.evaluation.scoring import Scores, score
from fisheyerec.models.checkpoint import Network, load_network, read_checkpoint, save_checkpoint
from fisheyerec.training.config import TrainConfig

log = logging.getLogger(__name__)
BEST_NAME = "best.safetensors"
POOL_GB = 0.5  # the device's memory is better spent on the training samples


class Validator:
    def __init__(self, config: TrainConfig, device: torch.device, resuming: bool) -> None:
        self.config, self.path = config, Path(config.output_dir) / BEST_NAME
        data = replace(config.data, cache_gb=min(config.data.cache_gb, POOL_GB))
        self.stream = Stream(data, "validation", 0, device)
        self.scored_on = {"samples": config.validation_samples, "revision": self.stream.samples.revision}
        if self.path.exists() and not resuming:
            raise FisheyeError(f"{self.path}: is left from a run that cannot be resumed; choose a new output_dir")

    def __call__(self, network: Network, writer: SummaryWriter, step: int, facts: dict[str, object]) -> None:
        """Score and log the network, and save it with the notes `facts` if its PSNR is the run's highest."""
        training = network.training
        network.eval()
        scores = self._score(network)
        network.train(training)
        summary = {name: value for name, value in scores.summary().items() if value is not None}
        for name, value in summary.items():
            writer.add_scalar(f"validation/{name}", value, step)
        writer.add_image("validation/pictures", scores.sheet(), step, dataformats="HWC")
        log.info(f"step {step}: " + ", ".join(f"{name} {value}" for name, value in summary.items()))
        if not self.path.exists() or summary["psnr"] > self._best_psnr():
            validation = {"psnr": summary["psnr"], **self.scored_on}
            save_checkpoint(self.path, network, facts | {"validation": validation, "config": asdict(self.config)})

    def _score(self, network: Network) -> Scores:
        return score(network_method(network), self.stream, self.config.validation_samples)

    def _best_psnr(self) -> float:
        kept = read_checkpoint(self.path)[0]["notes"].get("validation", {})
        if all(kept.get(name, 0) == value for name, value in self.scored_on.items()):
            return float(kept["psnr"])
        # It was scored on other samples before the run was resumed.
        return float(self._score(load_network(self.path, self.stream.device)).summary()["psnr"] or 0)
