"""The posterior's mode, verified, with the Gaussian that its curvature implies."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.numerics.newton import MOST_STEPS, maximise

REAL_MASS = 0.01  # of the heaviest mode's, by Laplace's method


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

    def distance(self, theta: Array) -> Array:
        """How many of its own sds each theta lies from this mode."""
        return np.linalg.norm((theta - self.theta) @ self.factor, axis=-1)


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


def find_modes(derivatives: Callable[..., tuple[Array, Array, Array]], starts: Array) -> tuple[Mode, ...]:
    """The distinct modes that hold real mass, the heaviest first; or the first start, if none is verified.

    L-BFGS climbs from each start, as it is cheap and safe far out, and Newton then verifies where it ends.
    """
    from scipy.optimize import minimize

    def loss(theta: Array) -> tuple[float, Array]:
        (value,), (gradient,), _ = derivatives(theta[None])
        return (-value, -gradient) if np.isfinite(value + gradient.sum()) else (1e100, theta)

    found: list[Mode] = []
    problem = "no search ended at a peak, as where the density rises without limit or stays level"
    with np.errstate(all="ignore"):
        for start in starts:
            end = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 1000}).x
            try:
                if (
                    _is_new(end, found)
                    and (mode := find_mode(derivatives, end, 50)).found
                    and _is_new(mode.theta, found)
                ):
                    found.append(mode)
            except NotApplicable as reason:
                problem = str(reason)
                break
    if not found:
        return (Mode(starts[0], np.eye(starts.shape[1]), np.eye(starts.shape[1]), problem),)
    masses = np.array([-loss(mode.theta)[0] - np.log(np.diag(mode.factor)).sum() for mode in found])
    return tuple(found[k] for k in np.argsort(-masses) if masses[k] > masses.max() + np.log(REAL_MASS))


def _is_new(theta: Array, modes: list[Mode]) -> bool:
    return all(mode.distance(theta) > 1 for mode in modes)
