"""What defines a network. Saved beside its weights; `configs/model/` holds the values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LensCoding:
    """How the estimator's four outputs become a lens: code = mean + scale * output.

    With S the input's side, `linear` codes (k1, k2, du, dv) / S. `wide` codes the four numbers of
    `geometry.coding.LensCode`, of which the first mostly sets zoom and the second straightness.
    """

    kind: str
    mean: list[float]
    scale: list[float]


@dataclass(frozen=True)
class ModelConfig:
    base: str  # a timm model name
    size: int  # the side of the square input
    tap_stride: int  # which of the base's stages feeds the estimator
    tap_width: int
    parsing: bool
    classes: int
    decoder_widths: list[int]
    decoder_upsampling: list[int]
    refinement_widths: list[int]
    estimator_widths: list[int]
    estimator_pooling: list[int]
    deep_tap: bool  # also give the estimator the base's last stage
    grid: int
    hidden: int
    dropout: float
    uncertainty: bool
    coding: LensCoding
