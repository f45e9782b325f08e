"""What defines a training run. `configs/train.yaml` holds the values and explains them."""

from dataclasses import dataclass
from typing import Any

from fisheyerec.data.config import DataConfig


@dataclass(frozen=True)
class LossConfig:
    parameters: float
    reconstruction: float
    parsing: float
    bend: float
    ray: float
    uncertainty: float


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

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "TrainConfig":
        parts = {"data": DataConfig, "loss": LossConfig, "optimizer": OptimizerConfig}
        return cls(**values | {name: part(**values[name]) for name, part in parts.items()})
