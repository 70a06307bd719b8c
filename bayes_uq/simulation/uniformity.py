"""The exact ECDF test of uniformity, and its simultaneous band (Säilynoja, Bürkner and Vehtari 2022).

Of n uniform values, the number below j / K is Binomial(n, j / K). The statistic is the smallest two-sided
tail probability of those K - 1 counts.
"""

from bisect import bisect_left

import numpy as np
from scipy.special import bdtr, bdtrc, gammaln, xlogy

from bayes_uq.arrays import Array

TINY = 1e-9  # below this the recursion has no digits left, and the union bound serves
SLACK = 1e-9  # so that rounding cannot leave the observed statistic out of its own tail


def p_value(histogram: Array) -> float:
    """The chance that uniform values stray as far as these counts in equal bins do."""
    count, bins = int(histogram.sum()), len(histogram)
    if not count:
        return np.nan
    below, z = histogram.cumsum()[:-1], np.arange(1, bins) / bins
    tail = 2 * float(np.minimum(bdtr(below, count, z), bdtrc(below - 1, count, z)).min())
    return (bins - 1) * tail if tail < TINY else _chance_outside(count, *_limits(count, bins, tail))


def band(count: int, bins: int, chance: float) -> tuple[Array, Array]:
    """The least and greatest ECDF at each inner edge whose p-value is not below `chance`."""
    tails = np.geomspace(chance / bins, chance * bins, 2**16 + 1)
    too_often = bisect_left(tails, chance, 1, key=lambda tail: _chance_outside(count, *_limits(count, bins, tail)))
    least, greatest = _limits(count, bins, tails[too_often - 1])
    return least / count, greatest / count


def _limits(count: int, bins: int, tail: float) -> tuple[Array, Array]:
    """At each inner edge, the first and last count whose two-sided tail probability exceeds `tail`."""
    from scipy.stats import binom  # slow to load, and no worker needs it

    least = binom.ppf(tail / 2 * (1 + SLACK), count, np.arange(1, bins) / bins).astype(int)
    return least, count - least[::-1]


def _chance_outside(count: int, least: Array, greatest: Array) -> float:
    """The bins' counts are independent Poissons given their sum, so each edge is one convolution."""
    if (least > greatest).any():
        return 1.0
    rate = count / (len(least) + 1)
    least, greatest = np.append(least, count), np.append(greatest, count)
    step = _poisson(np.arange((greatest - np.append(0, least[:-1])).max() + 1), rate)
    inside, first = np.ones(1), 0
    for low, high in zip(least, greatest, strict=True):
        inside, first = np.convolve(inside, step)[low - first : high - first + 1], low
    return float(np.clip(1 - inside[0] / _poisson(np.array(count), count), 0, 1))


def _poisson(k: Array, rate: float) -> Array:
    return np.exp(xlogy(k, rate) - rate - gammaln(k + 1))
