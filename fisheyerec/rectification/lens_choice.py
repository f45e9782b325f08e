"""From what a user says about the lens, or nothing, to the lens of one picture."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from fisheyerec.calibration.api import calibrate_in_detail
from fisheyerec.calibration.hints import Hints, load_hints
from fisheyerec.calibration.sources import FRAMES, FilePath, Source
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import Radial, lens_from_dict
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.orientation import AS_STORED, turn_between, turn_size
from fisheyerec.io.lens_formats.common import NO_SIZE, is_central
from fisheyerec.io.lens_reading import read_lens
from fisheyerec.rectification.named_lenses import is_name, named_lens
from fisheyerec.rectification.options import EstimationOptions, HintOptions, LensOptions
from fisheyerec.values import Size, parse_numbers, parse_size

if TYPE_CHECKING:
    from fisheyerec.calibration.pipeline import Calibration

GivenLens: TypeAlias = Lens | Mapping[str, object] | FilePath


def load_lens(
    lens: GivenLens,
    size: Size | None = None,
    picture: Callable[[], Source] | None = None,
    fallback_size: tuple[int, int] | None = None,
    *,
    model: str | None = None,
) -> Lens:
    """Return a lens from a file, a file's content or a name.

    Args:
        lens: a path, the dict of `Lens.to_dict`, a `Lens`, or a name as `TYPE:DEGREES[:diagonal|:circle]`.
        size: the width and height to rescale it to. Another aspect ratio is an error.
        picture: gives pictures through the lens. If they show an image circle, a name's degrees span that.
        fallback_size: for a name, or a file that states no size, when there is no `size`.
        model: "fisheye" or "brown-conrady", for a file that has four coefficients and does not say which they are.

    >>> lens = load_lens("equidistant:180", (1920, 1080))
    """
    size = None if size is None else parse_size(size)
    loaded = opened(lens, model)
    if isinstance(loaded, str):
        return named_lens(loaded, size or fallback_size, picture)
    try:
        if loaded.size == NO_SIZE:
            return _placed(loaded, size or fallback_size)
        return loaded.resized(*size) if size else loaded
    except FisheyeError as error:
        raise FisheyeError(f"{lens}: {error}") if isinstance(lens, str | os.PathLike) else error from None


def opened(lens: GivenLens, model: str | None = None) -> Lens | str:
    """Read and check a lens before any picture is known. A name stays a name, and a file may give NO_SIZE."""
    if isinstance(lens, Lens):
        return lens
    if isinstance(lens, Mapping):
        return lens_from_dict(lens)
    if not isinstance(lens, str | os.PathLike):
        raise FisheyeError(f"a lens must be a Lens, a path, a name or a dict, not {type(lens).__name__}")
    if is_name(lens):
        named_lens(str(lens), (2, 2), None)
        return str(lens)
    return read_lens(Path(lens), model)


def _placed(lens: Lens, size: tuple[int, int] | None) -> Lens:
    """Take a lens whose file states no size to be for the picture at hand, if its centre allows that."""
    if size is None:
        raise FisheyeError("the lens file states no size; give its pictures' with --resolution, or `size` in Python")
    if not is_central((lens.cx, lens.cy), size):
        raise FisheyeError(
            f"the lens file states no size, and its centre ({lens.cx:.0f}, {lens.cy:.0f}) is far from the middle of a "
            f"{size[0]}x{size[1]} picture; add its own image_width and image_height to the file"
        )
    return replace(lens, width=size[0], height=size[1])


@dataclass(frozen=True)
class Subject:
    """A picture or a clip that needs a lens."""

    name: str
    size: tuple[int, int]  # as displayed
    pictures: Callable[[], Source] | None  # asked for only if needed; labels have none
    orientation: int | None = None  # EXIF's, for a photo's file
    unstretched_size: tuple[int, int] | None = None  # for video whose pixels are not square


@dataclass(frozen=True)
class Company:
    """The other inputs of a job, which can say what one picture cannot."""

    orientations: Callable[[], Iterable[int]] = tuple
    pictures: Callable[[], Iterable[Source]] = tuple


@dataclass(frozen=True)
class LensChoice:
    lens: GivenLens | None = None
    radial: tuple[float, ...] | None = None
    method: str = "auto"
    checkpoint: FilePath | None = None
    device: str = "cpu"
    frames: int = FRAMES
    hints: Hints | None = field(default=None, repr=False)  # so that journals of jobs without hints stay valid

    @classmethod
    def of(cls, lens: GivenLens | None, options: EstimationOptions) -> "LensChoice":
        radial, model = cast(LensOptions, options).get("radial"), cast(LensOptions, options).get("lens_model")
        hints = load_hints(cast(HintOptions, options).get("hints"))
        if hints and (lens is not None or radial is not None):
            raise FisheyeError("hints help to estimate a lens; give them or a lens, not both")
        return cls(
            lens=None if lens is None else opened(lens, model),
            radial=None if radial is None else parse_numbers(radial),
            method=options.get("method") or cls.method,
            checkpoint=options.get("checkpoint"),
            device=options.get("device") or cls.device,
            frames=options.get("frames", FRAMES),
            hints=hints,
        )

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

    def resolve(self, subject: Subject, company: Company) -> Lens:
        if self.radial is not None:
            return Radial.centred(*subject.size, self.radial)
        if self.lens is None:
            return self.estimate(subject.pictures)
        if is_name(self.lens):
            own = subject.pictures
            return load_lens(self.lens, subject.size, own and (lambda: chain([own()], company.pictures())))
        if subject.orientation is not None:
            return _as_held(self.lens, subject.size, subject.orientation, company)
        if subject.unstretched_size not in (None, subject.size):
            with suppress(FisheyeError):  # then it was made for the picture as displayed
                return load_lens(self.lens, subject.unstretched_size).stretched(*subject.size)
        return load_lens(self.lens, subject.size)

    def estimate(self, pictures: Callable[[], Source] | None) -> Lens:
        return self.calibration(pictures).lens

    def calibration(self, pictures: Callable[[], Source] | None) -> "Calibration":
        if pictures is None:
            raise FisheyeError("labels do not show their lens; calibrate the photos, and give that with --lens")
        found = calibrate_in_detail(pictures(), self.method, self.checkpoint, self.device, self.frames, self.hints)
        if found.lens.confidence and found.lens.confidence.reason:
            raise FisheyeError(found.lens.confidence.reason)
        return found


def _as_held(given: GivenLens, size: tuple[int, int], orientation: int, company: Company) -> Lens:
    """Return the lens turned as the camera was for one picture.

    A lens that does not say how its own pictures were held is taken to be for the job's unturned pictures, or else for
    the first that it fits, or else for the pixels as stored.
    """

    def turned_from(reference: int) -> Lens | None:
        turn = turn_between(reference, orientation)
        with suppress(FisheyeError):
            return load_lens(given, turn_size(size, turn)).turned(turn)
        return None

    stated = given.orientation if isinstance(given, Lens) else None
    if stated is None and orientation == AS_STORED and (unturned := turned_from(AS_STORED)):
        return unturned
    held = [stated] if stated else sorted(dict.fromkeys(company.orientations()), key=lambda other: other != AS_STORED)
    fitting = filter(None, map(turned_from, [*held, orientation, AS_STORED]))
    return next(fitting, None) or load_lens(given, size)  # which says why it does not fit
