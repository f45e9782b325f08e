"""From what a user says about the lens, or nothing, to the lens of one picture."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2

from fisheyerec.calibration.api import calibrate
from fisheyerec.calibration.rim import find_rim
from fisheyerec.calibration.sources import FRAMES, shots
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import CLASSIC_TYPES, classic_lens, lens_from_dict
from fisheyerec.geometry.lenses import Lens, Radial
from fisheyerec.io.lens_reading import read_lens

GivenLens = Lens | Mapping[str, Any] | str | os.PathLike


def load_lens(
    lens: GivenLens,
    size: tuple[int, int] | None = None,
    picture: Callable[[], Any] | None = None,
    fallback_size: tuple[int, int] | None = None,
) -> Lens:
    """Return the lens for pictures of `size`, from a Lens, a lens file's content or path, or a name.

    A name is `TYPE:DEGREES[:diagonal|:circle]`. Without the last part, the degrees span the image circle if
    `picture()` shows one, and else the diagonal. Without `size`, a lens that states none gets `fallback_size`.
    """
    if isinstance(lens, Mapping):
        lens = lens_from_dict(lens)
    if isinstance(lens, Lens):
        return lens.resized(*size) if size else lens
    kind, colon, rest = str(lens).partition(":")
    if (kind in CLASSIC_TYPES or (colon and kind.isalpha() and len(kind) > 1)) and not Path(lens).exists():
        return _named_lens(kind, rest, size or fallback_size, picture)
    loaded = read_lens(Path(lens), size or fallback_size)
    try:
        return loaded.resized(*size) if size else loaded
    except FisheyeError as error:
        raise FisheyeError(f"{lens}: {error}") from error


def _named_lens(kind: str, rest: str, size: tuple[int, int] | None, picture: Callable[[], Any] | None) -> Lens:
    number, _, span = rest.partition(":")
    if not number.replace(".", "", 1).isdecimal() or span not in ("", "diagonal", "circle"):
        raise FisheyeError(f"cannot read the lens {kind}:{rest}; write it like equidistant:180 or equisolid:190:circle")
    if size is None:
        raise FisheyeError(f"the lens {kind}:{rest} needs the picture's size")
    rim = None
    if picture and span != "diagonal":
        rim = find_rim(cv2.cvtColor(next(shots(picture(), 1)).pixels, cv2.COLOR_RGB2GRAY))
    lens = classic_lens(kind, float(number), *size, circular=span == "circle" or rim is not None)
    if rim is None:
        return lens
    (fx, fy), (cx, cy) = (lens.fx * 2 * rim.radii / min(size)).tolist(), rim.centre.tolist()
    return replace(lens, fx=fx, fy=fy, cx=cx, cy=cy)


@dataclass(frozen=True)
class LensChoice:
    lens: GivenLens | None = None
    radial: tuple[float, ...] | None = None
    method: str = "auto"
    checkpoint: Path | str | None = None
    device: str = "cpu"
    frames: int = FRAMES

    def __post_init__(self) -> None:
        if self.lens is not None and self.radial is not None:
            raise FisheyeError("give a lens or radial coefficients, not both")
        if self.radial is not None and not (len(self.radial) and all(map(math.isfinite, self.radial))):
            raise FisheyeError("the radial coefficients must be finite numbers, such as 0.2,0.05")
        if self.device != "cpu":
            from fisheyerec.models.devices import choose_device

            choose_device(self.device)

    @property
    def blind(self) -> bool:
        return self.lens is None and self.radial is None

    def resolve(self, size: tuple[int, int], pictures: Callable[[], Any] | None) -> Lens:
        """Return the lens. `pictures()` is asked for only if it is needed; labels have none."""
        if self.radial is not None:
            return Radial.centred(*size, tuple(self.radial))
        if self.lens is not None:
            return load_lens(self.lens, size, pictures)
        if pictures is None:
            raise FisheyeError("labels do not show their lens; calibrate the photos, and give that with --lens")
        return self.estimate(pictures())

    def estimate(self, source: Any) -> Lens:
        lens = calibrate(source, self.method, checkpoint=self.checkpoint, device=self.device, frames=self.frames)
        if lens.confidence and lens.confidence.reason:
            raise FisheyeError(lens.confidence.reason)
        return lens
