"""Choosing the camera that a rectified picture appears to come from."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry import layouts
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.framing import CAMERAS, WIDEST_DEG, Frame
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.levelling import STEEPEST_UPRIGHT, Attitude
from fisheyerec.geometry.limits import check_size
from fisheyerec.geometry.rotations import is_turned, rotation_matrix
from fisheyerec.geometry.strips import find_strip, strip_warp
from fisheyerec.geometry.warp import Inset, Warp, in_frame
from fisheyerec.values import Numbers, parse_numbers

PROJECTIONS = (*CAMERAS, "panorama")
ALWAYS_UPRIGHT = ("cylindrical", "equirectangular")  # their horizon is straight only then


@dataclass(frozen=True)
class View:
    """What to show. Angles are in degrees.

    Args:
        projection: one of PROJECTIONS. By default it is perspective, and equirectangular for a 360 camera.
        fov: across the width. It overrides `framing`.
        size: the output's width and height.
        yaw, pitch, roll: turn the view about its own axes: right, up and clockwise.
        framing: "fill" leaves no blank pixel, and "all" keeps everything.
        level: make the horizon level, and keep the aim.
        upright: also make verticals parallel, and shift the frame to keep the aim.
        pan, tilt: aim a level view: right of the camera's heading, and up from the horizon.
        layout: "quad" for four views, or "double" for two strips.
        mount: "ceiling", "wall", "sky", or the camera's pitch and roll. By default the pictures tell.
        keep: x, y, width and height of parts of the source to copy unwarped, such as a time stamp.

    >>> View(projection="panini", upright=True, size=(1920, 1080))
    """

    projection: str | None = None
    fov: float | None = None
    size: tuple[int, int] | None = None
    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    framing: str = "fill"
    level: bool = False
    upright: bool = False
    pan: float | None = None
    tilt: float | None = None
    layout: str | None = None
    mount: Numbers | None = None
    keep: tuple[Numbers, ...] = ()

    def __post_init__(self) -> None:
        if self.projection not in (None, *PROJECTIONS):
            raise FisheyeError(f"unknown projection {self.projection!r}; choose from {', '.join(PROJECTIONS)}")
        if self.framing not in ("fill", "all"):
            raise FisheyeError(f"unknown framing {self.framing!r}; use fill or all")
        projection = self.projection or "perspective"
        widest = WIDEST_DEG.get(projection, 360)
        if self.fov is not None and not 1 <= self.fov <= widest:
            raise FisheyeError(f"a {projection} view's fov must be from 1 to {widest} degrees, not {self.fov:g}")
        if not np.isfinite([self.yaw, self.pitch, self.roll, self.pan or 0]).all():
            raise FisheyeError("yaw, pitch, roll and pan must be finite numbers")
        if not abs(self.tilt or 0) <= (steepest := 85 if self.upright else 90):
            raise FisheyeError(f"the tilt must be within {steepest} degrees of the horizon")
        if self.size is not None:
            check_size(*self.size, "the output")
        if self.mount is not None:
            object.__setattr__(self, "mount", Attitude.of_mount(self.mount))
        object.__setattr__(self, "keep", _rectangles(self.keep))
        self._check_layout()

    def _check_layout(self) -> None:
        if self.layout not in (None, *layouts.LAYOUTS):
            raise FisheyeError(f"unknown layout {self.layout!r}; use {' or '.join(layouts.LAYOUTS)}")
        if self.is_strip and self.tilt is not None:
            raise FisheyeError("a panorama is always level, so it takes no tilt")
        if self.layout == "double" and (self.fov or self.projection not in (None, "panorama")):
            raise FisheyeError("the double layout is a panorama in two halves; it takes no projection or fov")
        if self.layout == "quad" and (self.projection == "panorama" or self.upright or self.framing == "all"):
            raise FisheyeError("the quad layout takes no panorama, upright or framing; give it a fov or a tilt")
        if self.layout and self.size and (self.size[0] % 2 or self.size[1] % 2):
            raise FisheyeError("a layout needs an even width and height")

    @property
    def is_strip(self) -> bool:
        return self.projection == "panorama" or self.layout == "double"

    @property
    def is_levelled(self) -> bool:
        return self.level or self.upright or self.pan is not None or self.tilt is not None

    @property
    def needs_gravity(self) -> bool:
        return self.mount is None and (self.is_levelled or self.is_strip or self.layout is not None)


def view_warp(lens: Lens, view: View) -> Warp:
    """Return the warp from `lens` to the camera that `view` describes.

    Without a mount, a panorama or a layout is taken to be a ceiling camera's, or a level 360 camera's.
    """
    if view.needs_gravity and not (view.is_strip or view.layout):
        raise FisheyeError("levelling needs to know where down is; give a mount, such as wall or the pitch and roll")
    attitude = Attitude.of_mount(view.mount or ("wall" if lens.sees_all else "ceiling"))
    turn = rotation_matrix(view.yaw, view.pitch, view.roll)
    world = attitude.from_world() @ rotation_matrix(view.pan or 0, 0, 0) @ turn
    if view.layout == "quad":
        warp = layouts.quad(lens, attitude, world, view.projection or "perspective", view.size, view.fov, view.tilt)
    elif view.layout == "double":
        warp = layouts.double(lens, attitude, world, view.size, view.framing == "all")
    elif view.is_strip:
        strip = find_strip(lens, world, attitude, view.framing == "all")
        warp = strip_warp(lens, world, strip._replace(span=math.radians(view.fov)) if view.fov else strip, view.size)
    else:
        warp = _single_view(lens, view, attitude, turn)
    if is_turned(warp.rotation) and not (kept_share(warp) or kept_share(warp.inverse)):
        raise FisheyeError("this view shows nothing of the picture; turn it less")
    if not view.keep:
        return warp
    return replace(warp, insets=tuple(Inset.placed(Box(*box), lens, warp.target) for box in _edges(view.keep)))


def _single_view(lens: Lens, view: View, attitude: Attitude, turn: np.ndarray) -> Warp:
    projection = view.projection or ("equirectangular" if lens.sees_all and view.fov is None else "perspective")
    rotation, rise = _aim(view, attitude, projection, lens.sees_all) if view.is_levelled else (np.eye(3), None)
    plain = (view.fov, view.size, view.framing) == (None, None, "fill") and not is_turned(rotation @ turn)
    undistorted = lens.ordinary and not any(lens.k) and not lens.is_skewed
    if undistorted and plain and projection == "perspective" and not rise:
        return Warp(lens, lens)
    frame = Frame(lens, projection, view.size or _usual_size(lens, projection), rotation @ turn, rise)
    return frame.across(view.fov) if view.fov else frame.whole() if view.framing == "all" else frame.filled()


def _aim(view: View, attitude: Attitude, projection: str, sees_all: bool) -> tuple[np.ndarray, float | None]:
    """Return a levelled view's rotation, and for an upright one the degrees by which its frame is raised."""
    aimed = view.pan is not None or view.tilt is not None
    if attitude.is_steep and not (aimed or sees_all):
        return np.eye(3), None
    own = 0 if sees_all else math.copysign(layouts.STEEP_TILT, attitude.pitch) if attitude.is_steep else attitude.pitch
    tilt = own if view.tilt is None else view.tilt
    upright = view.upright or (projection in ALWAYS_UPRIGHT and abs(tilt) < 85)
    upright = upright and (aimed or abs(tilt) <= STEEPEST_UPRIGHT)
    rotation = attitude.from_world() @ rotation_matrix(view.pan or 0, 0 if upright else tilt, 0)
    return rotation, tilt if upright else None


def _usual_size(lens: Lens, projection: str) -> tuple[int, int]:
    if not lens.sees_all:
        return lens.size
    height = 2 * max(round(max(lens.size) / 4), 1)
    return 2 * height if projection in ALWAYS_UPRIGHT else 2 * round(height * 8 / 9), height


def _rectangles(keep: Numbers | tuple[Numbers, ...]) -> tuple[tuple[float, ...], ...]:
    """Take one rectangle or several."""
    parts = [keep] if isinstance(keep, str | int | float) else list(keep)
    several = all(isinstance(part, str) or np.ndim(part) for part in parts)  # type: ignore[arg-type]
    rectangles = tuple(map(parse_numbers, parts if several else [parts]))  # type: ignore[arg-type]
    if any(
        len(one) != 4 or not (min(one[:2]) >= 0 and min(one[2:]) >= 1 and sum(one) < math.inf) for one in rectangles
    ):
        raise FisheyeError("a part to keep is X,Y,W,H in the source's pixels, such as 0,0,400,40")
    return rectangles


def _edges(rectangles: tuple[Numbers, ...]) -> list[tuple[int, int, int, int]]:
    whole = ([round(value) for value in parse_numbers(rectangle)] for rectangle in rectangles)
    return [(x, y, x + width, y + height) for x, y, width, height in whole]


def kept_share(warp: Warp) -> float:
    """Return the share of the source's picture that the view shows."""
    source, target = warp.source, warp.target
    rays, seen = source.unproject((pixel_grid(24, 24) + 0.5) / 24 * [source.width, source.height] - 0.5)
    pixels, valid = target.project(rays[seen] @ warp.rotation)
    return float((valid & in_frame(pixels, target.width, target.height)).sum() / max(seen.sum(), 1))
