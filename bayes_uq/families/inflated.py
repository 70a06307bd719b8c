"""Counts with extra zeros. The last predictor is the log odds of `zero`, the chance that a row can only be 0."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Family, Location, Parameter, Scale, once
from bayes_uq.families.counts import NegativeBinomial, Poisson, negative_binomial_rows
from bayes_uq.families.kernel import STRIDE, is_constant, specialised, store, store_pair
from bayes_uq.families.tails import LOGISTIC, Parts, log_tail
from bayes_uq.native.compiling import inlined
from bayes_uq.native.elementary import exp, logistic_parts
from bayes_uq.native.memory import Pointer, doubles

ZERO = Parameter("zero", "logit", levels_off=True)


@inlined
def _mixed(y: float, counted: float, zero: float, open_: Parts) -> tuple[float, float, float, float, float]:
    """From the count's log density and log(1 - zero): the row's, its chance of being a count, that chance's variance,
    and the two derivatives in the log odds of `zero`."""
    large, small, spread = logistic_parts(counted - zero)
    share, rest = (large, small) if counted > zero else (small, large)
    share, rest = (share, rest) if y == 0.0 else (1.0, 0.0)
    value = open_[0] + (max(counted, zero) + spread if y == 0.0 else counted)
    return value, share, share * rest, rest + open_[1], share * rest + open_[2]


@inlined
def _poisson_row(work: Pointer, i: int, y: float, open_: Parts, curvature: bool) -> None:
    mu = exp(min(work[i], 700.0))
    pull = y - mu
    value, share, doubt, slope, bend = _mixed(y, y * work[i] - mu, work[STRIDE + i], open_)
    store_pair(work, i, (value, share * pull, slope, doubt * pull * pull - share * mu, -doubt * pull, bend), curvature)


@inlined
def _poisson_rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    y, work = doubles(first), doubles(table)
    if is_constant(work, 1, rows):
        open_ = log_tail(LOGISTIC, work[STRIDE], True)
        for i in range(rows):
            _poisson_row(work, i, y[i], open_, curvature)
    else:
        for i in range(rows):
            _poisson_row(work, i, y[i], log_tail(LOGISTIC, work[STRIDE + i], True), curvature)


@inlined
def _inflate(work: Pointer, i: int, y: float, open_: Parts, curvature: bool) -> None:
    """From a negative binomial's lines to the mixture's."""
    a, b = work[4 * STRIDE + i], work[5 * STRIDE + i]
    value, share, doubt, slope, bend = _mixed(y, work[3 * STRIDE + i], work[2 * STRIDE + i], open_)
    store(work, 3, i, (value, share * a, share * b, slope))
    if curvature:
        aa, ab, bb = share * work[7 * STRIDE + i], share * work[8 * STRIDE + i], share * work[9 * STRIDE + i]
        store(work, 7, i, (aa + doubt * a * a, ab + doubt * a * b, bb + doubt * b * b, -doubt * a, -doubt * b, bend))


@inlined
def _negative_binomial_rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    y, work = doubles(first), doubles(table)
    negative_binomial_rows(first, apart, table, rows, 3, curvature)
    if is_constant(work, 2, rows):
        open_ = log_tail(LOGISTIC, work[2 * STRIDE], True)
        for i in range(rows):
            _inflate(work, i, y[i], open_, curvature)
    else:
        for i in range(rows):
            _inflate(work, i, y[i], log_tail(LOGISTIC, work[2 * STRIDE + i], True), curvature)


class ZeroInflated(Family):
    """`counts` is the family of the rows that are not bound to be 0."""

    counts: ClassVar[Family]
    discrete = True
    extra_zeros = True

    @property
    def scale_name(self) -> str | None:
        return self.counts.scale_name

    def encode(self, y: Array, known: Array) -> Encoded:
        return self.counts.encode(y, known)

    def boundary(self, y: Array, known: Array) -> Array | None:
        return self.counts.boundary(y, known)

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        """The start takes half of the zeros for extra ones."""
        plain, extra = self.counts.location(y, known, offset), (np.count_nonzero(y == 0) + 0.5) / (len(y) + 1) / 2
        lift = -float(np.log1p(-extra))
        working = np.where(y == 0, (plain.working + plain.centre) / 2, plain.working) + lift
        return replace(plain, working=working, centre=plain.centre + lift, starts=(float(logit(extra)),))

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return *self.counts.scales(location, residual), Scale(ZERO.name, location.starts[0], -1.0, 2.5, slope=2.5)

    def mean(self, eta: Array, known: Array) -> Array:
        return expit(-once(eta[-1])) * self.counts.mean(eta[:-1], known)

    def variance(self, eta: Array, known: Array) -> Array:
        zero, (mean, variance) = once(eta[-1]), self.counts.moments(eta[:-1], known)
        return expit(-zero) * (variance + expit(zero) * np.square(mean))

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return expit(eta[-1]) * np.clip(y + 1, 0, 1) + expit(-eta[-1]) * self.counts.cdf(y, eta[:-1], known)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return np.where(rng.random(eta[0].shape) < expit(eta[-1]), 0.0, self.counts.sample(eta[:-1], known, rng))

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        from pymc.math import sigmoid

        name, arguments = self.counts.pymc(eta[:-1], known)
        return f"ZeroInflated{name}", {"psi": sigmoid(-eta[-1]), **arguments}


class ZeroInflatedPoisson(ZeroInflated):
    name = "zero-inflated-poisson"
    counts = Poisson()
    parameters = (*Poisson.parameters, ZERO)
    kernel = specialised(_poisson_rows)


class ZeroInflatedNegativeBinomial(ZeroInflated):
    name = "zero-inflated-negative-binomial"
    counts = NegativeBinomial()
    parameters = (*NegativeBinomial.parameters, ZERO)
    kernel = specialised(_negative_binomial_rows)
