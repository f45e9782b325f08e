"""The keywords that the functions take, and the settings that they become."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypedDict, cast

from fisheyerec.calibration.hints import GivenHints
from fisheyerec.calibration.sources import FilePath
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.views import View
from fisheyerec.values import Numbers, Size, Time, parse_size, parse_time


class FrameOptions(TypedDict, total=False):
    fov: float | None
    size: Size | None


class ViewOptions(FrameOptions, total=False):
    """The fields of `View`. They change `view`, which is by default `View()`."""

    view: View | None
    projection: str | None
    yaw: float | None
    pitch: float | None
    roll: float | None
    framing: str | None
    level: bool | None
    upright: bool | None
    pan: float | None
    tilt: float | None
    layout: str | None
    mount: Numbers | None
    keep: Numbers | Sequence[Numbers] | None


class EstimationOptions(TypedDict, total=False):
    method: str
    checkpoint: FilePath | None
    device: str
    frames: int


class LensOptions(EstimationOptions, total=False):
    radial: Numbers | None
    lens_model: str | None


class HintOptions(TypedDict, total=False):
    hints: GivenHints | None


class CompareOptions(EstimationOptions, total=False):
    size: Size | None
    lens_model: str | None


class WritingOptions(TypedDict, total=False):
    interpolation: str | None
    labels: bool
    fill: int
    quality: int | None
    compare: bool
    mask: bool
    camera: bool
    codec: str | None
    crf: float | None
    preset: str | None
    start: Time | None
    end: Time | None
    preview: Time | None
    overwrite: bool


class RectifyOptions(ViewOptions, LensOptions, HintOptions, total=False):
    interpolation: str


class DistortOptions(FrameOptions, total=False):
    interpolation: str


class RectifyFilesOptions(ViewOptions, LensOptions, HintOptions, WritingOptions, total=False):
    parsing: bool
    same_lens: bool
    reconnect: Time
    progress: Callable[[float], None] | None
    cancel: threading.Event | None


class DistortFilesOptions(FrameOptions, WritingOptions, total=False):
    lens_model: str | None


@dataclass(frozen=True)
class Writing:
    """How results are written. Times are seconds from a clip's first frame."""

    interpolation: str | None = None
    labels: bool = False
    fill: int = 0
    quality: int | None = None
    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    start: float = 0
    end: float | None = None
    preview: float | None = None

    @classmethod
    def of(cls, options: WritingOptions) -> "Writing":
        start, end, preview = (options.get("start"), options.get("end"), options.get("preview"))
        return cls(
            interpolation=options.get("interpolation"),
            labels=options.get("labels", False),
            fill=options.get("fill", 0),
            quality=options.get("quality"),
            codec=options.get("codec"),
            crf=options.get("crf"),
            preset=options.get("preset"),
            start=parse_time(start or 0),
            end=None if end is None else parse_time(end),
            preview=None if preview is None else parse_time(preview),
        )


def check_keywords(function: str, options: Mapping[str, object], known: type) -> None:
    for name in options.keys() - known.__annotations__.keys():
        guesses = get_close_matches(name, known.__annotations__, 1)
        raise FisheyeError(
            f"{function} has no option {name!r}" + (f"; did you mean {guesses[0]!r}?" if guesses else "")
        )


def view_of(options: FrameOptions) -> View:
    stated = cast(ViewOptions, options)
    view = stated.get("view") or View()
    fields = vars(view) | {name: value for name, value in stated.items() if name in vars(view) and value is not None}
    if (size := stated.get("size")) is not None:
        fields["size"] = parse_size(size)
    return View(**cast(dict, fields))
