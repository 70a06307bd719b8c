"""The tails of the gamma, beta and Student-t distributions, for the censored rows of their kernels.

Their derivatives in a shape have no closed form, so the series and continued fractions are worked on jets: a value
with its gradient and the lower triangle of its Hessian in two variables, in the order of a kernel's lines.
"""

import math

from bayes_uq.native.compiling import inlined
from bayes_uq.native.elementary import exp, gamma_normaliser, log1p, log_rising

type Jet = tuple[float, float, float, float, float, float]

ONE = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
MOST_TERMS = 20_000  # they need about the square root of the largest shape
SETTLED = 1e-14


@inlined
def linear(value: float, first: float, second: float) -> Jet:
    return value, first, second, 0.0, 0.0, 0.0


@inlined
def scaled(a: Jet, factor: float, shift: float) -> Jet:
    return a[0] * factor + shift, a[1] * factor, a[2] * factor, a[3] * factor, a[4] * factor, a[5] * factor


@inlined
def plus(a: Jet, b: Jet) -> Jet:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5]


@inlined
def times(a: Jet, b: Jet) -> Jet:
    return (
        a[0] * b[0],
        a[0] * b[1] + a[1] * b[0],
        a[0] * b[2] + a[2] * b[0],
        a[0] * b[3] + 2.0 * a[1] * b[1] + a[3] * b[0],
        a[0] * b[4] + a[1] * b[2] + a[2] * b[1] + a[4] * b[0],
        a[0] * b[5] + 2.0 * a[2] * b[2] + a[5] * b[0],
    )


@inlined
def through(a: Jet, f: tuple[float, float, float]) -> Jet:
    """A function of `a`, from its value and two derivatives there."""
    value, slope, bend = f
    return (
        value,
        slope * a[1],
        slope * a[2],
        slope * a[3] + bend * a[1] * a[1],
        slope * a[4] + bend * a[1] * a[2],
        slope * a[5] + bend * a[2] * a[2],
    )


@inlined
def exponential(a: Jet) -> Jet:
    value = exp(a[0])
    return through(a, (value, value, value))


@inlined
def _logarithm(a: Jet) -> Jet:
    return through(scaled(a, 1.0 / a[0], 0.0), (math.log(abs(a[0])), 1.0, -1.0))


@inlined
def _inverse(a: Jet) -> Jet:
    per = 1.0 / a[0]
    return through(scaled(a, per, 0.0), (per, -per, 2.0 * per))


@inlined
def _complement(log_p: Jet) -> Jet:
    """log(1 - p)."""
    odds = 1.0 / math.expm1(-log_p[0])
    return through(log_p, (-math.log1p(odds), -odds, -odds * (1.0 + odds)))


@inlined
def _goes_on(change: Jet) -> bool:
    """A whole shape ends a fraction's value before its derivatives, so they count too."""
    return abs(change[0]) + 0.01 * (abs(change[1]) + abs(change[2])) > SETTLED


@inlined
def _beta_fraction(a: Jet, b: Jet, x: Jet) -> Jet:
    """I_x(a, b) a B(a, b) / (x^a (1 - x)^b), by Lentz's method, for x below about the mean (DLMF 8.17.22)."""
    both, total, c, d = plus(a, b), ONE, ONE, scaled(ONE, 0.0, 0.0)
    for n in range(1, MOST_TERMS):
        m = float(n // 2)
        above = times(scaled(a, -1.0, -m), scaled(both, 1.0, m)) if n % 2 else scaled(b, m, -m * m)
        term = times(times(above, x), _inverse(times(scaled(a, 1.0, n - 1.0), scaled(a, 1.0, float(n)))))
        d, c = _inverse(scaled(times(term, d), 1.0, 1.0)), scaled(times(term, _inverse(c)), 1.0, 1.0)
        step = times(c, d)
        total = times(total, step)
        if n % 2 and not _goes_on(scaled(step, 1.0, -1.0)):
            break
    return _inverse(total)


@inlined
def beta_tail(height: Jet, a: Jet, b: Jet, y: float, upper: bool) -> Jet:
    """`height` is the logarithm of y^a (1 - y)^b / B(a, b)."""
    above = y * (a[0] + b[0] + 2.0) > a[0] + 1.0
    first, second = (b, a) if above else (a, b)
    fraction = _beta_fraction(first, second, linear(1.0 - y if above else y, 0.0, 0.0))
    own = plus(height, plus(_logarithm(fraction), scaled(_logarithm(first), -1.0, 0.0)))
    return own if above == upper else _complement(own)


@inlined
def gamma_tail(log_ratio: float, log_alpha: float, upper: bool) -> Jet:
    """In log mu and log alpha, at log(y / mu) (DLMF 8.7.1 and 8.9.2)."""
    alpha, logged = exponential(linear(log_alpha, 0.0, 1.0)), linear(log_ratio, -1.0, 0.0)
    ratio = exponential(logged)
    height = plus(through(alpha, gamma_normaliser(alpha[0])), times(alpha, plus(logged, scaled(ratio, -1.0, 1.0))))
    x = times(alpha, ratio)
    above = x[0] > alpha[0] + 1.0
    if above:
        level = plus(x, scaled(alpha, -1.0, 1.0))
        total, c, d = level, level, scaled(ONE, 0.0, 0.0)
        for n in range(1, MOST_TERMS):
            term, level = scaled(alpha, float(n), -float(n * n)), scaled(level, 1.0, 2.0)
            d, c = _inverse(plus(level, times(term, d))), plus(level, times(term, _inverse(c)))
            step = times(c, d)
            total = times(total, step)
            if not _goes_on(scaled(step, 1.0, -1.0)):
                break
        own = plus(height, scaled(_logarithm(total), -1.0, 0.0))
    else:
        total = term = ONE
        for n in range(1, MOST_TERMS):
            term = times(times(term, x), _inverse(scaled(alpha, 1.0, float(n))))
            total = plus(total, term)
            if not _goes_on(term):
                break
        own = plus(plus(height, _logarithm(total)), linear(-log_alpha, 0.0, -1.0))
    return own if above == upper else _complement(own)


@inlined
def student_tail(z: float, log_nu: float, upper: bool) -> Jet:
    """In z and log nu."""
    half, own = scaled(exponential(linear(log_nu, 0.0, 1.0)), 0.5, 0.0), linear(z, 1.0, 0.0)
    square = times(times(own, own), exponential(linear(-log_nu, 0.0, -1.0)))
    near = _inverse(scaled(square, 1.0, 1.0))
    spread = through(scaled(square, near[0], 0.0), (log1p(square[0]), 1.0, -1.0))
    height = plus(through(half, log_rising(half[0], 0.5)), times(scaled(half, -1.0, -0.5), spread))
    height = plus(height, linear(-0.5 * (log_nu + math.log(math.pi)), 0.0, -0.5))
    far, fixed = square[0] * (half[0] + 1.0) > 1.5, linear(0.5, 0.0, 0.0)
    a, b, x = (half, fixed, near) if far else (fixed, half, times(square, near))
    ratio = times(own, _beta_fraction(a, b, x))
    if not far:
        return _logarithm(scaled(times(ratio, exponential(height)), -1.0 if upper else 1.0, 0.5))
    beyond = plus(plus(height, _logarithm(ratio)), linear(-log_nu, 0.0, -1.0))
    return beyond if (z > 0.0) == upper else _complement(beyond)
