"""What the electronics do to a picture: blur or sharpening, noise, compression, a time stamp and bars."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.data.dice import Dice
from fisheyerec.data.painter.camera import Camera
from fisheyerec.data.painter.vectors import ramp, within
from fisheyerec.models.letterbox import PADDING

NOISE_OFFSETS = 1 << 16
BLOCK = 8  # JPEG's


class Sensor(NamedTuple):
    """Fields are (B, 1, 1, 1) unless stated."""

    blur: Tensor  # negative sharpens
    edge_blur: Tensor
    noise: Tensor
    noise_offset: Tensor  # into `noise_table`
    quantisation: Tensor  # zero for none
    stamp_at: Tensor  # (B, 2, 1, 1)
    stamp_half_sides: Tensor  # (B, 2, 1, 1); zero for none
    stamp_backing: Tensor
    bar_grey: Tensor


def noise_table(size: int) -> Tensor:
    """Return unit normal values, of which each sample takes a stretch."""
    return torch.randn(size**2 + NOISE_OFFSETS, generator=torch.Generator().manual_seed(0))


def draw_sensor(dice: Dice, camera: Camera) -> Sensor:
    # A narrow view magnifies its source, so it is sharpened more: sharpness must not give the lens away.
    sharpening = 1.2 * (camera.focal - 0.4).clamp(0, 0.7)
    stamp = dice.sometimes(0.18, torch.cat([dice.uniform(0.05, 0.3), dice.uniform(0.007, 0.022)], 1))
    margin = torch.cat([dice.uniform(0.005, 0.06), dice.uniform(0.005, 0.05)], 1)
    return Sensor(
        blur=dice.sometimes(0.3, dice.uniform(), dice.uniform(-0.6, 0.1)) - sharpening,
        edge_blur=dice.sometimes(0.4, dice.uniform(0, 0.9)),
        noise=dice.sometimes(0.6, -0.008 * dice.uniform(1e-3, 1).log()),
        noise_offset=dice.uniform(0, NOISE_OFFSETS).long(),
        quantisation=dice.sometimes(0.2, dice.uniform(0.01, 0.06)),
        stamp_at=dice.sign(2) * (camera.picture / 2 - stamp - margin),
        stamp_half_sides=stamp,
        stamp_backing=dice.sometimes(0.4, dice.uniform(0.3, 1)),
        bar_grey=dice.sometimes(0.2, dice.uniform()),
    )


def noise_of(sensor: Sensor, table: Tensor, size: int) -> Tensor:
    """Return each sample's unit noise (B, 1, S, S)."""
    return table[sensor.noise_offset + torch.arange(size**2, device=table.device).view(size, size)]


def degrade(sensor: Sensor, image: Tensor, radius: Tensor, noise: Tensor) -> Tensor:
    """Blur, add noise to, and compress images (B, 3, S, S). `radius` (B, 1, S, S) is one where they end."""
    soft = functional.avg_pool2d(functional.pad(image, (1, 1, 1, 1), mode="replicate"), 3, stride=1)
    blur = (sensor.blur + sensor.edge_blur * radius.clamp(max=1) ** 3).clamp(max=1)
    image = image.lerp(soft, blur) + noise * sensor.noise
    grey = image.mean(1, keepdim=True)
    return image + torch.where(sensor.quantisation > 0, _compress(grey, sensor.quantisation.clamp(min=1e-4)) - grey, 0)


def _compress(grey: Tensor, quantisation: Tensor) -> Tensor:
    """Round the cosine transform of each block of (B, 1, S, S), as JPEG does."""
    index = torch.arange(BLOCK, device=grey.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * (math.pi / (2 * BLOCK)))
    cosines = cosines * torch.where(index == 0, 1 / BLOCK, 2 / BLOCK).sqrt()[:, None]
    basis = (cosines[:, None, :, None] * cosines[None, :, None, :]).reshape(BLOCK**2, BLOCK**2)
    step = quantisation * (0.4 + (index + index[:, None]).flatten() / (BLOCK - 1))
    blocks = functional.pixel_unshuffle(grey, BLOCK).permute(0, 2, 3, 1)
    blocks = ((blocks @ basis.T / step).round() * step) @ basis
    return functional.pixel_shuffle(blocks.permute(0, 3, 1, 2), BLOCK)


def paint_stamp(sensor: Sensor, image: Tensor, positions: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Write speckles that pass for text into images (B, 3, S, S). Also returns where the stamp is."""
    offsets = positions - sensor.stamp_at
    stamp = within(offsets, sensor.stamp_half_sides)
    on_the_line = offsets[:, 1:].abs() < 0.7 * sensor.stamp_half_sides[:, 1:]
    ink = torch.special.ndtr(noise) ** 3 * on_the_line
    return torch.where(stamp, image * (1 - sensor.stamp_backing) * (1 - ink) + ink, image), stamp


def paint_frame(sensor: Sensor, camera: Camera, image: Tensor, positions: Tensor) -> Tensor:
    """Add the bars, round to 8 bits, and letterbox images (B, 3, S, S)."""
    image = ramp(torch.where(within(positions, camera.picture / 2), image, sensor.bar_grey))
    return torch.where(within(positions, camera.frame / 2), (image * 255).round() / 255, PADDING)
