"""What defines a training run. `configs/train.yaml` holds the values and explains them."""

from dataclasses import dataclass, field
from typing import Any

from fisheyerec.data.config import DataConfig
from fisheyerec.errors import FisheyeError
from fisheyerec.models.settings import from_settings


@dataclass(frozen=True)
class LossConfig:
    parameters: float
    reconstruction: float
    parsing: float
    bend: float
    ray: float
    centre: float
    uncertainty: float
    down: float = 0.0
    down_error: float = 0.0
    fields: float = 0.0
    masks: float = 0.0
    straight: float = 0.0
    extra: dict[str, dict[str, object]] = field(default_factory=dict)  # by name: a class, its weight and arguments


@dataclass(frozen=True)
class OptimizerConfig:
    name: str
    learning_rate: float
    base_factor: float
    weight_decay: float
    schedule: str
    warmup_steps: int
    decay_every: int
    clip_norm: float | None
    beta2: float = 0.99
    average_steps: int = 0


@dataclass(frozen=True)
class TrainConfig:
    model: dict[str, Any]
    data: DataConfig
    loss: LossConfig
    optimizer: OptimizerConfig
    output_dir: str
    base_weights: str | None
    init_from: str | None
    seed: int
    steps: int
    stage_one_steps: int
    freeze_norms_at: int | None
    batch_size: int
    max_minutes: float | None
    device: str
    mixed_precision: bool
    channels_last: bool
    compile: str
    log_every: int
    checkpoint_every: int
    validate_every: int
    validation_samples: int

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "log_every", "checkpoint_every", "validate_every"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise FisheyeError(f"{name} must be a whole number from 1 up, not {value}")
        if not 0 <= self.optimizer.beta2 < 1:
            raise FisheyeError(f"optimizer.beta2 must be below 1, not {self.optimizer.beta2}")
        if 0 < (self.optimizer.average_steps or 0) < 1:
            raise FisheyeError(f"optimizer.average_steps must be 0, or from 1 up, not {self.optimizer.average_steps}")

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "TrainConfig":
        parts = {"data": DataConfig, "loss": LossConfig, "optimizer": OptimizerConfig}
        built: dict[str, object] = {
            name: from_settings(part, values.get(name) or {}, f"{name}.") for name, part in parts.items()
        }
        return from_settings(cls, values | built)
