"""The two building blocks of a Gauss-Newton step. P is the number of lens parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DIFFERENCE = 1e-6


@dataclass(frozen=True)
class NormalEquations:
    """A quadratic cost about the current step: the next change of step solves `hessian @ change = -gradient`."""

    hessian: np.ndarray  # (P, P)
    gradient: np.ndarray  # (P,)

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return NormalEquations(self.hessian + other.hessian, self.gradient + other.gradient)


@dataclass(frozen=True)
class Linearised:
    """Residuals, and how a small step of the lens parameters changes them."""

    value: np.ndarray  # (R,)
    jacobian: np.ndarray  # (R, P)

    @classmethod
    def by_differences(cls, function: Callable[[np.ndarray], np.ndarray], parameters: np.ndarray) -> "Linearised":
        """Linearise a function that maps a batch of parameters (B, P) to (B, R)."""
        values = function(parameters + DIFFERENCE * np.eye(len(parameters) + 1, len(parameters), -1))
        return cls(values[0], (values[1:] - values[0]).T / DIFFERENCE)

    def __getitem__(self, rows: np.ndarray) -> "Linearised":
        return Linearised(self.value[rows], self.jacobian[rows])

    def after(self, step: np.ndarray) -> np.ndarray:
        """Return the residuals (R,) after `step` (P,)."""
        return self.value + self.jacobian @ step

    def variance(self, covariance: np.ndarray) -> np.ndarray:
        """Return the variance (R,) that the residuals get from parameters with this `covariance` (P, P)."""
        return np.einsum("rp,rp->r", self.jacobian @ covariance, self.jacobian)

    def mapped(self, matrix: np.ndarray) -> "Linearised":
        """Return `matrix` (Q, R) times these residuals."""
        return Linearised(matrix @ self.value, matrix @ self.jacobian)

    def __add__(self, other: "Linearised") -> "Linearised":
        return Linearised(self.value + other.value, self.jacobian + other.jacobian)

    def normal_equations(self, step: np.ndarray, weight: np.ndarray) -> NormalEquations:
        """Return the equations of half the sum of squares, with `weight` (R,), at `step`."""
        weighted = self.jacobian.T * weight
        return NormalEquations(weighted @ self.jacobian, weighted @ self.after(step))
