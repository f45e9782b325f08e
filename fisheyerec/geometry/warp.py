"""The correspondence between two cameras' pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import is_turned


class Inset(NamedTuple):
    """A part of the source that is copied into the target unwarped."""

    source: Box
    target: Box

    @classmethod
    def placed(cls, box: Box, source: Lens, target: Lens) -> "Inset":
        """Keep its share of the free room on either side, so a corner stays a corner. Shrink it only to fit."""
        if box.right > source.width or box.bottom > source.height:
            raise FisheyeError(f"the part to keep reaches outside the {source.width}x{source.height} picture")
        size, corner = np.array(box.size), np.array([box.left, box.top])
        new_size = size * min(1, *(target.size / size))
        new_corner = corner * (target.size - new_size) / np.maximum(source.size - size, 1)
        new_corner = (new_corner - (new_corner - corner) % 2).clip(0)  # an even move keeps video's colour in place
        return cls(box, Box(*new_corner.tolist(), *(new_corner + new_size).tolist()))

    def locate(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.target.corners[0]) * self.source.size[0] / self.target.size[0] + self.source.corners[0]


@dataclass(frozen=True, eq=False)
class Warp:
    source: Lens
    target: Lens
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))  # takes the target's rays to the source's
    insets: tuple[Inset, ...] = ()

    def locate(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map the target's pixels (..., 2) to the source's, with validity (...). Neither frame is checked."""
        rays, seen = self.source_rays(pixels)
        located, valid = self.source.project(rays)
        valid = valid & seen
        for inset in self.insets:
            covered = inset.target.holds(pixels, 0.5)
            located, valid = np.where(covered[..., None], inset.locate(pixels), located), valid | covered
        return located, valid

    def source_rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map the target's pixels (..., 2) to the source's rays (..., 3), of any length, with validity (...)."""
        rays, seen = self.target.sight_lines(pixels)
        return rays @ self.rotation.T.astype(rays.dtype) if is_turned(self.rotation) else rays, seen

    @property
    def inverse(self) -> "Warp":
        return Warp(self.target, self.source, self.rotation.T)


def in_frame(pixels: np.ndarray, width: float, height: float, margin: float = 0.5) -> np.ndarray:
    """Say which pixels (..., 2) are within `margin` of the outermost pixel centres."""
    return Box(0, 0, width, height).holds(pixels, margin)
