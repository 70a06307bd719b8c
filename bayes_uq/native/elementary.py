"""exp, log and the gamma function in branch-free arithmetic, which LLVM turns into vector instructions.

The C library's versions are scalar calls and would take most of a likelihood's time. These are good to
about 1e-14, relatively.
"""

import math

from bayes_uq.native.compiling import inlined
from bayes_uq.native.memory import from_bits, to_bits

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

_LOG2_HIGH = 0.6931471803691238  # log 2 in two parts, the first of which multiplies an exponent exactly
_LOG2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding this rounds to an integer and leaves it in the low bits
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER_BITS = 0x4338000000000000
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(9))
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)
_LGAMMA_SERIES = tuple(b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1))
_DIGAMMA_SERIES = tuple(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))
_SHIFT = 8  # Stirling's series is used from here up


@inlined
def _cubic(c0: float, c1: float, c2: float, c3: float, x: float) -> float:
    return (c0 + c1 * x) + (c2 + c3 * x) * (x * x)


@inlined
def _quintic(c: tuple[float, ...], x: float) -> float:
    return _cubic(c[0], c[1], c[2], c[3], x) + (c[4] + c[5] * x) * (x * x) * (x * x)


@inlined
def exp(x: float) -> float:
    """e^x = 2^k e^r with |r| <= log(2) / 2."""
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    c, r4 = _EXP_SERIES, (r * r) * (r * r)
    high = _cubic(c[4], c[5], c[6], c[7], r) + r4 * _cubic(c[8], c[9], c[10], c[11], r)
    value = (_cubic(c[0], c[1], c[2], c[3], r) + r4 * high) * from_bits((to_bits(rounded) + 1023) << 52)
    value = 0.0 if x < -708.0 else value
    return math.inf if x > 709.0 else value


@inlined
def _twice_atanh(f: float) -> float:
    """log((1 + f) / (1 - f)) for |f| <= 0.172."""
    c, s = _ATANH_SERIES, f * f
    s4 = (s * s) * (s * s)
    return f * (_cubic(c[0], c[1], c[2], c[3], s) + s4 * (_cubic(c[4], c[5], c[6], c[7], s) + s4 * c[8]))


@inlined
def log(x: float) -> float:
    """log x = k log 2 + 2 atanh((m - 1) / (m + 1)) for x = 2^k m > 0 with m near 1."""
    exponent = (to_bits(x) - _ROOT_HALF_BITS) >> 52
    m = from_bits(to_bits(x) - (exponent << 52))
    k = from_bits(exponent + _ROUNDER_BITS) - _ROUNDER
    value = k * math.log(2.0) + _twice_atanh((m - 1.0) / (m + 1.0))
    return value if x < math.inf else x


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x >= 0, with the rounding of the sum put back."""
    total = 1.0 + x
    return log(total) + (x - (total - 1.0)) / total


@inlined
def logistic_parts(x: float) -> tuple[float, float, float]:
    """With e = exp(-|x|): the larger and the smaller of the two chances, and log(1 + e), from one division."""
    e = exp(-abs(x))
    halved = e > math.sqrt(2.0) - 1.0
    above, below = (e - 1.0, e + 3.0) if halved else (e, e + 2.0)
    shared = 1.0 / (below * (1.0 + e))
    likely = below * shared
    return likely, e * likely, _twice_atanh(above * (1.0 + e) * shared) + (math.log(2.0) if halved else 0.0)


@inlined
def _stirling(x: float) -> tuple[float, float, float, float]:
    """What is left of lgamma(x), digamma(x) and trigamma(x) beside their logarithms, with z = x + 8.

    lgamma = (z - 1/2) log z - z + log(2 pi) / 2 - log(product) + rest, and digamma = log z + slope.
    Returns product, rest, slope and trigamma.
    """
    product, first, second = x, 1.0, 0.0  # x (x + 1) ... (x + 7) and its two derivatives
    for step in range(1, _SHIFT):
        second = second * (x + step) + 2.0 * first
        first = first * (x + step) + product
        product *= x + step
    per_product, w = 1.0 / product, 1.0 / (x + _SHIFT)
    harmonic, w2 = first * per_product, w * w
    slope = -0.5 * w - w2 * _quintic(_DIGAMMA_SERIES, w2) - harmonic
    trigamma = w + w2 * (0.5 + w * _quintic(_BERNOULLI, w2)) + harmonic * harmonic - second * per_product
    return product, w * _quintic(_LGAMMA_SERIES, w2), slope, trigamma


@inlined
def log_rising(x: float, k: float) -> tuple[float, float, float]:
    """lgamma(x + k) - lgamma(x) and its two derivatives in x, without cancellation at large x."""
    product, rest, slope, trigamma = _stirling(x)
    product_k, rest_k, slope_k, trigamma_k = _stirling(x + k)
    z = x + _SHIFT
    growth = log1p(k / z)
    value = (z - 0.5) * growth + k * (log(z + k) - 1.0) - log(product_k / product) + (rest_k - rest)
    return value, growth + (slope_k - slope), trigamma_k - trigamma


@inlined
def gamma_normaliser(x: float) -> tuple[float, float, float]:
    """x log x - x - lgamma(x) and its two derivatives, without cancellation at large x."""
    product, rest, slope, trigamma = _stirling(x)
    growth = log1p(_SHIFT / x)
    value = _SHIFT - x * growth - (_SHIFT - 0.5) * log(x + _SHIFT) + log(product) - HALF_LOG_TWO_PI - rest
    return value, -growth - slope, 1.0 / x - trigamma
