"""A prior on the lens: a sum of independent beliefs, each a Student distribution. `beliefs.py` holds those in use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fisheyerec.calibration.linearised import Linearised, NormalEquations


@dataclass(frozen=True)
class Belief:
    name: str
    residuals: Callable[[np.ndarray], np.ndarray]  # from parameters (B, 7) to errors (B, R) in units of their scale
    freedom: float = 4.0  # the fewer degrees, the sooner the edges may overrule it


@dataclass(frozen=True)
class Prior:
    beliefs: tuple[Belief, ...]

    def replacing(self, *beliefs: Belief) -> "Prior":
        """Return this prior with `beliefs` in place of any of the same names."""
        return Prior(tuple({belief.name: belief for belief in (*self.beliefs, *beliefs)}.values()))

    def cost(self, parameters: np.ndarray) -> np.ndarray:
        """Return the negative log density (B,) of parameters (B, 7), up to a constant."""
        total = np.zeros(len(parameters))
        for belief in self.beliefs:
            residuals = belief.residuals(parameters)
            total += (belief.freedom + residuals.shape[1]) / 2 * np.log1p(np.square(residuals).sum(1) / belief.freedom)
        return total

    def linearised(self, parameters: np.ndarray) -> "LinearisedPrior":
        parts = [Linearised.by_differences(belief.residuals, parameters) for belief in self.beliefs]
        residuals = Linearised(np.concatenate([p.value for p in parts]), np.concatenate([p.jacobian for p in parts]))
        sizes = np.array([len(part.value) for part in parts])
        return LinearisedPrior(residuals, sizes, np.array([belief.freedom for belief in self.beliefs]))


@dataclass(frozen=True)
class LinearisedPrior:
    residuals: Linearised  # (R,), belief after belief
    sizes: np.ndarray  # of each belief
    freedoms: np.ndarray

    def normal_equations(self, step: np.ndarray) -> NormalEquations:
        squares = np.add.reduceat(self.residuals.after(step) ** 2, self.sizes.cumsum() - self.sizes)
        weights = (self.freedoms + self.sizes) / (self.freedoms + squares)
        return self.residuals.normal_equations(step, weights.repeat(self.sizes))

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.normal_equations(np.zeros(self.residuals.jacobian.shape[1])).hessian)
