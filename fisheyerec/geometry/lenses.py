"""Lenses: cameras that map rays to pixels and back.

x is right, y is down and z is forward; the centre of the first pixel is (0, 0). A parameter is a float,
or a tensor that broadcasts against the points' leading dimensions, which makes a batch of lenses.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.arrays import Array, Number, detached, even_series, is_tensor, length, namespace
from fisheyerec.geometry.orientation import turn_size

FOLD_SAMPLES = 720
NEWTON_STEPS = 12


@dataclass(frozen=True)
class Confidence:
    """How well the pictures settled an estimated lens."""

    level: str  # "high", "medium" or "low"
    fov_interval_deg: tuple[float, float]  # holds Lens.fov_deg nine times in ten
    bend_px: float  # expected leftover bend of a straight line, at a 1000 px diagonal
    reason: str | None = None  # why the level is low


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

    def scaled(self, sx: float, sy: float) -> Box:
        return Box(self.left * sx, self.top * sy, self.right * sx, self.bottom * sy)


@dataclass(frozen=True)
class Intrinsics:
    """What every camera has: a frame, a scale and a centre."""

    model: ClassVar[str]

    width: int
    height: int
    fx: Number
    fy: Number
    cx: Number
    cy: Number


@dataclass(frozen=True)
class Lens(Intrinsics):
    """A radially symmetric camera. A subclass says how far from the centre a ray lands."""

    k: tuple[Number, ...] = ()
    max_theta_deg: Number = None  # where the picture ends: the image circle
    focal_assumed: bool = False
    confidence: Confidence | None = None
    picture_box: Box | None = None  # where the picture is, if bars or a mat take the rest of the frame
    orientation: int | None = field(default=None, compare=False)  # EXIF's, of the pictures that it was made from

    def radius_at(self, theta: Array) -> Array:
        """Return the distance from the centre, in focal lengths, of rays `theta` radians off the axis."""
        raise NotImplementedError

    def theta_at(self, radius: Array) -> Array:
        """Invert `radius_at`. A radius that no ray reaches gives the fold angle."""
        raise NotImplementedError

    def fold_theta(self) -> Number:
        """Return the angle at which the radius stops growing."""
        raise NotImplementedError

    def max_theta(self) -> Number:
        """Return the widest valid angle, in radians: the image circle or the fold, whichever comes first."""
        fold = self.fold_theta()
        circle = math.inf if self.max_theta_deg is None else self.max_theta_deg * (math.pi / 180)
        if is_tensor(fold) or is_tensor(circle):
            return namespace(fold, circle).where(circle < fold, circle, fold)
        return float(min(fold, circle))

    def project(self, rays: Array) -> tuple[Array, Array]:
        """Map rays (..., 3) of any length to pixels (..., 2) and validity (...). The frame is not checked."""
        xp = namespace(rays)
        x, y = rays[..., 0], rays[..., 1]
        lateral = length(x, y)
        theta = xp.atan2(lateral, rays[..., 2])
        scale = self.radius_at(theta) / lateral
        return xp.stack([self.cx + self.fx * scale * x, self.cy + self.fy * scale * y], -1), theta <= self.max_theta()

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        """Map pixels (..., 2) to unit rays (..., 3) and validity (...)."""
        xp = namespace(pixels)
        x, y = (pixels[..., 0] - self.cx) / self.fx, (pixels[..., 1] - self.cy) / self.fy
        radius = length(x, y)
        theta = self.theta_at(radius)
        scale = xp.sin(theta) / radius
        limit = self.max_theta()
        limit = radius.new_full((), limit) if is_tensor(radius) and not is_tensor(limit) else limit
        return xp.stack([scale * x, scale * y, xp.cos(theta)], -1), radius <= self.radius_at(limit)

    @property
    def diagonal(self) -> float:
        return math.hypot(self.width, self.height)

    @property
    def bounds(self) -> Box:
        """The part of the frame that holds picture."""
        return self.picture_box or Box(0, 0, self.width, self.height)

    def corner_thetas(self) -> np.ndarray:
        """Return the angles (4,) at which the picture ends towards its corners, in radians."""
        x, y = self.bounds.corners.T
        return np.minimum(self.theta_at(length((x - self.cx) / self.fx, (y - self.cy) / self.fy)), self.max_theta())

    @property
    def fov_deg(self) -> float:
        """The angle across the diagonal, or across the image circle where that is smaller."""
        return math.degrees(2 * self.corner_thetas().mean())

    def resized(self, width: int, height: int) -> Self:
        """Return this lens for the same picture at another resolution."""
        if (width, height) == (self.width, self.height):
            return self
        sx, sy = width / self.width, height / self.height
        # Either size may be a rounded copy of the other, so each side of the smaller one may be a pixel off.
        if abs(math.log(sx / sy)) > 1 / min(width, self.width) + 1 / min(height, self.height):
            raise FisheyeError(
                f"the lens was made for {self.width}x{self.height} and the picture is {width}x{height}: "
                "another aspect ratio means a crop or a turn that the lens does not describe"
            )
        return self.stretched(width, height)

    def stretched(self, width: int, height: int) -> Self:
        """Return this lens for the picture resampled to any size, whether or not that keeps its aspect ratio."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        box = self.picture_box and self.picture_box.scaled(sx, sy)
        return replace(
            self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy, picture_box=box
        )

    def turned(self, turn: np.ndarray) -> Self:
        """Return this lens for the picture turned or mirrored by a matrix from `geometry.orientation`."""
        middle, (width, height) = (
            np.array([self.width - 1, self.height - 1]) / 2,
            turn_size((self.width, self.height), turn),
        )
        new_middle = np.array([width - 1, height - 1]) / 2
        cx, cy = (turn @ ((self.cx, self.cy) - middle) + new_middle).tolist()
        fx, fy = (self.fy, self.fx) if turn[0, 1] else (self.fx, self.fy)
        box = self.picture_box
        if box:
            corners = (box.corners - middle) @ turn.T + new_middle + 0.5
            box = Box(*corners.min(0).tolist(), *corners.max(0).tolist())
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, picture_box=box)

    def to_dict(self, model: str | None = None) -> dict[str, Any]:
        """Return the lens file's content, converted to `model` if that is another one."""
        from fisheyerec.geometry.conversion import lens_to_dict

        return lens_to_dict(self, model)


@dataclass(frozen=True)
class Pinhole(Lens):
    """radius = tan(theta)."""

    model: ClassVar[str] = "pinhole"

    @classmethod
    def centred(cls, width: int, height: int, focal: Number) -> Self:
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    def radius_at(self, theta: Array) -> Array:
        xp = namespace(theta)
        return xp.tan(xp.clip(theta, 0, self.fold_theta()))

    def theta_at(self, radius: Array) -> Array:
        return namespace(radius).atan(radius)

    def fold_theta(self) -> Number:
        return math.radians(89.99)


@dataclass(frozen=True)
class Fisheye(Lens):
    """radius = theta (1 + k1 theta^2 + k2 theta^4 + ...): OpenCV's fisheye model, also past 90 degrees."""

    model: ClassVar[str] = "opencv_fisheye"

    def radius_at(self, theta: Array) -> Array:
        return theta * even_series(self.k, theta)

    def slope_at(self, theta: Array) -> Array:
        return even_series([(2 * i + 3) * k for i, k in enumerate(self.k)], theta)

    def fold_theta(self) -> Number:
        like: Number = self.k[0] if self.k else 0.0
        if is_tensor(like):
            theta = namespace(like).linspace(0, math.pi, FOLD_SAMPLES + 1, dtype=like.dtype, device=like.device)
        else:
            theta = np.linspace(0, math.pi, FOLD_SAMPLES + 1)
        theta = theta.reshape((-1,) + (1,) * getattr(like, "ndim", 0))
        xp = namespace(theta)
        return xp.amin(xp.where(self.slope_at(theta) > 0, math.pi, theta - math.pi / FOLD_SAMPLES), 0)

    def theta_at(self, radius: Array) -> Array:
        xp = namespace(radius)
        fixed, goal = replace(self, k=tuple(detached(k) for k in self.k)), detached(radius)
        fold = fixed.fold_theta()
        low, high = 0 * goal, 0 * goal + (fold if is_tensor(fold) else float(fold))
        reached = goal < fixed.radius_at(high)
        theta, rim = xp.minimum(2 * xp.atan(goal / 2), 0.9 * high), high
        for _ in range(NEWTON_STEPS):
            # Newton's method, kept inside a bracket because it overshoots near a fold.
            error = fixed.radius_at(theta) - goal
            low, high = xp.where(error < 0, theta, low), xp.where(error < 0, high, theta)
            step = theta - error / xp.clip(fixed.slope_at(theta), 1e-6, None)
            theta = xp.where((step >= low) & (step <= high), step, (low + high) / 2)
        # One more step, with the live parameters, carries the exact gradient.
        theta = theta - (self.radius_at(theta) - radius) / xp.clip(fixed.slope_at(theta), 1e-3, None)
        return xp.where(reached, theta, rim)


@dataclass(frozen=True)
class Radial(Lens):
    """Barrel (K1 > 0) or pincushion (K1 < 0): a pinhole's pixel p lands at c + (p - c) / (1 + K1 r^2 + ...).

    r = |p - c| / R, where R is half the diagonal. The focal length does not change the warp; it says which
    rays the pixels are, and is R where nobody measured it.
    """

    model: ClassVar[str] = "radial"

    @classmethod
    def centred(cls, width: int, height: int, k: tuple[Number, ...]) -> Self:
        half = math.hypot(width, height) / 2
        return cls(width, height, half, half, (width - 1) / 2, (height - 1) / 2, tuple(k), focal_assumed=True)

    def turned(self, turn: np.ndarray) -> Self:
        lens = super().turned(turn)  # r is measured in fx, which a quarter turn swaps for fy
        return replace(lens, k=tuple(k * (self.fx / lens.fx) ** (2 * i + 2) for i, k in enumerate(self.k)))

    def radius_at(self, theta: Array) -> Array:
        xp = namespace(theta)
        tangent = xp.tan(xp.clip(theta, 0, math.radians(89.99)))
        divisor = even_series(self.k, tangent * (2 * self.fx / self.diagonal))
        return tangent / xp.where(xp.abs(divisor) < 1e-9, 1e-9, divisor)

    def fold_theta(self) -> Number:
        """The first zero of the slope or of the divisor. The coefficients must not be a batch."""
        k = [float(detached(value)) for value in self.k]
        slope = [-(2 * i + 1) * value for i, value in enumerate(k)]
        # Trimming keeps a vanishing top coefficient from overflowing the root finder.
        roots = np.concatenate([np.polynomial.Polynomial([1, *c]).trim(1e-12).roots() for c in (k, slope)])
        squares = roots.real[(np.abs(roots.imag) < 1e-9) & (roots.real > 0)]
        reach = 0.9999 * math.sqrt(squares.min(initial=1e8))
        return min(math.atan(reach * self.diagonal / (2 * float(detached(self.fx)))), math.radians(89.99))

    def theta_at(self, radius: Array) -> Array:
        xp = namespace(radius)
        goal = detached(radius)
        low, high = 0 * goal, 0 * goal + self.fold_theta()
        reached = goal < self.radius_at(high)
        for _ in range(3 * NEWTON_STEPS):
            middle = (low + high) / 2
            short = self.radius_at(middle) < goal
            low, high = xp.where(short, middle, low), xp.where(short, high, middle)
        # A Newton step with the live parameters carries the gradient.
        slope = detached(self.radius_at(low + 1e-5) - self.radius_at(low)) / 1e-5
        return xp.where(reached, low - (self.radius_at(low) - radius) / xp.clip(slope, 1e-3, None), high)
