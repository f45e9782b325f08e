"""What real cameras do to a picture besides bending it: exposure, rims, obstacles, blur, noise, compression."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.geometry.arrays import length
from fisheyerec.geometry.lens_models import Fisheye

NOISE_OFFSETS = 1 << 16
Settings = dict[str, Tensor]


def draw_appearance(rng: np.random.Generator, lens: Fisheye, theta_limit: float, panorama: bool) -> dict[str, object]:
    """Draw one sample's settings. Lengths are in units of the frame's longer side."""

    def sometimes(chance: float, value: float, otherwise: float = 0.0) -> float:
        return value if rng.random() < chance else otherwise

    half = np.array([lens.width, lens.height]) / max(lens.width, lens.height) / 2
    side = sometimes(0.7, rng.normal(math.pi / 2, 0.15), rng.uniform(0, 2 * math.pi))
    depth, breadth = rng.uniform(0.1, 0.3), rng.uniform(0.12, 0.9)
    distance = np.hypot(*(half * [math.cos(side), math.sin(side)])) * rng.uniform(0.4, 0.9) + depth
    return {
        "gain": np.exp(rng.normal(0, 0.06, 3) + sometimes(0.12, rng.uniform(-1.3, -0.4), rng.normal(0.03, 0.22))),
        "contrast": rng.uniform(-0.7, 0.7),
        "saturation": sometimes(0.82, rng.uniform(0.5, 1.4)),
        "vignette": sometimes(0.6, rng.uniform(0, 0.7)),
        "rim_softness": math.exp(rng.uniform(math.log(0.003), math.log(0.07))),
        "rim_glow": sometimes(0.35, rng.uniform(0, 0.35)) * rng.uniform(0.4, 1, 3),
        "rim_gap": rng.uniform(0, 0.08),
        "surround": sometimes(0.1, rng.uniform(0.1, 1.2), sometimes(0.5, rng.uniform(0, 0.09))),
        "obstacle": [math.cos(side), math.sin(side), sometimes(0.35, distance, 9), depth, breadth],
        "obstacle_colour": rng.uniform(0, 1) ** 2 * rng.uniform(0.7, 1, 3),
        "obstacle_opacity": rng.uniform(0.4, 1),
        "board": _draw_board(rng, theta_limit) * (panorama and rng.random() < 0.22),
        "board_cells": rng.uniform(1.5, 5.5, 2),
        "board_checked": rng.random() < 0.5,
        "board_colours": rng.uniform([0.0, 0.5], [0.45, 1.0])[:, None] * rng.uniform(0.8, 1, (2, 3)),
        "blur": rng.uniform(-0.6, 0.8),
        "noise": sometimes(0.6, rng.exponential(0.01)),
        "noise_offset": rng.integers(NOISE_OFFSETS),
        "quantisation": sometimes(0.3, rng.uniform(0.01, 0.1), 1e-4),
    }


def _draw_board(rng: np.random.Generator, theta_limit: float) -> np.ndarray:
    """Return the homography (3, 3) from rays to a tiled or checked flat panel that spans -1..1."""
    centre = np.array([*rng.normal(0, 0.25 * theta_limit, 2), 1])
    centre /= np.linalg.norm(centre)
    normal = centre + rng.normal(0, 0.35, 3)
    normal /= np.linalg.norm(normal)
    across = np.cross(normal, np.array([0, 1, 0]) + rng.normal(0, 0.4, 3))
    across /= np.linalg.norm(across)
    extent = rng.uniform(0.25, 0.9) * theta_limit
    rows = [((centre @ normal) * e - (centre @ e) * normal) / extent for e in (across, np.cross(normal, across))]
    return np.stack([rows[0] * rng.uniform(0.6, 1), rows[1], normal])


def obstacle_depth(settings: Settings, x: Tensor, y: Tensor) -> Tensor:
    """Return how far positions (B, S, S) lie inside the obstacle, such as a car's bonnet; negative outside."""
    cos, sin, distance, depth, breadth = settings["obstacle"][..., None, None].unbind(1)
    return 1 - length((x * cos + y * sin - distance) / depth, (y * cos - x * sin) / breadth)


def paint_board(settings: Settings, image: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """Paint the panel into images (B, 3, S, S) whose pixels are rays (B, 3, S, S). Also returns where it is."""
    u, v, w = (settings["board"][..., None, None] * rays[:, None]).sum(2).unbind(1)
    u, v = u / w.clamp(min=1e-4), v / w.clamp(min=1e-4)
    cover = ((1.1 - torch.maximum(u.abs(), v.abs())) * 50).clamp(0, 1) * (w > 0.05)
    cells = settings["board_cells"][..., None, None]
    waves = [((t * cells[:, i] / 2).frac().abs() - 0.5).abs() * 4 - 1 for i, t in enumerate((u, v))]
    checks = (waves[0] * 5).clamp(-1, 1) * (waves[1] * 5).clamp(-1, 1) / 2 + 0.5
    tiles = (torch.minimum(waves[0].abs(), waves[1].abs()) * 6 - 0.3).clamp(0, 1)
    light = torch.where(settings["board_checked"][:, None, None] > 0, checks, tiles)
    light = torch.where(torch.maximum(u.abs(), v.abs()) > 1, 1, light)
    dark, bright = settings["board_colours"][..., None, None].unbind(1)
    return image.lerp(dark.lerp(bright, light[:, None]), 0.9 * cover[:, None]), cover > 0


def expose(settings: Settings, image: Tensor, obstacle: Tensor, radius: Tensor, circle: Tensor) -> Tensor:
    """Apply the obstacle, exposure and the rim to images (B, 3, S, S).

    `radius` (B, 1, S, S) is 1 at the widest angle shown; `circle` (B, 1, 1, 1) says whether the picture ends there.
    """

    def get(name: str) -> Tensor:
        return settings[name].reshape(len(image), -1, 1, 1)

    image = image.lerp(get("obstacle_colour"), (obstacle[:, None] * 40).clamp(0, 1) * get("obstacle_opacity"))
    image = image + get("contrast") * image * (1 - image)
    image = image.mean(1, keepdim=True).lerp(image * get("gain") / get("gain").mean(1, keepdim=True), get("saturation"))
    image = image * get("gain").mean(1, keepdim=True) * (1 - get("vignette") * radius.clamp(max=1) ** 3)
    outside = ((radius - 1) / get("rim_softness") + 1).clamp(0, 1) * circle
    glow = (1 - (radius - 1 - get("rim_gap")).abs() / 0.03).clamp(min=0) * get("rim_glow") * circle
    return (image.lerp(get("surround"), outside) + glow).clamp(0, 1)


def degrade(settings: Settings, image: Tensor, noise: Tensor) -> Tensor:
    """Blur or sharpen images (B, 3, S, S), add `noise` (B, 1, S, S), and quantise brightness as JPEG does."""
    count, _, size, _ = image.shape
    grey = image.mean(1, keepdim=True)
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    soft = (padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:] + padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]) / 4
    changed = grey.lerp(soft, settings["blur"].view(-1, 1, 1, 1)) + noise * settings["noise"].view(-1, 1, 1, 1)
    index = torch.arange(8, device=image.device)
    basis = (
        torch.cos((2 * index + 1) * index[:, None] * (math.pi / 16)) * torch.where(index == 0, 8**-0.5, 0.5)[:, None]
    )
    basis = (basis[:, None, :, None] * basis[None, :, None, :]).reshape(64, 64)
    step = settings["quantisation"].view(-1, 1, 1) * (0.4 + (index + index[:, None]).flatten() / 7)
    blocks = functional.pixel_unshuffle(changed, 8).flatten(2).transpose(1, 2)
    blocks = ((blocks @ basis.T / step).round() * step) @ basis
    changed = functional.pixel_shuffle(blocks.transpose(1, 2).reshape(count, 64, size // 8, size // 8), 8)
    return (image + changed - grey).clamp(0, 1)
