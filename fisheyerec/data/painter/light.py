"""What the optics do to a picture besides bending it: exposure, flare, and the rim with the barrel around it."""

from typing import NamedTuple

import torch
from torch import Tensor

from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.camera import Camera
from fisheyerec.data.painter.vectors import dot, norm, ramp


class Exposure(NamedTuple):
    """Fields are (B, 1, 1, 1) unless stated."""

    gain: Tensor  # (B, 3, 1, 1)
    gamma: Tensor
    saturation: Tensor
    swapped: Tensor  # red and blue
    haze: Tensor
    vignette: Tensor
    vignette_power: Tensor
    slope: Tensor  # (B, 2, 1, 1): of the brightness across the canvas
    flare: Tensor
    flare_at: Tensor  # (B, 2, 1, 1)
    flare_size: Tensor


class Rim(NamedTuple):
    """Widths are in radii of the image circle. Fields are (B, 1, 1, 1) unless stated."""

    shift: Tensor  # (B, 2, 1, 1): from the optical centre
    oval: Tensor
    softness: Tensor
    fringe: Tensor  # (B, 3, 1, 1)
    surround: Tensor  # (B, 3, 1, 1)
    barrel_gloss: Tensor
    barrel_width: Tensor
    ring_gap: Tensor  # (B, 2, 1, 1), as are the next three
    ring_width: Tensor
    ring_gain: Tensor
    lit_side: Tensor


def draw_exposure(dice: Dice) -> Exposure:
    log_gain = dice.sometimes(0.13, dice.uniform(-1.5, -0.4), dice.normal(0.05, 0.28))
    return Exposure(
        gain=(log_gain + dice.normal(0, 0.07, 3)).exp(),
        gamma=dice.normal(0, 0.25).exp(),
        saturation=dice.sometimes(0.8, dice.uniform(0.3, 1.5)),
        swapped=dice.chance(0.12),
        haze=dice.sometimes(0.25, dice.uniform(0, 0.3)),
        vignette=dice.sometimes(0.65, dice.uniform(0, 0.85)),
        vignette_power=dice.uniform(2, 8),
        slope=dice.normal(0, 0.25, 2),
        flare=dice.sometimes(0.2, dice.uniform(0.2, 1.5)),
        flare_at=dice.uniform(-0.4, 0.4, 2),
        flare_size=dice.log_uniform(0.02, 0.2),
    )


def draw_rim(dice: Dice) -> Rim:
    fringe = torch.cat([dice.uniform(0, most) for most in (0.6, 0.5, 1)], 1)  # mostly blue
    surround = dice.sometimes(0.1, dice.uniform(0.1, 1.1), dice.sometimes(0.55, dice.uniform(0, 0.12)))
    return Rim(
        shift=dice.normal(0, 0.004, 2),
        oval=dice.sometimes(0.2, dice.normal(0, 0.015)),
        softness=dice.log_uniform(0.006, 0.09),
        fringe=fringe * dice.sometimes(0.5, dice.uniform(0, 0.7)),
        surround=surround * dice.uniform(0.85, 1, 3),
        barrel_gloss=dice.sometimes(0.45, dice.uniform(0, 0.7) ** 2),
        barrel_width=dice.log_uniform(0.03, 0.3),
        ring_gap=dice.uniform(0, 0.16, 2),
        ring_width=dice.log_uniform(0.005, 0.04, 2),
        ring_gain=dice.uniform(0, 0.55, 2) ** 2 * dice.chance(0.4, 2),
        lit_side=dice.normal(0, 0.8, 2),
    )


def rim_offsets(rim: Rim, camera: Camera, positions: Tensor) -> Tensor:
    """Map positions (1, 2, S, S) to offsets (B, 2, S, S) whose length is one on the rim."""
    return camera.offsets(positions - rim.shift) * torch.cat([1 + rim.oval, 1 - rim.oval], 1) / camera.rim


def flare_of(exposure: Exposure, positions: Tensor) -> Tensor:
    return exposure.flare / (1 + (norm(positions - exposure.flare_at) / exposure.flare_size) ** 2) ** 1.5


def expose(exposure: Exposure, image: Tensor, positions: Tensor, radius: Tensor, flare: Tensor) -> Tensor:
    """Expose images (B, 3, S, S). `radius` (B, 1, S, S) is one on the rim, or in the furthest corner."""
    image = torch.where(exposure.swapped, image.flip(1), image).clamp(min=1e-4) ** exposure.gamma * exposure.gain
    image = image.mean(1, keepdim=True).lerp(image, exposure.saturation) * (1 + dot(exposure.slope, positions))
    image = (image + flare) * (1 - exposure.vignette * radius.clamp(max=1) ** exposure.vignette_power)
    return ramp(image) * (1 - exposure.haze) + 0.7 * exposure.haze


def paint_rim(rim: Rim, image: Tensor, offsets: Tensor, circle: Tensor, flare: Tensor) -> Tensor:
    """End images (B, 3, S, S) at the rim, where they have a `circle`. Beyond it they hold the mirrored scene."""
    beyond = norm(offsets) - 1
    outside = ramp(beyond / rim.softness + 0.5) * circle
    rings = dot(rim.ring_gain, ramp(1 - (beyond - rim.ring_gap).abs() / rim.ring_width))
    barrel = rim.barrel_gloss * image * ramp(1 - beyond / rim.barrel_width)
    surround = rim.surround + barrel + rings * ramp(0.6 + dot(rim.lit_side, offsets)) + 0.3 * flare
    fringe = 4 * outside * (1 - outside) * rim.fringe * image.mean(1, keepdim=True)
    return image.lerp(surround, outside) + fringe
