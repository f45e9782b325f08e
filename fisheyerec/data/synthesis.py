"""The device's half of synthesis: from recipes to a batch, with no trip back to the host."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.data import appearance
from fisheyerec.data.batch import Batch, lens_batch, view_batch
from fisheyerec.data.config import DataConfig
from fisheyerec.geometry.arrays import length, pixel_grid
from fisheyerec.geometry.lens_models import Equirectangular
from fisheyerec.models.letterbox import PADDING
from fisheyerec.models.rectification_layer import RectificationLayer

# Rays are smooth, so they are solved on a grid and interpolated. Only `paper` is scored against the source's pixels.
RAY_GRID = {"paper": 129, "lenses": 41}


def collate(recipes: list[dict[str, Any]]) -> dict[str, Any]:
    """Stack recipes. Sources differ in size, so they go end to end in one buffer."""
    sources = [recipe["texels"] for recipe in recipes]
    stacked: dict[str, Any] = {
        key: torch.from_numpy(np.array([recipe[key] for recipe in recipes], np.float32))
        for key in recipes[0].keys() - {"texels", "name"}
    }
    starts = np.cumsum([0] + [source.size for source in sources[:-1]])
    return stacked | {
        "name": [recipe["name"] for recipe in recipes],
        "texels": torch.from_numpy(np.concatenate([source.ravel() for source in sources])),
        "layout": torch.tensor([(start, *source.shape) for start, source in zip(starts, sources, strict=True)]),
    }


class Synthesizer(nn.Module):
    noise: Tensor

    def __init__(self, config: DataConfig, compiled: bool = False) -> None:
        super().__init__()
        self.config, self.compiled = config, compiled
        noise = torch.randn(config.size**2 + appearance.NOISE_OFFSETS, generator=torch.Generator().manual_seed(0))
        self.register_buffer("noise", noise)
        paint = self._paint_paper if config.protocol == "paper" else self._paint_camera
        self.paint = torch.compile(paint, fullgraph=True) if compiled else paint

    @torch.no_grad()
    def forward(self, recipe: dict[str, Tensor]) -> Batch:
        size, view_size = self.config.size, self.config.view_size
        lens = lens_batch(recipe["lens"], size)
        nodes = min(RAY_GRID[self.config.protocol], size)
        coarse, _ = lens.unproject(pixel_grid(nodes, nodes, self.noise)[None] * ((size - 1) / (nodes - 1)))
        rays = functional.interpolate(
            coarse.permute(0, 3, 1, 2).contiguous(), size, mode="bilinear", align_corners=True
        )
        if self.compiled:
            torch._dynamo.mark_dynamic(recipe["texels"], 0)
        fisheye, labels = self.paint(recipe, rays)
        if self.config.protocol == "paper":
            *colour, target_labels = _unpack(recipe["texels"].view(-1, size, size))
            target = torch.stack(colour, 1) / 255
        else:
            view = view_batch(recipe["view_focal"], view_size)
            target = RectificationLayer()(fisheye, lens, view)
            target_labels = RectificationLayer("nearest")(labels[:, None].float(), lens, view)[:, 0]
        fields = (recipe[name] for name in ("lens", "frame", "parameters", "view_focal", "ray_weight"))
        return Batch(fisheye, labels.long(), target, target_labels.long(), *fields)

    def _paint_paper(self, recipe: dict[str, Tensor], rays: Tensor) -> tuple[Tensor, Tensor]:
        x, y, z = _transform(recipe["to_source"], rays)
        return _sample(recipe, torch.where(z > 1e-3, x / z, -9), torch.where(z > 1e-3, y / z, -9), wrap=False)

    def _paint_camera(self, recipe: dict[str, Tensor], rays: Tensor) -> tuple[Tensor, Tensor]:
        size, lens = self.config.size, lens_batch(recipe["lens"], self.config.size)
        column = torch.arange(size, dtype=rays.dtype, device=rays.device)
        row = column[:, None]
        across, down = column - (size - 1) / 2, row - (size - 1) / 2
        obstacle = appearance.obstacle_depth(recipe, across / size, down / size)
        # A glossy obstacle shows a bent reflection of the scene.
        x, y, z = _transform(recipe["to_source"], rays - obstacle.clamp(min=0)[:, None].sqrt() * 0.6)
        _, height, width = recipe["layout"][..., None, None].float().unbind(1)
        sphere = Equirectangular(0, 0, width / (2 * torch.pi), height / torch.pi, (width - 1) / 2, (height - 1) / 2)
        u, v = sphere.project_components(x, y, z)
        panorama, z = recipe["panorama"][:, None, None] > 0, z.clamp(min=1e-3)
        image, labels = _sample(recipe, torch.where(panorama, u, x / z), torch.where(panorama, v, y / z), wrap=True)

        image, on_board = appearance.paint_board(recipe, image, rays)
        radius = length((column - lens.cx) / lens.fx, (row - lens.cy) / lens.fy) / recipe["rim_radius"][:, None, None]
        circle = lens.max_theta_deg < 180
        image = appearance.expose(recipe, image, obstacle, radius[:, None], circle[:, None])
        noise = self.noise[recipe["noise_offset"].long()[:, None] + torch.arange(size**2, device=rays.device)]
        image = appearance.degrade(recipe, image, noise.view(-1, 1, size, size))

        frame = recipe["frame"][..., None, None]
        inside = (across.abs() < frame[:, 0] / 2) & (down.abs() < frame[:, 1] / 2)
        labelled = inside & (obstacle < 0) & ~on_board & ~(circle & (radius > 1))
        return torch.where(inside[:, None], image, PADDING), labels * labelled


def _transform(matrices: Tensor, rays: Tensor) -> tuple[Tensor, ...]:
    """Apply (B, 3, 3) to (B, 3, S, S). Not a matrix product, which autocast and TF32 would round."""
    return tuple(sum(matrices[:, i, j, None, None] * rays[:, j] for j in range(3)) for i in range(3))  # type: ignore[misc]


def _unpack(texels: Tensor) -> list[Tensor]:
    return [(texels >> shift) & 255 for shift in (0, 8, 16, 24)]


def _sample(recipe: dict[str, Tensor], x: Tensor, y: Tensor, wrap: bool) -> tuple[Tensor, Tensor]:
    """Sample each source at (B, S, S) positions: colour (B, 3, S, S) bilinearly, labels by nearest neighbour.

    Outside the source there is black, or with `wrap` its opposite side and its top and bottom rows.
    """
    start, height, width = recipe["layout"][..., None, None].unbind(1)
    left, top = x.floor(), y.floor()
    right_share, lower_share = x - left, y - top

    def fetch(column: Tensor, row: Tensor) -> Tensor:
        if wrap:
            column = torch.where(column < 0, column + width, torch.where(column >= width, column - width, column))
        near_column, near_row = (
            torch.minimum(column.clamp(min=0), width - 1),
            torch.minimum(row.clamp(min=0), height - 1),
        )
        texels = recipe["texels"][start + near_row.long() * width + near_column.long()]
        return texels if wrap else texels * ((near_column == column) & (near_row == row))

    corners = [fetch(left + dx, top + dy) for dy in (0, 1) for dx in (0, 1)]
    channels = []
    for shift in (0, 8, 16):
        a, b, c, d = (((corner >> shift) & 255).float() for corner in corners)
        channels.append(a.lerp(b, right_share).lerp(c.lerp(d, right_share), lower_share) / 255)
    upper, lower = (torch.where(right_share < 0.5, corners[i], corners[i + 1]) for i in (0, 2))
    return torch.stack(channels, 1), _unpack(torch.where(lower_share < 0.5, upper, lower))[3]
