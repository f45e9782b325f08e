"""From what a user says about the lens, or nothing, to the lens of one picture."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from fisheyerec.calibration.api import calibrate
from fisheyerec.calibration.sources import FRAMES, FilePath, Source
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import lens_from_dict
from fisheyerec.geometry.lenses import Lens, Radial
from fisheyerec.geometry.orientation import AS_STORED, turn_between, turn_size
from fisheyerec.io.lens_reading import read_lens
from fisheyerec.rectification.named_lenses import is_name, named_lens
from fisheyerec.rectification.options import LensOptions
from fisheyerec.values import Size, parse_numbers, parse_size

GivenLens: TypeAlias = Lens | Mapping[str, object] | FilePath


def load_lens(
    lens: GivenLens,
    size: Size | None = None,
    picture: Callable[[], Source] | None = None,
    fallback_size: tuple[int, int] | None = None,
) -> Lens:
    """Return a lens from a file, a file's content or a name.

    Args:
        lens: a path, the dict of `Lens.to_dict`, a `Lens`, or a name as `TYPE:DEGREES[:diagonal|:circle]`.
        size: the width and height to rescale it to. Another aspect ratio is an error.
        picture: gives pictures through the lens. If they show an image circle, a name's degrees span that.
        fallback_size: for a name, or a file that states no size, when there is no `size`.

    >>> lens = load_lens("equidistant:180", (1920, 1080))
    """
    size = None if size is None else parse_size(size)
    if isinstance(lens, Mapping):
        lens = lens_from_dict(lens)
    if isinstance(lens, Lens):
        return lens.resized(*size) if size else lens
    if is_name(lens):
        return named_lens(str(lens), size or fallback_size, picture)
    loaded = read_lens(Path(lens), size or fallback_size)
    try:
        return loaded.resized(*size) if size else loaded
    except FisheyeError as error:
        raise FisheyeError(f"{lens}: {error}") from error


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

    @classmethod
    def of(cls, lens: GivenLens | None, options: LensOptions) -> "LensChoice":
        radial = options.get("radial")
        return cls(
            lens=lens,
            radial=None if radial is None else parse_numbers(radial),
            method=options.get("method") or cls.method,
            checkpoint=options.get("checkpoint"),
            device=options.get("device") or cls.device,
            frames=options.get("frames", FRAMES),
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
        if pictures is None:
            raise FisheyeError("labels do not show their lens; calibrate the photos, and give that with --lens")
        lens = calibrate(pictures(), self.method, checkpoint=self.checkpoint, device=self.device, frames=self.frames)
        if lens.confidence and lens.confidence.reason:
            raise FisheyeError(lens.confidence.reason)
        return lens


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

    stated = _stated_orientation(given)
    if stated is None and orientation == AS_STORED and (unturned := turned_from(AS_STORED)):
        return unturned
    held = [stated] if stated else sorted(dict.fromkeys(company.orientations()), key=lambda other: other != AS_STORED)
    fitting = filter(None, map(turned_from, [*held, orientation, AS_STORED]))
    return next(fitting, None) or load_lens(given, size)  # which says why it does not fit


def _stated_orientation(given: GivenLens) -> int | None:
    with suppress(FisheyeError):  # a file with no size states no orientation either
        return load_lens(given).orientation
    return None
