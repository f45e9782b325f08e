"""Hiding the seam between a 360 camera's two circles: one exposure for both, and a blend where they overlap."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from fisheyerec.geometry.arrays import pixel_grid, rays_at
from fisheyerec.geometry.lens_models.dual_fisheye import BLEND, DualFisheye
from fisheyerec.geometry.maps import BLANK
from fisheyerec.geometry.warp import Warp

Move = Callable[[np.ndarray], np.ndarray]  # of positions (..., 2)
CELL, ROW = 16, 1024  # pixels of the search for the seam; and of a list of positions, as OpenCV's map
PROBES = 2048
LARGEST_GAIN, UNSEEN_GAIN, SAME_GAIN = 1.6, 1.004, 1.01
DARK = 0.02  # of the brightest probe; a level this near the fill says nothing of the exposure


class Stitch:
    """`to_output` takes the result's pixels to the warp's, and `from_source` the lens's to the image's."""

    def __init__(self, warp: Warp, size: tuple[int, int], to_output: Move, from_source: Move) -> None:
        assert isinstance(warp.source, DualFisheye)
        self.warp, self.lens, self.to_output = warp, warp.source, to_output
        pixels = self._near_seam(*size)
        positions, weights, _ = self._across(pixels)
        blended = weights > 0
        self.indices = pixels[blended, 1] * size[0] + pixels[blended, 0]
        self.folded_indices = _as_map(self.indices, 0, np.intp)
        self.positions = _as_map(from_source(positions[blended]), BLANK)
        self.weights = _as_map(weights[blended], 0)

        first, second = self.lens.halves
        on_seam = rays_at(np.full(PROBES, math.pi / 2), np.arange(PROBES) * math.tau / PROBES) @ np.transpose(
            first.rotation
        )
        sights = [half.sight(on_seam) for half in (first, second)]
        shared = (sights[0][1] > 0) & (sights[1][1] > 0)
        self.probes = [from_source(pixels[shared])[None].astype(np.float32) for pixels, _ in sights]
        centres = from_source(np.array([(half.lens.cx, half.lens.cy) for half in (first, second)]))
        along = int(np.abs(centres[1] - centres[0]).argmax())
        middle = round(centres[:, along].mean())
        sides = [np.s_[:middle], np.s_[middle:]][:: 1 if centres[0, along] < centres[1, along] else -1]
        self.windows = [(side, np.s_[:]) if along else (np.s_[:], side) for side in sides]

    def gains(self, probed: list[np.ndarray], fill: float) -> np.ndarray:
        """From both circles' levels along the seam (N, C), return the factors (2, C) that brighten the darker."""
        first, second = (np.nan_to_num(np.abs(levels.astype(np.float32) - fill)) for levels in probed)
        floor = DARK * max(first.max(initial=0), second.max(initial=0)) + 1e-9
        ratios = np.log((first + floor) / (second + floor))
        ratio = np.exp(np.median(ratios, 0) if len(ratios) else ratios.sum(0))
        return np.clip([1 / ratio, ratio], 1, LARGEST_GAIN)

    def balance(self, image: np.ndarray, fill: float, in_place: bool) -> np.ndarray:
        """Return (H, W, ...) with the darker circle brightened."""
        if not self.probes[0].size:
            return image
        channels = np.atleast_3d(image).shape[2]
        probed = [cv2.remap(image, probes, None, cv2.INTER_LINEAR).reshape(-1, channels) for probes in self.probes]
        for window, gains in zip(self.windows, self.gains(probed, fill), strict=True):
            if gains.max() > UNSEEN_GAIN:
                image, in_place = image if in_place else image.copy(), True
                _brighten(image[window], gains, fill)
        return image

    def blend(self, image: np.ndarray, result: np.ndarray, flag: int) -> None:
        """Mix the other circle of `image` into `result`, near the seam."""
        if not len(self.indices):
            return
        other = cv2.remap(image, self.positions, None, flag)
        # As one word for each pixel, gathering is several times faster.
        words = np.atleast_3d(result).view(f"V{result[0, 0].nbytes}")[..., 0]
        own = words.take(self.folded_indices).view(result.dtype).reshape(other.shape)
        if result.dtype in (np.uint8, np.float32):
            mixed = cv2.blendLinear(own, other, 1 - self.weights, self.weights)
        else:
            mixed = cv2.blendLinear(np.float32(own), np.float32(other), 1 - self.weights, self.weights)
            mixed = mixed.round().astype(result.dtype)
        words.put(self.indices, mixed.reshape(-1).view(words.dtype)[: len(self.indices)])

    def _across(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shown = self.to_output(pixels.astype(np.float32)).astype(np.float32)
        rays, seen = self.warp.source_rays(shown)
        positions, weights, distances = self.lens.across_seam(rays)
        for inset in self.warp.insets:
            seen = seen & ~inset.target.holds(shown, 0.5)
        return positions, weights * seen, distances

    def _near_seam(self, width: int, height: int) -> np.ndarray:
        """Return the whole-number pixels (N, 2) of the cells that the blend may reach into."""
        corners = pixel_grid(-(-width // CELL), -(-height // CELL)).astype(np.int32) * CELL
        distances = self._across(corners + (CELL - 1) / 2)[2].astype(np.float32)
        change = cv2.morphologyEx(distances, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        near = np.kron(distances - change / 2 < BLEND, np.ones((CELL, CELL), bool))[:height, :width]
        return np.column_stack(np.nonzero(near)[::-1])


def _brighten(image: np.ndarray, gains: np.ndarray, fill: float) -> None:
    """Scale each channel's distance from `fill`, in place. One gain for all is several times faster."""
    if gains.max() < SAME_GAIN * gains.min():
        cv2.addWeighted(image, float(gains.mean()), image, 0, float(fill * (1 - gains.mean())), image)
    else:
        cv2.transform(image, np.column_stack([np.diag(gains), fill * (1 - gains)]), image)


def _as_map(values: np.ndarray, padding: float, dtype: type = np.float32) -> np.ndarray:
    """Fold (N, ...) into (rows, ROW, ...)."""
    padded: np.ndarray = np.full((-(-len(values) // ROW) * ROW, *values.shape[1:]), padding, dtype)
    padded[: len(values)] = values
    return padded.reshape(-1, ROW, *values.shape[1:])
