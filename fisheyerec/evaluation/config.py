"""What defines an evaluation. `configs/evaluate.yaml` holds the values and explains them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from fisheyerec.data.config import DataConfig
from fisheyerec.data.fingerprint import data_identity, fingerprint, folder_fingerprint
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.methods import METHODS
from fisheyerec.evaluation.outside import is_named
from fisheyerec.models.settings import from_settings

DRAWN_SAMPLES = 1000


@dataclass(frozen=True)
class EvaluateConfig:
    data: DataConfig
    method: str
    checkpoint: str | None
    limit: int | None
    seed: int
    output_dir: str
    label: str | None
    device: str
    cameras: str | None
    case: str
    frames: int
    results: str | None = None
    arguments: dict[str, object] = field(default_factory=dict)
    metrics: list[str] = field(default_factory=list)
    save_pictures: bool = False

    def __post_init__(self) -> None:
        named = is_named(str(self.method))
        if self.method not in METHODS and not named:
            raise FisheyeError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)} or MODULE.FUNCTION")
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 1):
            raise FisheyeError("limit must be a whole number from 1 up")
        if (self.method == "pictures") != bool(self.results):
            raise FisheyeError("method=pictures and results=FOLDER go together")
        if self.arguments and not named:
            raise FisheyeError("arguments are for a method given as MODULE.FUNCTION")
        if self.checkpoint and (named or self.results):
            raise FisheyeError(f"method={self.method} does not read checkpoint; a callable takes +arguments.NAME=VALUE")
        if not isinstance(self.metrics, list):
            raise FisheyeError("metrics must be a list, such as [ms_ssim,lpips]")
        if self.metrics and self.cameras:
            raise FisheyeError("metrics need ground-truth pictures, which real cameras do not have")

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "EvaluateConfig":
        own = {key: value for key, value in values.items() if key != "model"}
        return from_settings(cls, own | {"data": from_settings(DataConfig, values["data"], "data.")})

    def samples(self, device: torch.device) -> tuple[Stream, int]:
        """Return the test samples, and how many of them to score."""
        stream = Stream(self.data, "test", self.seed, device)
        return stream, stream.available(self.limit or (len(stream.samples) if stream.fixed else DRAWN_SAMPLES))

    def test_set(self) -> str:
        """Return a fingerprint of what is scored. Only scores with equal ones can be compared."""
        if self.cameras:
            return fingerprint(folder_fingerprint(Path(self.cameras)), self.case, self.case != "pooled" and self.frames)
        stream, count = self.samples(torch.device("cpu"))
        revision = [stream.samples.revision] if stream.samples.revision else []
        return fingerprint(data_identity(self.data), 0 if stream.fixed else self.seed, count, *revision)
