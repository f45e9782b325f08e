"""The lens that every other has to beat: a pinhole, which leaves the picture as it is."""

import math
from functools import cached_property

import numpy as np

from fisheyerec.calibration import beliefs
from fisheyerec.calibration.contest import log_likelihoods
from fisheyerec.calibration.evidence import NO_DOUBT, Evidence
from fisheyerec.calibration.family import Family, from_code
from fisheyerec.calibration.prior import Prior
from fisheyerec.calibration.refinement import Pictures, best_zoom
from fisheyerec.calibration.zoom import Zoom
from fisheyerec.geometry.coding import LensCode

MERGE_TOLERANCE = 0.75  # pixels
DIRECTION_SLACK = math.radians(0.15)


class Undistorted:
    """The pictures' lines as a centred pinhole sees them. Its `focal` length, in picture sides, is a first guess."""

    def __init__(self, pictures: Pictures, family: Family, focal: float) -> None:
        self.pictures, self.family = pictures, family
        self.parameters = from_code(LensCode(math.log(focal), bulge=0, shift_x=0, shift_y=0))

    @cached_property
    def evidence(self) -> list[Evidence]:
        return self.evidence_at(self.parameters)

    def gain(self, parameters: np.ndarray, evidence: list[Evidence]) -> float:
        """Return the log-likelihood that another lens, with the `evidence` at it, gains over this one."""
        mergings = [evidence, self.evidence]
        theirs, ours = log_likelihoods(mergings, self.family, np.stack([parameters, self.parameters]))
        return float(theirs - ours)

    def zoom(self, exif_focal: float | None) -> Zoom:
        """Return what right angles, and any focal length from EXIF, make of the first guess."""
        for one in self.evidence:
            one.add_directions(DIRECTION_SLACK, NO_DOUBT)
        belief = beliefs.exif_focal(exif_focal) if exif_focal else beliefs.guessed_focal(self.parameters)
        return best_zoom(self.evidence, self.family, self.parameters, Prior((belief,)))

    def evidence_at(self, parameters: np.ndarray) -> list[Evidence]:
        return [Evidence(layers, self.family, parameters, MERGE_TOLERANCE) for layers in self.pictures]
