"""Applying a resampler to batches of tensors, on their own device."""

import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.errors import FisheyeError
from fisheyerec.rectification.resampler import Resampler


class TensorResampler:
    """A resampler's map and prefilter, moved to a device once."""

    def __init__(self, resampler: Resampler, device: torch.device) -> None:
        if resampler.interpolation == "lanczos":
            raise FisheyeError("tensors can be sampled by nearest, bilinear or bicubic interpolation, not lanczos")
        self.mode, self.size = resampler.interpolation, resampler.reduced_size
        self.grid = ((2 * torch.from_numpy(resampler.dense) + 1) / torch.tensor(self.size) - 1).to(device)
        self.patches = [
            (patch.window, torch.from_numpy(patch.mask > 0).to(device), torch.from_numpy(patch.kernel).to(device))
            for patch in resampler.patches
        ]

    def __call__(self, images: Tensor, fill: float = 0) -> Tensor:
        """Resample (..., H, W), keeping its type. Gradients flow to the images."""
        exact = images.dtype in (torch.float64, torch.int64, torch.int32)
        planes = images.reshape(-1, 1, *images.shape[-2:]).to(torch.float64 if exact else torch.float32) - fill
        if planes.shape[-2:] != self.size[::-1]:
            planes = functional.adaptive_avg_pool2d(planes, self.size[::-1])
        filtered = planes.clone() if self.patches else planes
        for (rows, columns), mask, kernel in self.patches:
            padded = functional.pad(planes[..., rows, columns], (len(kernel) // 2,) * 4, "replicate")
            height, width = mask.shape
            across = sum(weight * padded[..., i : i + width] for i, weight in enumerate(kernel))
            blurred = sum(weight * across[..., i : i + height, :] for i, weight in enumerate(kernel))  # type: ignore[index]
            filtered[..., rows, columns] = torch.where(mask, blurred, filtered[..., rows, columns])
        grid = self.grid.to(planes.dtype).expand(len(planes), -1, -1, -1)
        result = functional.grid_sample(filtered, grid, self.mode, align_corners=False) + fill
        if not images.is_floating_point() and images.dtype != torch.bool:
            result = result.round().clamp(torch.iinfo(images.dtype).min, torch.iinfo(images.dtype).max)
        return result.view(*images.shape[:-2], *result.shape[-2:]).to(images.dtype)
