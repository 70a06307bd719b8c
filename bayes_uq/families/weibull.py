"""The Weibull family: predictors log scale and log alpha, the shape; P(y > t) = exp(-(t / scale)^alpha)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Family, Location, Parameter, Scale, log_location, once
from bayes_uq.families.kernel import STRIDE, specialised, store_pair
from bayes_uq.families.tails import EXTREME, located, log_tail
from bayes_uq.native.compiling import inlined
from bayes_uq.native.elementary import exp
from bayes_uq.native.memory import Pointer, doubles

LOG_SD = np.pi / np.sqrt(6)  # of log y, at a shape of 1


@inlined
def _row(work: Pointer, i: int, log_y: float, alpha: float, side: float, any_left: bool, curvature: bool) -> None:
    """log y has the least extreme value distribution, whose scale is 1 / alpha."""
    z, seen = (log_y - work[i]) * alpha, 1.0 if side == 0.0 else 0.0
    value, slope, bend = log_tail(EXTREME, z, side >= 0.0 if any_left else True)
    pull, in_scale, first, mixed, second = located(z, alpha, slope + seen, bend)
    store_pair(
        work, i, (value + seen * (z + work[STRIDE + i]), pull, seen - in_scale, first, -mixed, second), curvature
    )


@inlined
def _rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool, censored: bool) -> None:
    side, log_y, work, unusual = doubles(first), doubles(first + apart * censored), doubles(table), 0
    for i in range(rows):
        unusual += (work[STRIDE + i] != work[STRIDE]) | (censored and side[i] < 0.0)
    if not unusual:
        alpha = exp(work[STRIDE])
        for i in range(rows):
            _row(work, i, log_y[i], alpha, side[i] if censored else 0.0, False, curvature)
    else:
        for i in range(rows):
            _row(work, i, log_y[i], exp(work[STRIDE + i]), side[i] if censored else 0.0, censored, curvature)


class Weibull(Family):
    name = "weibull"
    parameters = (Parameter("scale", "log"), Parameter("alpha", "log"))
    kernel = specialised(_rows, False)
    censored_kernel = specialised(_rows, True)
    positive = True
    several_peaks = False
    needs_residual = True
    heavy_tailed = True
    sd_power = -1.0

    def encode(self, y: Array, known: Array) -> Encoded:
        log_y = np.log(y)
        return (log_y,), -log_y

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        """At a small shape the mean is far above the scale, but the 63% quantile is the scale at any shape."""
        plain = log_location(y, offset, 0.0)
        return replace(plain, centre=float(np.quantile(plain.working, -np.expm1(-1))))

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return (Scale("alpha", np.log(LOG_SD / residual / 2), 0.0, 2.0),)

    def mean(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1] + gammaln(1 + np.exp(-once(eta[1:]))))

    def variance(self, eta: Array, known: Array) -> Array:
        spread = np.exp(-once(eta[1:]))
        exact = np.expm1(gammaln(1 + 2 * spread) - 2 * gammaln(1 + spread))
        return np.square(self.mean(eta, known)) * np.where(spread < 1e-5, np.square(LOG_SD * spread), exact)

    def with_moments(self, mean: Array, sd: Array) -> list[Array]:
        """The ratio of the two falls as the shape grows."""
        grid = np.stack([np.zeros(4000), np.linspace(12, -3, 4000)])
        ratios = np.log(self.variance(grid, grid[0])[0]) / 2 - np.log(self.mean(grid, grid[0])[0])
        log_alpha = np.interp(np.log(sd / mean), ratios, grid[1], np.nan, np.nan)
        return [np.log(mean) - gammaln(1 + np.exp(-log_alpha)), log_alpha]

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return -np.expm1(-np.exp((np.log(np.maximum(y, 0)) - eta[0]) * np.exp(eta[1])))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        logs = eta[0] + np.log(rng.standard_exponential(eta[0].shape)) * np.exp(-eta[1])
        return np.maximum(np.exp(logs), np.finfo(float).tiny)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Weibull", {"alpha": np.exp(eta[1]), "beta": np.exp(eta[0])}
