"""The normal and lognormal families: predictors mu and log sigma."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from bayes_uq.arrays import Array
from bayes_uq.families.base import Encoded, Family, Location, Parameter, Scale, linear_location
from bayes_uq.families.kernel import STRIDE, specialised, store, store_pair
from bayes_uq.families.tails import NORMAL, located, log_tail
from bayes_uq.native.compiling import entry_point, inlined
from bayes_uq.native.elementary import HALF_LOG_TWO_PI, exp, log
from bayes_uq.native.memory import doubles

LOG_SIGMA_SD = 5.0  # wide enough to give 95% intervals their coverage from six rows


def sigma_scale(unit: float, residual: float) -> Scale:
    return Scale("sigma", np.log(residual), np.log(unit), LOG_SIGMA_SD)


def _normal(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    y, work = doubles(first), doubles(table)
    for i in range(rows):
        log_sigma = work[STRIDE + i]
        precision = exp(-2.0 * log_sigma)
        residual = y[i] - work[i]
        pull = residual * precision
        square = residual * pull
        store(work, 2, i, (-0.5 * square - log_sigma - HALF_LOG_TWO_PI, pull, square - 1.0))
        if curvature:
            store(work, 5, i, (-precision, -2.0 * pull, -2.0 * square))
    return 0


@inlined
def _measured_rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    y, error, work = doubles(first), doubles(first + apart), doubles(table)
    for i in range(rows):
        scatter = exp(2.0 * work[STRIDE + i]) if predictors == 2 else 0.0
        variance = scatter + error[i] * error[i]
        precision = 1.0 / variance
        residual = y[i] - work[i]
        pull = residual * precision
        square, share = residual * pull, scatter * precision
        store(work, predictors, i, (-0.5 * (square + log(variance)) - HALF_LOG_TWO_PI, pull))
        if predictors == 2:
            store(work, 4, i, (share * (square - 1.0),))
        if curvature:
            store(work, 2 * predictors + 1, i, (-precision,))
        if curvature and predictors == 2:
            bend = 2.0 * share * ((1.0 - share) * (square - 1.0) - share * square)
            store(work, 6, i, (-2.0 * share * pull, bend))


@inlined
def _censored_row(side: float, residual: float, log_sd: float) -> tuple[float, ...]:
    per_sd = exp(-log_sd)
    z = residual * per_sd
    tail = log_tail(NORMAL, z, side > 0.0)
    value, slope, bend = (-0.5 * z * z - log_sd - HALF_LOG_TWO_PI, -z, -1.0) if side == 0.0 else tail
    pull, in_sd, first, mixed, second = located(z, per_sd, slope, bend)
    return value, pull, in_sd - (1.0 if side == 0.0 else 0.0), first, mixed, second


@inlined
def _censored_rows(first: int, apart: int, table: int, rows: int, predictors: int, curvature: bool) -> None:
    side, y, work = doubles(first), doubles(first + apart), doubles(table)
    for i in range(rows):
        store_pair(work, i, _censored_row(side[i], y[i] - work[i], work[STRIDE + i]), curvature)


def _censored_measured(first: int, apart: int, table: int, rows: int, predictors: int, curvature: int) -> int:
    side, y, error, work = doubles(first), doubles(first + apart), doubles(first + 2 * apart), doubles(table)
    for i in range(rows):
        scatter = exp(2.0 * work[STRIDE + i]) if predictors == 2 else 0.0
        variance = scatter + error[i] * error[i]
        value, pull, slope, own, mixed, bend = _censored_row(side[i], y[i] - work[i], 0.5 * log(variance))
        if predictors == 2:
            share = scatter / variance  # the slope of the whole log sd in log sigma
            bend = share * (share * bend + 2.0 * (1.0 - share) * slope)
            store_pair(work, i, (value, pull, share * slope, own, share * mixed, bend), curvature != 0)
        else:
            store(work, 1, i, (value, pull))
            if curvature:
                store(work, 3, i, (own,))
    return 0


class Normal(Family):
    name = "normal"
    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("mu"), Parameter("sigma", "log"))
    kernel = entry_point(_normal)
    censored_kernel = specialised(_censored_rows)
    needs_residual = True
    spreads_with_scale = True
    least_squares = True
    restricted = True
    several_peaks = False

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return (sigma_scale(location.unit, residual),)

    def sd(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[1])

    def mean(self, eta: Array, known: Array) -> Array:
        return eta[:1]

    def variance(self, eta: Array, known: Array) -> Array:
        return np.square(self.sd(eta, known))[None]

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return ndtr((y - eta[0]) / self.sd(eta, known))

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return eta[0] + self.sd(eta, known) * rng.standard_normal(eta[0].shape)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Normal", {"mu": eta[0], "sigma": np.exp(eta[1])}


class Measured(Normal):
    """Normal with a known standard error in each row: Var[y] = se^2 + sigma^2."""

    kernel = specialised(_measured_rows)
    censored_kernel = entry_point(_censored_measured)
    needs_residual = False
    spreads_with_scale = False
    least_squares = False
    several_peaks = True

    def check(self, y: Array, known: Array) -> None:
        self._require(known > 0, known, "positive standard errors")

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        """By chance y can scatter far less than its errors, and a prior scaled to that alone would be strong."""
        plain = linear_location(y - offset)
        noise = float(np.sqrt(np.mean(np.square(known))))
        return replace(plain, unit=float(np.hypot(plain.working.std(), noise)), noise=noise)

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        # The data cannot tell a tiny sigma from 0, so a prior wide in log sigma would pile up there.
        # One as wide as y itself would leave sigma, with few rows, far above any scatter that they show.
        level, scale = np.log(location.unit), location.noise + 3 * max(0, residual - location.noise)
        return (Scale("sigma", level, level, 2.5, f"HalfStudentT(3, {float(scale)!r})", may_be_flat=False),)

    def sd(self, eta: Array, known: Array) -> Array:
        return np.hypot(np.exp(eta[1]), known)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Normal", {"mu": eta[0], "sigma": (np.exp(2 * eta[1]) + known**2) ** 0.5}


class MeasuredOnly(Measured):
    """Normal whose known standard errors are all of its noise."""

    parameters = (Parameter("mu"),)

    def scales(self, location: Location, residual: float) -> tuple[Scale, ...]:
        return ()

    def sd(self, eta: Array, known: Array) -> Array:
        return np.broadcast_to(known, eta[0].shape)

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "Normal", {"mu": eta[0], "sigma": known}


class LogNormal(Normal):
    """log y is normal. `mean` and `variance` are those of y itself."""

    name = "lognormal"
    parameters = (Parameter("mu", "identity, for log y"), Parameter("sigma", "log"))
    positive = True
    heavy_tailed = True

    def encode(self, y: Array, known: Array) -> Encoded:
        log_y = np.log(y)
        return (log_y,), -log_y

    def location(self, y: Array, known: Array, offset: Array) -> Location:
        return linear_location(np.log(y) - offset)

    def mean(self, eta: Array, known: Array) -> Array:
        return np.exp(eta[:1] + super().variance(eta, known) / 2)

    def variance(self, eta: Array, known: Array) -> Array:
        return np.expm1(super().variance(eta, known)) * np.square(self.mean(eta, known))

    def cdf(self, y: Array, eta: Array, known: Array) -> Array:
        return super().cdf(np.log(np.maximum(y, 0)), eta, known)

    def sample(self, eta: Array, known: Array, rng: np.random.Generator) -> Array:
        return np.exp(super().sample(eta, known, rng))

    def pymc(self, eta: list[Any], known: Array) -> tuple[str, dict[str, Any]]:
        return "LogNormal", super().pymc(eta, known)[1]
