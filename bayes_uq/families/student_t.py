"""The Student-t family: predictors mu, log sigma and log nu."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtr

from bayes_uq.arrays import Array
from bayes_uq.families.base import Family, Location, Scale, linear_location
from bayes_uq.families.kernel import STRIDE, store
from bayes_uq.families.normal import sigma_scale
from bayes_uq.native.compiling import doubles, entry_point, inlined
from bayes_uq.native.elementary import exp, log1p, log_rising

NU_PRIOR = "Gamma(2, 0.1)"  # Juarez and Steel (2010)


@inlined
def _rows(first: int, table: int, rows: int, curvature: bool) -> int:
    y, work = doubles(first), doubles(table)
    log_nu = work[2 * STRIDE]  # nu takes no formula, so all the rows share it
    nu = exp(log_nu)
    half, per_nu = 0.5 * nu, 1.0 / nu
    rising, slope, bend = log_rising(half, 0.5)
    constant = rising - 0.5 * (log_nu + math.log(math.pi))
    for i in range(rows):
        log_sigma = work[STRIDE + i]
        precision = exp(-2.0 * log_sigma) * per_nu
        residual = y[i] - work[i]
        square = residual * residual * precision
        spread, near = log1p(square), 1.0 / (1.0 + square)
        far, lean = square * near, residual * precision * near
        in_nu = half * (slope - spread)
        logp = constant - log_sigma - (half + 0.5) * spread
        store(work, 3, i, (logp, (nu + 1.0) * lean, (nu + 1.0) * far - 1.0, in_nu + (half + 0.5) * far - 0.5))
        if curvature:
            weight = (nu + 1.0) * near
            store(work, 7, i, (weight * precision * (far - near), -2.0 * weight * lean, -2.0 * weight * far))
            nu_nu = in_nu + half * half * bend + far * (nu - 0.5 * weight)
            store(work, 10, i, (lean * (nu - weight), far * (nu - weight), nu_nu))
    return 0


def _student_t(first: int, second: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    return _rows(first, table, rows, True) if curvature else _rows(first, table, rows, False)


class StudentT(Family):
    name = "student-t"
    link = "identity"
    kernel = entry_point(_student_t)
    scale_name = "sigma"
    needs_residual = True
    spreads_with_scale = True
    robust = True
    heavy_tailed = True

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        return linear_location(y - offset)

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return sigma_scale(location.unit, residual), Scale("nu", 2.0, 2.0, 1.0, NU_PRIOR, may_be_flat=False)

    def mean(self, eta: Array, known: Array) -> Array:
        return eta[:1]

    def variance(self, eta: Array, known: Array) -> Array:
        nu = np.exp(eta[2:])
        return np.exp(2 * eta[1:2]) * np.divide(nu, nu - 2, out=np.full_like(nu, np.inf), where=nu > 2)

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return stdtr(np.exp(eta[2]), (y - eta[0]) * np.exp(-eta[1]))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return eta[0] + np.exp(eta[1]) * rng.standard_t(np.exp(eta[2]))

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "StudentT", {"mu": eta[0], "sigma": np.exp(eta[1]), "nu": np.exp(eta[2])}
