"""The gamma family: predictors log mu and log alpha, the shape; Var[y] = mu^2 / alpha."""

from typing import Any

import numpy as np
from scipy.special import gammainc

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Family, Location, Parameter, Scale
from bayes_uq.families.incomplete import gamma_tail
from bayes_uq.families.kernel import STRIDE, is_constant, specialised, store, store_pair
from bayes_uq.native.compiling import entry_point, inlined
from bayes_uq.native.elementary import exp, gamma_normaliser
from bayes_uq.native.memory import Pointer, doubles


@inlined
def shape_parts(log_alpha: float) -> tuple[float, float, float, float]:
    alpha = exp(log_alpha)
    value, slope, bend = gamma_normaliser(alpha)
    return alpha, value, slope, bend


@inlined
def _row(work: Pointer, i: int, log_y: float, shape: tuple[float, ...], curvature: int) -> None:
    alpha, normaliser, slope, bend = shape
    log_ratio = log_y - work[i]
    ratio = exp(log_ratio)
    misfit, pull = alpha * (log_ratio - (ratio - 1.0)), alpha * (ratio - 1.0)
    in_alpha = alpha * slope + misfit
    store(work, 2, i, (normaliser + misfit, pull, in_alpha))
    if curvature:
        store(work, 5, i, (-alpha * ratio, pull, in_alpha + alpha * alpha * bend))


@inlined
def _rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    log_y, work = doubles(first), doubles(table)
    if is_constant(work, 1, rows):
        shape = shape_parts(work[STRIDE])
        for i in range(rows):
            _row(work, i, log_y[i], shape, curvature)
    else:
        for i in range(rows):
            _row(work, i, log_y[i], shape_parts(work[STRIDE + i]), curvature)


def _censored_gamma(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    side, log_y, work = doubles(first), doubles(first + apart), doubles(table)
    _rows(first + apart, apart, table, rows, predictors, curvature != 0)
    for i in range(rows):
        if side[i]:
            store_pair(work, i, gamma_tail(log_y[i] - work[i], work[STRIDE + i], side[i] > 0.0), curvature != 0)
    return 0


class Gamma(Family):
    name = "gamma"
    parameters = (Parameter("mu", "log"), Parameter("alpha", "log"))
    kernel = specialised(_rows)
    censored_kernel = entry_point(_censored_gamma)
    positive = True
    several_peaks = False
    needs_residual = True
    sd_power = -0.5

    def encode(self, y: Array, known: Array) -> Encoded:
        log_y = np.log(y)
        return (log_y,), -log_y

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return (Scale("alpha", -2 * np.log(residual), 0.0, 5.0, slope=3.0),)

    def mean(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1])

    def variance(self, eta: Array, known: Array) -> Array:
        return np.exp(2 * eta[:1] - eta[1:])

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return gammainc(np.exp(eta[1]), np.maximum(y, 0) * np.exp(eta[1] - eta[0]))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return np.maximum(rng.gamma(np.exp(eta[1]), np.exp(eta[0] - eta[1])), np.finfo(float).tiny)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Gamma", {"alpha": np.exp(eta[1]), "beta": np.exp(eta[1] - eta[0])}
