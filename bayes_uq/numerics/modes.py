"""The posterior's mode, verified, with the Gaussian that its curvature implies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.numerics.curvature import Curvature, Dense
from bayes_uq.numerics.newton import MOST_STEPS, maximise

# (theta, whether Hessians are wanted) -> values, gradients, Hessians
type Derivatives = Callable[..., tuple[Array, Array, Array]]

REAL_MASS = 0.01  # of the heaviest mode's, by Laplace's method
SEARCH_STEPS = 80
FULL, BRIEF = (1000, 50), (200, 10)  # the steps of L-BFGS and of Newton from one start
RESTARTS = 10
PATIENCE = 6  # starts
HELD_CURVATURE = 4.0  # at least; an sd of 0.5


@dataclass(frozen=True)
class Mode:
    """theta + scale @ z is the Laplace approximation for standard normal z.

    Where no mode was found, `problem` says why, and `theta` and `scale` are only a place from which to sample.
    """

    theta: Array
    curvature: Curvature
    problem: str | None = None

    @property
    def found(self) -> bool:
        return self.problem is None

    @cached_property
    def scale(self) -> Array:
        """The curvature written out, for a model that is small enough: scale @ scale.T is the covariance."""
        limits.PARAMETERS.check(len(self.theta))
        return np.ascontiguousarray(self.curvature.sample(np.eye(len(self.theta))).T)

    @cached_property
    def factor(self) -> Array:
        """factor @ factor.T is the precision."""
        return self.curvature.factor if isinstance(self.curvature, Dense) else np.linalg.inv(self.scale).T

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
            return Mode(theta, Dense(factor))
    return Mode(start, Dense(np.eye(len(start))), problem)


def climb(derivatives: Derivatives, start: Array, callback: Any = None, **options: float) -> Array:
    """Where L-BFGS ends."""
    from scipy.optimize import minimize

    def loss(theta: Array) -> tuple[float, Array]:
        (value,), (gradient,), _ = derivatives(theta[None])
        return (-value, -gradient) if np.isfinite(value + gradient.sum()) else (1e100, theta)

    return minimize(loss, start, jac=True, method="L-BFGS-B", options=options, callback=callback).x


def _climb_on(derivatives: Derivatives, start: Array, known: list[Mode], steps: int) -> Array:
    """L-BFGS stops after one step to an absurd point, so it starts again while that gains; but not at a known mode."""
    spent, height = 0, -np.inf

    def count(theta: Array) -> None:
        nonlocal spent
        if (spent := spent + 1) % 10 == 0 and not _is_new(theta, known):
            raise StopIteration

    for _ in range(RESTARTS):
        start = climb(derivatives, start, count, maxiter=steps - spent)
        before, height = height, derivatives(start[None])[0][0]
        if spent >= steps or not height > before + 0.1 or not _is_new(start, known):
            break
    return start


def find_modes(derivatives: Derivatives, starts: Array) -> tuple[Mode, ...]:
    """The distinct modes that hold real mass, the heaviest first; or the first start, if none is verified.

    L-BFGS climbs from each start, as it is cheap and safe far out, and Newton then verifies where it ends. While
    many starts have led to no peak at all, as in a centred hierarchy's funnel, the next ones get fewer steps.
    """
    found: list[Mode] = []
    problem = "no search ended at a peak, as where the density rises without limit or stays level"
    with np.errstate(all="ignore"):
        for tried, start in enumerate(starts):
            far, close = FULL if found or tried < PATIENCE else BRIEF
            end = _climb_on(derivatives, start, found, far)
            try:
                if (
                    _is_new(end, found)
                    and (mode := find_mode(derivatives, end, close)).found
                    and _is_new(mode.theta, found)
                ):
                    found.append(mode)
            except NotApplicable as reason:
                problem = str(reason)
                break
    if not found:
        return (Mode(starts[0], Dense(np.eye(starts.shape[1])), problem),)
    return _weighed(derivatives, found)


def heaviest_modes(derivatives: Derivatives, starts: Array, first: Mode, hold_last: bool) -> tuple[Mode, ...]:
    """The same by Newton's method from all the starts at once, beside a `first` search, where Hessians are cheap.

    With few rows, a Student-t's mass can lie on a ridge that rises towards sigma = 0, and has no peak. So `hold_last`
    first climbs with nu held, and keeps that point where the peak beyond it stands for much less mass.
    """
    found, held = [first] if first.found else [], holding_last(derivatives)
    climbed = held if hold_last else derivatives
    ends = distinct_peaks(climbed, starts, found)
    if not found and not len(ends):  # under vast noise every fit to the rows lies far out in the prior's tails
        ends = distinct_peaks(climbed, np.zeros_like(starts[:1]), found)
    for end in ends:
        mode = find_mode(derivatives, end, SEARCH_STEPS)
        ridge = find_mode(held, end, SEARCH_STEPS) if hold_last else mode
        if ridge.found and (not mode.found or _mass(derivatives, ridge) > _mass(derivatives, mode) + 1):
            mode = replace(ridge, problem="its mass lies on a ridge that has no peak")
        if ridge.found and (_is_new(mode.theta, found) or _is_spike(mode, found)):
            found.append(mode)
    return _weighed(derivatives, found) if found else (first,)


def holding_last(derivatives: Derivatives) -> Derivatives:
    """The same function with its last coordinate cut loose from the others, and level in it."""

    def held(theta: Array, second: Array | bool = False) -> tuple[Array, Array, Array]:
        values, gradients, hessians = derivatives(theta, second)
        gradients[:, -1] = 0
        if hessians.size:
            hessians[:, -1, :-1], hessians[:, -1, -1] = 0, np.minimum(hessians[:, -1, -1], -HELD_CURVATURE)
        return values, gradients, hessians

    return held


def distinct_peaks(derivatives: Derivatives, starts: Array, known: list[Mode]) -> Array:
    """Where the climbs end. One that comes close to a known mode is given up, as it would end there."""

    def objective(theta: Array, _: Array, second: Array) -> tuple[Array, Array, Array]:
        values, gradients, hessians = derivatives(theta, second)
        for mode in known:
            gradients[mode.distance(theta) < 1] = np.nan
        return values, gradients, hessians

    ends, converged = maximise(objective, starts, steps=SEARCH_STEPS)
    ends = ends[converged]
    return ends[np.unique(np.round(ends, 4), axis=0, return_index=True)[1]]


def _mass(derivatives: Derivatives, mode: Mode) -> float:
    """Its logarithm by Laplace's method, up to a constant."""
    return derivatives(mode.theta[None])[0][0] - mode.curvature.log_determinant / 2


def _weighed(derivatives: Derivatives, found: list[Mode]) -> tuple[Mode, ...]:
    masses = np.array([_mass(derivatives, mode) for mode in found])
    return tuple(found[k] for k in np.argsort(-masses) if masses[k] > masses.max() + np.log(REAL_MASS))


def modes_note(modes: tuple[Mode, ...]) -> tuple[str, ...]:
    if len(modes) < 2:
        return ()
    return (f"The posterior has {len(modes)} modes that hold real mass. Laplace and the bootstraps describe only one.",)


def _is_new(theta: Array, modes: list[Mode]) -> bool:
    return all(mode.distance(theta) > 1 for mode in modes)


def _is_spike(mode: Mode, modes: list[Mode]) -> bool:
    """A narrow mode can lie within one sd of a broad one."""
    return mode.found and all(mode.distance(other.theta) > 1 for other in modes)
