"""Applying a resampler to batches of tensors, on their own device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fisheyerec.errors import FisheyeError
from fisheyerec.rectification.resampler import Resampler
from fisheyerec.rectification.stitching import Stitch


class TensorResampler:
    """A resampler's map and prefilter, moved to a device once."""

    def __init__(self, resampler: Resampler, device: torch.device) -> None:
        if resampler.interpolation == "lanczos":
            raise FisheyeError("tensors can be sampled by nearest, bilinear or bicubic interpolation, not lanczos")
        self.mode, self.size = resampler.interpolation, resampler.reduced_size
        self.grid = self._grid(resampler.dense).to(device)
        self.stitch = resampler.stitch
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
        filtered = self._balanced(filtered, self.stitch) if self.stitch else filtered
        result = self._sample(filtered, self.grid)
        if self.stitch and (count := len(self.stitch.indices)):
            other = self._sample(filtered, self._grid(self.stitch.positions).to(result.device)).flatten(2)[..., :count]
            seam = (..., *np.divmod(self.stitch.indices, result.shape[-1]))
            result = result.clone()
            result[seam] = torch.lerp(result[seam], other, other.new_tensor(self.stitch.weights.ravel()[:count]))
        result = result + fill
        if not images.is_floating_point() and images.dtype != torch.bool:
            result = result.round().clamp(torch.iinfo(images.dtype).min, torch.iinfo(images.dtype).max)
        return result.view(*images.shape[:-2], *result.shape[-2:]).to(images.dtype)

    def _grid(self, positions: np.ndarray) -> Tensor:
        return (2 * torch.from_numpy(positions) + 1) / torch.tensor(self.size) - 1

    def _sample(self, planes: Tensor, grid: Tensor) -> Tensor:
        return functional.grid_sample(
            planes, grid.to(planes).expand(len(planes), -1, -1, -1), self.mode, align_corners=False
        )

    def _balanced(self, planes: Tensor, stitch: Stitch) -> Tensor:
        probed = [
            self._sample(planes.detach(), self._grid(probes))[:, 0, 0].T.cpu().numpy() for probes in stitch.probes
        ]
        factors = torch.ones_like(planes)
        for window, gains in zip(stitch.windows, stitch.gains(probed, 0), strict=True):
            factors[(..., *window)] = planes.new_tensor(gains)[:, None, None, None]
        return planes * factors
