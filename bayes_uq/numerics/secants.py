"""L-BFGS for many maxima at once, where a Hessian costs more than all the gradients that can do without it."""

from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from bayes_uq.arrays import Array

MOST_STEPS, MEMORY = 80, 10
DONE = 1e-7  # the squared length of the gradient, in the similar problem's sds


def climb(objective: Callable[[Array, Array], tuple[Array, Array]], start: Array, factor: Array) -> tuple[Array, Array]:
    """From each row of (member, d) `start`; gives the end points, and which of them are level.

    `objective(theta, members)` gives values and gradients. `factor` is the Cholesky factor of minus the Hessian of a
    similar problem, in whose coordinates z the climb is made.
    """
    back = solve_triangular(factor, np.eye(len(factor)), lower=True)
    z, slope, step = np.zeros((3, *start.shape))
    value, active = np.full(len(z), -np.inf), np.arange(len(z))
    history: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
    for count in range(MOST_STEPS):
        values, gradients = objective(start[active] + (z + step)[active] @ back, active)
        better = values >= value[active] - 1e-12 * np.abs(values)
        moved, new, taken = active[better], slope.copy(), np.zeros_like(step)
        value[moved], new[moved], taken[moved] = values[better], gradients[better] @ back.T, step[moved]
        z += taken
        if count:
            history.append((taken, slope - new))
        slope, step = new, step / 4
        step[moved] = _direction(slope, history)[moved]
        if not len(active := np.flatnonzero((np.vecdot(slope, slope) > DONE) & np.isfinite(value))):
            break
    return start + z @ back, np.isfinite(value) & (np.vecdot(slope, slope) <= DONE)


def _direction(slope: Array, history: deque[tuple[Array, Array]]) -> Array:
    """The two-loop recursion. A member leaves out any pair along which it did not bend down."""
    step, passed = slope.copy(), []
    for taken, change in reversed(history):
        bend = np.vecdot(taken, change)[:, None]
        weight = np.divide(1, bend, out=np.zeros_like(bend), where=bend > 0)
        share = weight * np.vecdot(taken, step)[:, None]
        step -= share * change
        passed.append((taken, change, weight, share))
    for taken, change, weight, share in reversed(passed):
        step += taken * (share - weight * np.vecdot(change, step)[:, None])
    return step
