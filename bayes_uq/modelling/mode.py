"""The posterior's mode, verified, with the Gaussian that its curvature implies."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.numerics.newton import MOST_STEPS, maximise


@dataclass(frozen=True)
class Mode:
    """theta + scale @ z is the Laplace approximation for standard normal z.

    Where no mode was found, `theta` is the start and `scale` the identity, and `problem` says why.
    """

    theta: Array
    factor: Array  # lower triangular; factor @ factor.T is minus the Hessian
    scale: Array
    problem: str | None = None

    @property
    def found(self) -> bool:
        return self.problem is None


def find_mode(
    derivatives: Callable[[Array, Array], tuple[Array, Array, Array]], start: Array, steps: int = MOST_STEPS
) -> Mode:
    """Climb from `start`, and accept the end only if the gradient vanishes and the Hessian is definite."""
    (theta,), (converged,) = maximise(lambda at, _, second: derivatives(at, second), start[None], steps=steps)
    problem = "the search for the mode did not converge"
    if converged:
        try:
            factor = np.linalg.cholesky(-derivatives(theta[None], np.ones(1, bool))[2][0])
        except np.linalg.LinAlgError:
            problem = "the log density does not curve downwards in every direction at its peak"
        else:
            return Mode(theta, factor, np.ascontiguousarray(np.linalg.inv(factor).T))
    return Mode(start, np.eye(len(start)), np.eye(len(start)), problem)
