"""The differentiable rectification layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Fisheye, Pinhole
from fisheyerec.geometry.lenses import Lens


def lens_from_parameters(parameters: Tensor, width: int, height: int) -> Fisheye:
    """Turn [k1, k2, u0, v0] (B, 4) into a batch of lenses for points shaped (B, H, W, ...)."""
    k1, k2, u0, v0 = parameters[:, :, None, None].unbind(1)
    return Fisheye(width, height, k1, k1, u0, v0, (k2 / k1,))


def sample(images: Tensor, pixels: Tensor, valid: Tensor, lens: Lens, mode: str = "bilinear") -> Tensor:
    """Sample images (B, C, h, w) at `lens`'s pixels (B or 1, H, W, 2); zero outside and where not `valid`.

    The images may be the lens's picture at any resolution. Returns (B, C, H, W) in the type of `pixels`.
    """
    grid = torch.stack([(2 * pixels[..., 0] + 1) / lens.width - 1, (2 * pixels[..., 1] + 1) / lens.height - 1], -1)
    grid = torch.where(valid[..., None], grid, -4).expand(len(images), -1, -1, -1)
    return functional.grid_sample(images.to(grid.dtype), grid, mode, align_corners=False)


class RectificationLayer(nn.Module):
    """Resample fisheye images into a pinhole view, differentiably in the images and in the lens."""

    def __init__(self, mode: str = "bilinear") -> None:
        super().__init__()
        self.mode = mode

    def forward(self, images: Tensor, lens: Tensor | Lens, view: Pinhole) -> Tensor:
        """Map images (B, C, h, w) to (B, C, view.height, view.width), in float32 or better.

        `lens` is [k1, k2, u0, v0] as (B, 4) in the images' pixels, or any Lens.
        """
        like = images.new_empty(0, dtype=torch.promote_types(images.dtype, torch.float32))
        if isinstance(lens, Tensor):
            lens = lens_from_parameters(lens.to(like.dtype), images.shape[3], images.shape[2])
        rays, _ = view.unproject(pixel_grid(view.width, view.height, like)[None])
        return sample(images, *lens.project(rays), lens, self.mode)
