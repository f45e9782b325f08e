"""A lens is any camera that maps rays to pixels and back. `lens_models/` holds the kinds.

x is right, y is down and z is forward; the centre of the first pixel is (0, 0). A parameter is a float,
or an array that broadcasts against the points' leading dimensions, which makes a batch of lenses.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import Box, Confidence, finite
from fisheyerec.geometry.arrays import Array, Number, namespace, outline, pixel_grid, polar, rays_at
from fisheyerec.geometry.orientation import ORIENTATIONS, turn_size

VERSION = 1  # of the lens file
MODELS: dict[str, type[Lens]] = {}  # by name; `lens_models` fills it
# In diagonals. A conversion takes more coefficients until it is within the first, and is refused beyond the second.
UNNOTICEABLE, LARGEST_SHIFT = 5e-5, 1e-3


@dataclass(frozen=True)
class Lens:
    """A model says where a ray lands on the image plane, in focal lengths. The camera matrix does the rest."""

    model: ClassVar[str]  # its name in lens files
    names: ClassVar[tuple[str, ...]] = ()  # of the coefficients in `k`
    counts: ClassVar[tuple[int, ...]] = (0,)  # how many of them are usually given; the rest are zero
    typical: ClassVar[tuple[float, ...]] = ()  # of the first few, which have no default; a fit starts there
    ordinary: ClassVar[bool] = False  # a pinhole, at most a little bent
    fittable: ClassVar[bool] = True  # it converts to other models and from them

    width: int
    height: int
    fx: Number
    fy: Number
    cx: Number
    cy: Number
    k: tuple[Number, ...] = ()
    max_theta_deg: Number = None  # where the picture ends: the image circle
    focal_assumed: bool = False
    confidence: Confidence | None = None
    picture_box: Box | None = None  # where the picture is, if bars or a mat take the rest of the frame
    orientation: int | None = field(default=None, compare=False)  # EXIF's, of the pictures that it was made from
    _: KW_ONLY
    skew: Number = 0.0  # the camera matrix is [[fx, skew], [skew_y, fy]]
    skew_y: Number = 0.0

    def project(self, rays: Array) -> tuple[Array, Array]:
        """Map rays (..., 3) of any length to pixels (..., 2) and validity (...). The frame is not checked."""
        raise NotImplementedError

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        """Map pixels (..., 2) to unit rays (..., 3) and validity (...)."""
        raise NotImplementedError

    def sight_lines(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`unproject` to rays of any length, which some models give sooner."""
        return self.unproject(pixels)

    def fold_theta(self) -> Number:
        """Return the angle off the axis at which the model ends, or folds back on itself."""
        raise NotImplementedError

    def max_theta(self) -> Number:
        """Return the widest valid angle, in radians: the image circle or the fold, whichever comes first."""
        fold = self.fold_theta()
        circle = math.inf if self.max_theta_deg is None else self.max_theta_deg * (math.pi / 180)
        if isinstance(fold, float) and isinstance(circle, float):
            return float(min(fold, circle))
        return namespace(fold, circle).where(circle < fold, circle, fold)

    def to_pixels(self, x: Array, y: Array, scale: Number = 1.0) -> Array:
        """Map `scale` times the image plane's x and y (...) to pixels (..., 2)."""
        u, v = self.cx + self.fx * scale * x, self.cy + self.fy * scale * y
        if self.is_skewed:
            u, v = u + self.skew * scale * y, v + self.skew_y * scale * x
        return namespace(u).stack([u, v], -1)

    def to_plane(self, pixels: Array) -> tuple[Array, Array]:
        """Invert `to_pixels`."""
        u, v = pixels[..., 0] - self.cx, pixels[..., 1] - self.cy
        if not self.is_skewed:
            return u / self.fx, v / self.fy
        determinant = self.fx * self.fy - self.skew * self.skew_y
        return (self.fy * u - self.skew * v) / determinant, (self.fx * v - self.skew_y * u) / determinant

    @property
    def is_skewed(self) -> bool:
        return not (isinstance(self.skew + self.skew_y, float | int) and self.skew == self.skew_y == 0)

    @property
    def padded(self) -> tuple[Number, ...]:
        """A coefficient for each of `names`."""
        return (*self.k, *[0.0] * (len(self.names) - len(self.k)))

    # The rest is for one lens, with floats for parameters.

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def diagonal(self) -> float:
        return math.hypot(self.width, self.height)

    @property
    def bounds(self) -> Box:
        """The part of the frame that holds picture."""
        return self.picture_box or Box(0, 0, self.width, self.height)

    @cached_property
    def focal(self) -> float:
        """Pixels across per radian, on the axis. In some models that is not `fx`."""
        return float(self.fx * round(self.mean_radius(np.array([1e-7])).item() / 1e-7, 6))

    @property
    def fov_deg(self) -> float:
        """The angle across the diagonal, or across the image circle where that is smaller."""
        return math.degrees(2 * polar(self.nearest_rays(self.bounds.corners))[0].mean())

    @property
    def sees_all(self) -> bool:
        """Whether its picture holds the whole sphere."""
        return False

    @property
    def frame_theta(self) -> float:
        """The widest angle that the picture shows, in radians."""
        return float(polar(self.nearest_rays(self.bounds.corners))[0].max())

    def nearest_rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return the rays (..., 3) of pixels (..., 2); for one outside the image circle, the ray on the circle."""
        theta, turn = polar(self.unproject(pixels)[0])
        return rays_at(np.minimum(theta, self.max_theta()), turn)

    def edge_rays(self) -> np.ndarray:
        """Return rays (N, 3) around the picture: its frame, or its image circle where that comes first."""
        return self.nearest_rays(outline(*self.bounds.size, 129) + np.array([self.bounds.left, self.bounds.top]))

    def sample_rays(self, per_side: int = 25) -> np.ndarray:
        """Return rays (N, 3) from all over the picture, out to its corners or its image circle."""
        shares = pixel_grid(per_side, per_side).reshape(-1, 2) / (per_side - 1)
        return self.nearest_rays(self.bounds.corners[0] + shares * self.bounds.size)

    def mean_radius(self, theta: np.ndarray) -> np.ndarray:
        """Return how far from the centre rays at `theta` (N,) land, in units of `fx`, averaged around the axis."""
        pixels = replace(self, cx=0.0, cy=0.0).project(rays_at(theta[:, None], np.arange(4) * math.pi / 2))[0]
        return np.hypot(*replace(self, cx=0.0, cy=0.0).to_plane(pixels)).mean(1)

    def profile(self) -> tuple[np.ndarray, np.ndarray]:
        """Return angles (N,) out to the picture's edge, and their mean radii (N,) in units of `focal`."""
        theta = np.linspace(0, self.frame_theta, 201)[1:]
        return theta, self.mean_radius(theta) * self.fx / self.focal

    def resized(self, width: int, height: int) -> Self:
        """Return this lens for the same picture at another resolution."""
        if (width, height) == self.size:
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
        return replace(self.zoomed(sx, sy), width=width, height=height, cx=cx, cy=cy, picture_box=box)

    def zoomed(self, sx: float, sy: float | None = None) -> Self:
        """Scale the picture about the lens's centre, within the same frame."""
        sy = sx if sy is None else sy
        return replace(self, fx=self.fx * sx, skew=self.skew * sx, fy=self.fy * sy, skew_y=self.skew_y * sy)

    def turned(self, turn: np.ndarray) -> Self:
        """Return this lens for the picture turned or mirrored by a matrix from `geometry.orientation`."""
        width, height = turn_size(self.size, turn)
        middle, new_middle = (np.array(self.size) - 1) / 2, (np.array([width, height]) - 1) / 2
        cx, cy = (turn @ ((self.cx, self.cy) - middle) + new_middle).tolist()
        (fx, skew), (skew_y, fy) = (turn @ [[self.fx, self.skew], [self.skew_y, self.fy]] @ turn.T).tolist()
        box = self.picture_box
        if box:
            corners = (box.corners - middle) @ turn.T + new_middle + 0.5
            box = Box(*corners.min(0).tolist(), *corners.max(0).tolist())
        moved = replace(self, width=width, height=height, cx=cx, cy=cy, picture_box=box)
        return replace(moved, fx=fx, fy=fy, skew=skew, skew_y=skew_y)

    @classmethod
    def like(cls, lens: Lens, k: tuple[float, ...]) -> Self:
        """Return this model with coefficients `k`, and with all else, the scale on the axis too, from `lens`."""
        result = replace(cls(**{one.name: getattr(lens, one.name) for one in fields(Lens)}), k=k)
        return result.zoomed(lens.focal / result.focal)

    @classmethod
    def fit(cls, lens: Lens, count: int) -> Self:
        """Return this model, with `count` coefficients, as near to `lens` as it comes. The centre stays."""
        from scipy.optimize import least_squares

        rays = lens.sample_rays()
        pixels = lens.project(rays)[0]
        start = cls.like(lens, (*(lens.k if isinstance(lens, cls) else cls.typical), *[0.0] * count)[:count])

        def lens_at(values: np.ndarray) -> Lens:
            zoom, *k = values.tolist()
            return replace(start.zoomed(zoom), k=tuple(k))

        def residuals(values: np.ndarray) -> np.ndarray:
            return np.nan_to_num(lens_at(values).project(rays)[0] - pixels).clip(-1e9, 1e9).ravel()

        best = least_squares(residuals, [1, *start.k], method="lm", max_nfev=100 * (count + 1)).x
        return cast(Self, lens_at(best))

    def shift_to(self, other: Lens) -> float:
        """Return the most, in pixels, by which `other` moves a ray of this lens's picture."""
        rays = self.sample_rays()
        shifts = np.linalg.norm(other.project(rays)[0] - self.project(rays)[0], axis=1)
        return float(np.nan_to_num(shifts, nan=math.inf).max())

    def converted(self, model: str) -> Lens:
        """Return this lens in another model, unless that moves a pixel by over 0.1% of the diagonal."""
        if model == self.model:
            return self
        if model not in MODELS:
            raise FisheyeError(f"unknown lens model {model!r}; choose from {', '.join(MODELS)}")
        if not (self.fittable and MODELS[model].fittable):
            raise FisheyeError(f"this {self.model} lens cannot be converted to {model}")
        shift, nearest = self._nearest(MODELS[model])
        if shift <= LARGEST_SHIFT * self.diagonal:
            return nearest
        raise FisheyeError(f"the {model} model cannot express {self.describe_misfit(shift)}")

    def describe_misfit(self, shift: float) -> str:
        return (
            f"this {self.fov_deg:.0f} degree lens: it would move a pixel by {min(shift, 1e6):.1f} px, and the limit is "
            f"{LARGEST_SHIFT * self.diagonal:.1f}; the {self.model} model would do, in the json format"
        )

    def _nearest(self, kind: type[Lens]) -> tuple[float, Lens]:
        fits = []
        for count in kind.counts[:3]:  # further ones are a sensor's faults, not a lens's shape
            fit = kind.fit(self, count)
            fits.append((self.shift_to(fit), fit))
            if fits[-1][0] <= UNNOTICEABLE * self.diagonal:
                break
        return min(fits, key=lambda fit: fit[0])

    def to_dict(self, model: str | None = None) -> dict[str, object]:
        """Return the lens file's content, converted to `model` if that is another one."""
        lens = self.converted(model or self.model)
        content: dict[str, object] = {"version": VERSION, "model": lens.model}
        content |= {"width": lens.width, "height": lens.height}
        content |= {name: float(getattr(lens, name)) for name in ("fx", "fy", "cx", "cy")}
        if lens.names:
            content["k"] = [float(value) for value in (lens.padded if len(lens.counts) == 1 else lens.k)]
        optional = {
            "skew": float(lens.skew),
            "skew_y": float(lens.skew_y),
            "max_theta_deg": lens.max_theta_deg and float(lens.max_theta_deg),
            "focal_assumed": bool(lens.focal_assumed),
            "picture_box": lens.picture_box and [float(edge) for edge in lens.picture_box],
            "orientation": lens.orientation,
            "confidence": lens.confidence and lens.confidence.to_dict(),
        }
        return content | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_dict(cls, content: Mapping[str, object]) -> Self:
        """Build this model from a lens file's content. Unknown keys are ignored."""
        width, height, fx, fy, cx, cy = (finite(content.get(n), n) for n in ("width", "height", "fx", "fy", "cx", "cy"))
        if min(width, height) < 1 or width % 1 or height % 1 or min(fx, fy) <= 0:
            raise FisheyeError("the lens's width and height must be positive whole numbers, and fx and fy positive")
        circle, confidence, box = (content.get(name) for name in ("max_theta_deg", "confidence", "picture_box"))
        if circle is not None and not 0 < (circle := finite(circle, "max_theta_deg")) <= 180:
            raise FisheyeError("the lens's max_theta_deg must be above 0 and at most 180")
        return cls(
            *(int(width), int(height), fx, fy, cx, cy),
            k=cls._coefficients(content.get("k", None if cls.names else [])),
            max_theta_deg=circle,
            focal_assumed=content.get("focal_assumed") is True,
            confidence=None if confidence is None else Confidence.parse(confidence),
            picture_box=None if box is None else Box.parse(box),
            orientation=next((one for one in ORIENTATIONS if one == content.get("orientation")), None),
            skew=finite(content.get("skew", 0), "skew"),
            skew_y=finite(content.get("skew_y", 0), "skew_y"),
        )

    @classmethod
    def _coefficients(cls, listed: object) -> tuple[float, ...]:
        if not isinstance(listed, list | tuple):
            raise FisheyeError("the lens's k must be a list of coefficients")
        k = tuple(finite(value, "k") for value in listed)
        if len(k) < len(cls.typical) or any(k[len(cls.names) :]):
            takes = ", ".join(cls.names) or "no coefficients"
            raise FisheyeError(f"the {cls.model} model takes {takes}, not these {len(k)}")
        return k[: len(cls.names)]
