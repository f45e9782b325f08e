"""What the page has set, checked, and as the options of `rectify`. Previews, saves and commands all start here."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

from fisheyerec.calibration.hints import Hints
from fisheyerec.errors import FisheyeError
from fisheyerec.rectification.named_lenses import is_name
from fisheyerec.rectification.options import RectifyFilesOptions, ViewOptions
from fisheyerec.web.library import Entry, Library

Value = TypeVar("Value", str, float, bool)
Content = Mapping[str, object]
VIEW_FIELDS: dict[str, type] = {"projection": str, "layout": str, "framing": str, "mount": str}
VIEW_FIELDS |= {"level": bool, "upright": bool} | dict.fromkeys(("fov", "yaw", "pitch", "roll", "pan", "tilt"), float)
WIDEST_ASPECT = 10


@dataclass(frozen=True)
class LensSettings:
    """A lens file, or a named lens, or else hints for the estimate."""

    file: Entry | None = None
    camera: str | None = None  # one of several in the file
    model: str | None = None  # what the file's four coefficients are
    name: str | None = None
    hints: Hints | None = None

    @classmethod
    def parse(cls, content: Content, library: Library) -> "LensSettings":
        if content.get("file") is not None:
            camera = field(content, "camera", str)
            if camera and not re.fullmatch(r"[\w .-]+", camera):
                raise FisheyeError(f"{camera!r} is not a camera's name")
            return cls(library.entry(content["file"]), camera, field(content, "model", str))
        if name := field(content, "name", str):
            if not (re.fullmatch(r"[\w:.-]+", name) and is_name(name)):  # anything else would be read as a path
                raise FisheyeError(f"cannot read the lens {name}; write it like equidistant:180")
            return cls(name=name)
        return cls(hints=Hints.from_dict(content["hints"]) if content.get("hints") else None)

    @property
    def given(self) -> str | None:
        """The lens as the library takes it."""
        return f"{self.file.path}{self._choice}" if self.file else self.name

    @property
    def argument(self) -> str | None:
        """The lens as a command names it."""
        return f"{self.file.argument}{self._choice}" if self.file else self.name

    @property
    def options(self) -> RectifyFilesOptions:
        return {"lens_model": self.model, "hints": self.hints}

    @property
    def _choice(self) -> str:
        return f"#{self.camera}" if self.camera else ""


@dataclass(frozen=True)
class Settings:
    source: Entry
    lens: LensSettings
    view: ViewOptions  # without the size
    aspect: float | None  # the output's width over its height
    time: float  # the second of a clip that is shown
    everything: bool  # save the whole folder, or every upload
    same_lens: bool  # and give them all this source's lens

    @classmethod
    def parse(cls, content: Content, library: Library) -> "Settings":
        """Read the JSON that the page sends with every request."""
        stated = section(content, "view")
        view = {name: field(stated, name, kind) for name, kind in VIEW_FIELDS.items()}  # type: ignore[type-var,var-annotated]
        lens, aspect = LensSettings.parse(section(content, "lens"), library), field(content, "aspect", float)
        if aspect is not None and not 1 / WIDEST_ASPECT <= aspect <= WIDEST_ASPECT:
            raise FisheyeError(f"the aspect must be from 1:{WIDEST_ASPECT} to {WIDEST_ASPECT}:1")
        everything = bool(field(content, "everything", bool))
        wanted = lens.hints is not None or bool(field(content, "sameLens", bool))  # hints fit no other picture
        return cls(
            source=library.entry(content.get("source")),
            lens=lens,
            view=cast(ViewOptions, {name: value for name, value in view.items() if value is not None}),
            aspect=aspect,
            time=max(field(content, "time", float) or 0, 0),
            everything=everything,
            same_lens=everything and lens.given is None and wanted,
        )

    def view_options(self, source_size: tuple[int, int]) -> ViewOptions:
        """An aspect keeps the source's longer side. Sides are even, as video and layouts need."""
        if self.aspect is None:
            return self.view
        width, height = (
            2 * max(round(max(source_size) * min(one, 1) / 2), 1) for one in (self.aspect, 1 / self.aspect)
        )
        return self.view | {"size": f"{width}x{height}"}


def section(content: Content, name: str) -> Content:
    value = content.get(name) or {}
    if not isinstance(value, Mapping):
        raise FisheyeError(f"the request's {name} must be an object")
    return value


def field(content: Content, name: str, kind: type[Value]) -> Value | None:
    """Return one value of a request, or None if it is left out."""
    value = content.get(name)
    value = float(value) if kind is float and type(value) is int else value
    if value is not None and (type(value) is not kind or (isinstance(value, float) and not math.isfinite(value))):
        raise FisheyeError(f"{name} cannot be {value!r:.40}")
    return cast(Value | None, value)
