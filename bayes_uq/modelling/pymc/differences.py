"""Second derivatives by central differences of an exact gradient."""

from collections.abc import Callable

import numpy as np

from bayes_uq.arrays import Array

STEP = 1e-3  # in sds: truncation errs by about its square, and an ODE solver's noise stays far below it
ROUNDS = 6


def hessian_and_steps(gradient: Callable[[Array], Array], theta: Array) -> tuple[Array, Array]:
    """The (size, size) Hessian, and each coordinate's step, which follows its curvature so that units do not matter."""
    found = [_column(gradient, theta, j) for j in range(len(theta))]
    hessian, steps = (np.array(part) for part in zip(*found, strict=True))
    return (hessian + hessian.T) / 2, steps


def slope(function: Callable[[Array], Array], theta: Array, j: int, step: float) -> Array:
    """(f(theta + step e_j) - f(theta - step e_j)) / (2 step)."""
    up, down = theta.copy(), theta.copy()
    up[j] += step
    down[j] -= step
    with np.errstate(all="ignore"):
        return (function(up) - function(down)) / (up[j] - down[j])


def _column(gradient: Callable[[Array], Array], theta: Array, j: int) -> tuple[Array, float]:
    wanted = 1e-5 * (1 + abs(theta[j]))
    for _ in range(ROUNDS):
        step, column = wanted, slope(gradient, theta, j, wanted)
        curvature = abs(column[j]) if np.isfinite(column).all() else np.inf
        wanted = float(np.clip(STEP / np.sqrt(curvature + 1e-300), step / 1e3, step * 1e3))
        if step / 10 < wanted < step * 10:
            break
    return column, step
