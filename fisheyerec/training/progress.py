"""Telling the terminal and TensorBoard how a run goes."""

import logging

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, folder: str, first: int, steps: int) -> None:
        """`first` steps of `steps` are done. What a killed run logged after them is dropped."""
        self.writer = SummaryWriter(folder, purge_step=first + 1)
        self.bar = tqdm(total=steps, initial=first, unit="step", disable=None)

    def report(self, step: int, losses: dict[str, float], learning_rate: float, samples_per_second: float) -> None:
        for name, value in losses.items():
            self.writer.add_scalar(f"loss/{name}", value, step)
        self.writer.add_scalar("training/learning_rate", learning_rate, step)
        self.writer.add_scalar("training/samples_per_second", samples_per_second, step)
        status = f"loss {losses['total']:.4f}, learning rate {learning_rate:.3g}, {samples_per_second:.1f} samples/s"
        self.bar.set_postfix_str(status)
        if self.bar.disable:  # no terminal, as in a cluster's log file
            log.info(f"step {step}: {status}")

    def close(self) -> None:
        self.bar.close()
        self.writer.close()
