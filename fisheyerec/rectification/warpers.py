"""Giving each input of a job its warper. With a known lens, inputs of one size share one, and so its map."""

import logging
import threading

from fisheyerec.calibration.api import summarize
from fisheyerec.geometry.lens_models import Pinhole, Radial
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View, kept_share, view_warp
from fisheyerec.rectification.lens_choice import Company, GivenLens, LensChoice, Subject, load_lens
from fisheyerec.rectification.warper import Warper, distorter, radial_formula

log = logging.getLogger(__name__)
KEPT_WARPERS = 4
LITTLE_KEPT = 0.5


class Warpers:
    shared = True

    def __init__(self, view: View, interpolation: str | None) -> None:
        self.view, self.interpolation = view, interpolation or "bilinear"
        self._kept: dict[object, Warper] = {}
        self._lock = threading.Lock()

    def __call__(self, subject: Subject) -> Warper:
        if not self.shared:
            return self.build(subject)
        key = subject.size, subject.orientation, subject.unstretched_size
        with self._lock:
            if key not in self._kept:
                if len(self._kept) == KEPT_WARPERS:
                    del self._kept[next(iter(self._kept))]
                self._kept[key] = self.build(subject)
            return self._kept[key]

    def build(self, subject: Subject) -> Warper:
        raise NotImplementedError


class DistortingWarpers(Warpers):
    def __init__(self, lens: GivenLens, view: View, interpolation: str | None) -> None:
        super().__init__(view, interpolation)
        self.lens = lens

    def build(self, subject: Subject) -> Warper:
        lens = load_lens(self.lens, self.view.size, fallback_size=subject.size)
        return distorter(lens, subject.size, self.view.fov, self.interpolation)


class RectifyingWarpers(Warpers):
    def __init__(self, choice: LensChoice, company: Company, view: View, interpolation: str | None) -> None:
        super().__init__(view, interpolation)
        self.choice, self.company, self.shared = choice, company, not (choice.blind or view.needs_gravity)

    def build(self, subject: Subject) -> Warper:
        calibration = self.choice.calibration(subject.pictures) if self.choice.blind else None
        lens, view = calibration.lens if calibration else self.choice.resolve(subject, self.company), self.view
        if self.choice.radial is not None and view == View() and isinstance(lens, Radial):
            return radial_formula(lens, self.interpolation)
        if view.needs_gravity:
            from fisheyerec.rectification.attitude import measure_gravity, mounted  # loads the edge finder

            observations = calibration.observations if calibration else ()
            gravity = subject.pictures and measure_gravity(subject.pictures(), lens, self.choice, observations)
            view = mounted(view, lens, gravity, subject.name)
        warper = Warper(view_warp(lens, view), self.interpolation)
        if self.choice.radial is None and log.isEnabledFor(logging.INFO):
            self._announce(subject, lens, warper)
        return warper

    def _announce(self, subject: Subject, lens: Lens, warper: Warper) -> None:
        if warper.is_identity:
            log.info(f"{subject.name}: no distortion to correct, so it is left as it is")
            return
        log.info(f"{subject.name}: {summarize(lens)}")
        by_default = isinstance(warper.camera, Pinhole) and self.view.fov is None and not lens.sees_all
        if by_default and (share := kept_share(warper.warp)) < LITTLE_KEPT:
            log.info(
                f"This view keeps {share:.0%} of the picture; --projection cylindrical or stereographic keeps more"
            )
