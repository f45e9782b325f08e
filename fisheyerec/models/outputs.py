"""What the networks' named outputs mean, for PyTorch and ONNX Runtime alike. S is the side of the square input.

name        shape           from            holds
lens        (B, 4)          FishEyeRecNet   k1, k2, u0, v0 in input pixels
spread      (B, 4)          FishEyeRecNet   the expected absolute error of each number of the `LensCode`
code        (B, 4)          wide            the `LensCode`
whitener    (B, 4, 4)       wide            W, such that W (code - truth) is a unit Student variable
down        (B, 3)          wide            gravity in the camera's frame, a unit vector
down_error  (B,)            wide            its expected error, in degrees
maps        (B, 3, M, M)    wide            logits: inside the image circle; shows the scene; straight in the world
parsing     (B, C, P, P)    both            logits of `parsing_labels`
bins        (B, bins)       Rong            logits over the division coefficient
division    (B,)            Rong            that coefficient, with radii in units of S
"""

from collections.abc import Mapping

import numpy as np

from fisheyerec.geometry.arrays import Array
from fisheyerec.geometry.coding import LensCode
from fisheyerec.geometry.lens_models import Division, Fisheye
from fisheyerec.geometry.symmetric import SymmetricLens

Outputs = Mapping[str, Array]
INSIDE_MAP, SCENE_MAP, STRAIGHT_MAP = range(3)
WIDE_LABELS = (0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 15, 21, 33, 44, 94)  # ADE20K's numbers; 0 is "other"
SPREAD_TO_DEVIATION = 1.3


def lenses(outputs: Outputs, size: int) -> list[SymmetricLens]:
    """Return each input's lens, in the pixels of the `size` x `size` input."""
    if "code" in outputs:
        return [LensCode(*code).lens(size, size) for code in outputs["code"].tolist()]
    if "division" in outputs:
        return [Division.centred(size, size, coefficient) for coefficient in outputs["division"].tolist()]
    return [Fisheye(size, size, k1, k1, u0, v0, (k2 / k1,)) for k1, k2, u0, v0 in outputs["lens"].tolist()]


def covariances(outputs: Outputs) -> np.ndarray:
    """Return the covariance (B, 4, 4) of each lens's `LensCode`, from NumPy outputs."""
    if "whitener" in outputs:
        root = np.linalg.inv(outputs["whitener"].astype(np.float64))
        return root @ root.transpose(0, 2, 1)
    return np.square(SPREAD_TO_DEVIATION * outputs["spread"])[:, None] * np.eye(4)


def parsing_labels(outputs: Outputs) -> np.ndarray:
    """Return ADE20K's class number for each channel of `parsing`."""
    labels = WIDE_LABELS if "maps" in outputs else range(1, outputs["parsing"].shape[1] + 1)
    return np.array(labels, np.uint8)
