"""What a lens says about its pictures besides their rays, and reading such values from a lens file."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from fisheyerec.errors import FisheyeError


@dataclass(frozen=True)
class Confidence:
    """How well the pictures settled an estimated lens."""

    level: str  # "high", "medium" or "low"
    fov_interval_deg: tuple[float, float]  # holds Lens.fov_deg nine times in ten
    bend_px: float  # expected leftover bend of a straight line, at a 1000 px diagonal
    reason: str | None = None  # why the level is low

    def to_dict(self) -> dict[str, object]:
        stated = {name: value for name, value in asdict(self).items() if value is not None}
        return stated | {"fov_interval_deg": list(self.fov_interval_deg)}

    @classmethod
    def parse(cls, stated: object) -> Confidence:
        match stated:
            case {"level": level, "fov_interval_deg": [low, high], "bend_px": bend, **rest}:
                low, high, bend = (finite(value, "confidence") for value in (low, high, bend))
                return cls(str(level), (low, high), bend, str(rest["reason"]) if rest.get("reason") else None)
        raise FisheyeError("the lens's confidence needs level, fov_interval_deg (two numbers) and bend_px")


class Box(NamedTuple):
    """A rectangle, in pixels from the frame's top left corner. The whole frame is (0, 0, width, height)."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.bottom - self.top

    @property
    def middle(self) -> tuple[float, float]:
        """As a pixel position."""
        return (self.left + self.right - 1) / 2, (self.top + self.bottom - 1) / 2

    @property
    def corners(self) -> np.ndarray:
        """As pixel positions (4, 2)."""
        return np.array([(x, y) for x in (self.left, self.right) for y in (self.top, self.bottom)]) - 0.5

    def holds(self, pixels: np.ndarray, margin: float = 0) -> np.ndarray:
        """Say which pixels (..., 2) are within `margin` of its outermost pixel centres."""
        x, y = pixels[..., 0], pixels[..., 1]
        across = (x >= self.left - margin) & (x <= self.right - 1 + margin)
        return across & (y >= self.top - margin) & (y <= self.bottom - 1 + margin)

    def scaled(self, sx: float, sy: float) -> Box:
        return Box(self.left * sx, self.top * sy, self.right * sx, self.bottom * sy)

    @classmethod
    def parse(cls, stated: object) -> Box:
        if isinstance(stated, list | tuple) and len(stated) == 4:
            box = cls(*(finite(edge, "picture_box") for edge in stated))
            if min(box.size) > 0:
                return box
        raise FisheyeError("the lens's picture_box must be left, top, right, bottom, with something between them")


def finite(value: object, name: str) -> float:
    if value is None:
        raise FisheyeError(f"the lens has no {name}")
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not math.isfinite(value):
        raise FisheyeError(f"the lens's {name} must be a finite number, not {value!r:.40}")
    return float(value)
