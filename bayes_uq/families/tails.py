"""Logarithms of tail probabilities with two derivatives, for kernels. They have no branch, so loops vectorise."""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from bayes_uq.native.compiling import inlined
from bayes_uq.native.elementary import exp, log, logistic_parts

type Parts = tuple[float, float, float]  # a value, its slope and its curvature

LOGISTIC, NORMAL, EXTREME = range(3)  # the last is the least extreme value, whose CDF is 1 - exp(-exp(x))

_PIVOT = 5.0
_EXPM1_SERIES = tuple(1 / math.factorial(k + 1) for k in range(12))


def _mills_series() -> tuple[float, ...]:
    """(x + pivot) exp(x² / 2) Φ(-x) as a polynomial in (x - pivot) / (x + pivot), which covers all x >= 0."""

    def exact(t: Any) -> Any:
        x = _PIVOT * (1 + t) / (1 - t)
        return (x + _PIVOT) * erfcx(x / math.sqrt(2)) / 2

    return tuple(np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(exact, 23)).tolist())


_MILLS_SERIES = _mills_series()


@inlined
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Of a multiple of four coefficients."""
    total, square = 0.0, x * x
    for k in range(len(c) - 4, -1, -4):
        total = total * (square * square) + ((c[k] + c[k + 1] * x) + (c[k + 2] + c[k + 3] * x) * square)
    return total


@inlined
def log_complement(d: float) -> tuple[float, float]:
    """log(1 - exp(-d)) and its slope, 1 / (exp(d) - 1), for d > 0."""
    e = exp(-d)
    rest = d * _polynomial(_EXPM1_SERIES, -d) if d < 0.35 else 1.0 - e
    return (-e if e < 1e-9 else log(rest) if rest > 0.0 else -math.inf), e / rest


@inlined
def _logistic(x: float, upper: bool) -> Parts:
    likely, unlikely, spread = logistic_parts(x)
    rare = (x > 0.0) == upper
    slope = likely if rare else unlikely
    return -spread - (abs(x) if rare else 0.0), -slope if upper else slope, -likely * unlikely


@inlined
def _normal(x: float, upper: bool) -> Parts:
    far, rare = abs(x), (x > 0.0) == upper
    shrink, height = 1.0 / (far + _PIVOT), exp(-0.5 * x * x)
    mills = _polynomial(_MILLS_SERIES, (far - _PIVOT) * shrink) * shrink
    small = mills * height
    inside = mills if rare else 1.0 - small
    value = log(inside) - (0.5 * x * x if rare else small - (1.0 - inside))
    slope = (1.0 if rare else height) / (inside * math.sqrt(2 * math.pi))
    bend = -slope * (slope + (-far if rare else far))
    return value, -slope if upper else slope, shrink * shrink - 1.0 if rare & (far > 1e3) else bend


@inlined
def _extreme(x: float, upper: bool) -> Parts:
    hazard = exp(x)
    held = min(hazard, 1e3)
    value, odds = log_complement(held)
    slope = held * odds
    lower = (x - 0.5 * held, 1.0 - 0.5 * held, -0.5 * held) if x < -20.0 else (value, slope, slope * (1 - held - slope))
    return (-hazard, -hazard, -hazard) if upper else lower


@inlined
def log_tail(law: int, x: float, upper: bool) -> Parts:
    """log P(X > x) if `upper`, and otherwise log P(X <= x). Give `law` as a constant."""
    if law == LOGISTIC:
        return _logistic(x, upper)
    return _normal(x, upper) if law == NORMAL else _extreme(x, upper)


@inlined
def located(z: float, per_scale: float, slope: float, bend: float) -> tuple[float, float, float, float, float]:
    """From the derivatives in z = (y - location) / scale, the gradient and Hessian in the location and log scale."""
    turn = bend * z + slope
    return -slope * per_scale, -slope * z, bend * per_scale * per_scale, turn * per_scale, turn * z
