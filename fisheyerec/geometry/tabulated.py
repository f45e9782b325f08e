"""A lens given by a table, for fast NumPy work on many points."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from fisheyerec.geometry.symmetric import SymmetricLens


@dataclass(frozen=True)
class Tabulated(SymmetricLens):
    model: ClassVar[str] = "tabulated"

    thetas: np.ndarray = field(kw_only=True)
    radii: np.ndarray = field(kw_only=True)  # rising

    @classmethod
    def of(cls, lens: SymmetricLens, samples: int = 2048) -> "Tabulated":
        thetas = np.linspace(0, float(lens.fold_theta()), samples)
        frame = lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy
        table = cls(*frame, max_theta_deg=lens.max_theta_deg, thetas=thetas, radii=lens.radius_at(thetas))
        return replace(table, skew=lens.skew, skew_y=lens.skew_y)

    def radius_at(self, theta: np.ndarray) -> np.ndarray:
        return np.interp(theta, self.thetas, self.radii)

    def theta_at(self, radius: np.ndarray) -> np.ndarray:
        return np.interp(radius, self.radii, self.thetas)

    def fold_theta(self) -> float:
        return float(self.thetas[-1])
