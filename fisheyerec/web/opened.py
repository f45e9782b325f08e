"""A picture or a clip that is open on the page, with the lenses that were found for it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from fisheyerec.calibration.api import calibrate_in_detail
from fisheyerec.calibration.gravity import Gravity
from fisheyerec.calibration.hints import Hints
from fisheyerec.calibration.pipeline import Calibration
from fisheyerec.calibration.sources import Shot, shots
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View
from fisheyerec.io.formats import is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.video_reading import open_video
from fisheyerec.rectification.attitude import measure_gravity, mounted
from fisheyerec.rectification.journal import stamp
from fisheyerec.rectification.lens_choice import Company, LensChoice, Subject
from fisheyerec.rectification.options import view_of
from fisheyerec.web.pyramid import Pyramid
from fisheyerec.web.settings import LensSettings, Settings

KEPT_SOURCES, KEPT_LENSES = 2, 16


@dataclass(frozen=True)
class Solution:
    """One source's lens. A refused estimate is kept too, since its edges show what went wrong."""

    subject: Subject
    choice: LensChoice
    lens: Lens
    calibration: Calibration | None  # if the lens was estimated

    @property
    def refusal(self) -> str | None:
        reason = self.calibration and self.lens.confidence and self.lens.confidence.reason
        return f"{self.subject.name}: {reason}" if reason else None

    @cached_property
    def gravity(self) -> Gravity:
        assert self.subject.pictures is not None
        observations = self.calibration.observations if self.calibration else ()
        return measure_gravity(self.subject.pictures(), self.lens, self.choice, observations)

    def accepted_lens(self) -> Lens:
        if self.refusal:
            raise FisheyeError(self.refusal)
        return self.lens

    def view(self, settings: Settings) -> View:
        """Return the view that `rectify` would take, with its mount."""
        view = view_of(settings.view_options(self.subject.size))
        return mounted(view, self.lens, self.gravity, self.subject.name) if view.needs_gravity else view


class OpenSource:
    """Decodes and calibrates on first use, and remembers. Use it from one thread."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.seconds = path, None
        self._shot: Shot | None = None
        self._frame: tuple[float, Pyramid] | None = None
        self.solve = lru_cache(KEPT_LENSES)(self._solve)
        if is_video(path):
            with open_video(path) as video:
                self.seconds = video.seconds
                self.subject = Subject(name, video.display.size, lambda: path, None, video.display.unstretched_size)
        else:
            self._shot = shot = Shot.of(name, read_picture(path))
            self.subject = Subject(name, shot.size, lambda: shot, shot.orientation)

    def frame(self, time: float) -> Pyramid:
        """Return the picture, or a clip's frame at `time`."""
        time = min(time, self.seconds or 0)
        if self._frame is None or self._frame[0] != time:
            self._frame = time, Pyramid(self._shot.pixels if self._shot else self._still(time))
        return self._frame[1]

    def hinted_frame(self, hints: Hints | None) -> Pyramid:
        """Return the picture whose edges a calibration lists."""
        return self.frame(0) if self._shot else Pyramid(next(shots(self.path, hints=hints)).pixels)

    def _still(self, time: float) -> np.ndarray:
        with open_video(self.path) as video:
            return video.still(time)

    def _solve(self, settings: LensSettings) -> Solution:
        choice = LensChoice.of(settings.given, settings.options)
        if not choice.blind:
            return Solution(self.subject, choice, choice.resolve(self.subject, Company()), None)
        found = calibrate_in_detail(
            self._shot or self.path, choice.method, choice.checkpoint, choice.device, choice.frames, choice.hints
        )
        return Solution(self.subject, choice, found.lens, found)


def open_source(settings: Settings) -> OpenSource:
    """Return the settings' source. It is read again only if its file has changed."""
    return _opened(settings.source.path, settings.source.name, tuple(stamp(settings.source.path)))


@lru_cache(KEPT_SOURCES)
def _opened(path: Path, name: str, _stamp: tuple[int, ...]) -> OpenSource:
    return OpenSource(path, name)
