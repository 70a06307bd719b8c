"""The Poisson and negative binomial families: predictors log mu and log alpha; Var[y] = mu + mu^2 / alpha."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import betainc, expit, gammaincc, gammaln

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Family, Location, Parameter, Scale
from bayes_uq.families.kernel import STRIDE, is_constant, store, store_pair
from bayes_uq.native.compiling import entry_point, inlined
from bayes_uq.native.elementary import exp, log_rising, logistic_parts
from bayes_uq.native.memory import Pointer, doubles

LARGEST_RATE = 1e15  # NumPy draws no Poisson much above this, and its scatter there is under 1e-7 of it


def _poisson(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    y, work = doubles(first), doubles(table)
    for i in range(rows):
        mu = exp(work[i])
        store(work, 1, i, (y[i] * work[i] - mu, y[i] - mu))
        if curvature:
            store(work, 3, i, (-mu,))
    return 0


@inlined
def negative_binomial_row(log_odds: float, y: float, alpha: float) -> tuple[float, ...]:
    """A kernel's six values, at log(mu / alpha)."""
    large, small, spread = logistic_parts(log_odds)
    spread += max(log_odds, 0.0)  # log(1 + mu / alpha)
    p, q = (large, small) if log_odds > 0.0 else (small, large)  # p = mu / (mu + alpha)
    rising, slope, bend = log_rising(alpha, y)
    pull, own, weight = y * q - alpha * p, alpha * (slope - spread), (y + alpha) * p * q
    in_alpha = own + alpha * (alpha * bend + 2.0 * p) - weight
    return rising + y * (log_odds - spread) - alpha * spread, pull, own - pull, -weight, weight - alpha * p, in_alpha


@inlined
def _row(work: Pointer, i: int, y: float, alpha: float, curvature: bool) -> None:
    store_pair(work, i, negative_binomial_row(work[i] - work[STRIDE + i], y, alpha), curvature)


@inlined
def _rows(first: int, table: int, rows: int, curvature: bool) -> int:
    y, work = doubles(first), doubles(table)
    if is_constant(work, 1, rows):
        alpha = exp(work[STRIDE])
        for i in range(rows):
            _row(work, i, y[i], alpha, curvature)
    else:
        for i in range(rows):
            _row(work, i, y[i], exp(work[STRIDE + i]), curvature)
    return 0


def _negative_binomial(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    return _rows(first, table, rows, True) if curvature else _rows(first, table, rows, False)


def _draw_counts(rate: Array, rng: np.random.Generator) -> Array:
    drawable = rate < LARGEST_RATE
    return np.where(drawable, rng.poisson(np.where(drawable, rate, 0)), np.round(rate))


class Poisson(Family):
    name = "poisson"
    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("mu", "log"),)
    kernel = entry_point(_poisson)
    discrete = True
    several_peaks = False

    def encode(self, y: Array, known: Array) -> Encoded:
        return (y,), -gammaln(y + 1)

    def boundary(self, y: Array, known: Array) -> Array | None:
        return np.stack([np.ones(len(y), bool), y > 0])  # only a zero gains from a predictor at -inf

    def mean(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1])

    def variance(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1])

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return np.where(y > -1, gammaincc(y + 1, np.exp(eta[0])), 0.0)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return _draw_counts(np.exp(eta[0]), rng)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Poisson", {"mu": np.exp(eta[0])}


class NegativeBinomial(Poisson):
    name = "negative-binomial"
    parameters = (Parameter("mu", "log"), Parameter("alpha", "log"))
    kernel = entry_point(_negative_binomial)

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return (Scale("alpha", 1.0, 1.0, 2.5, may_be_flat=False, slope=3.0),)

    def variance(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1]) + np.exp(2 * eta[:1] - eta[1:])

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return np.where(y > -1, betainc(np.exp(eta[1]), y + 1, expit(eta[1] - eta[0])), 0.0)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return _draw_counts(rng.gamma(np.exp(eta[1]), np.exp(eta[0] - eta[1])), rng)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "NegativeBinomial", {"mu": np.exp(eta[0]), "alpha": np.exp(eta[1])}
