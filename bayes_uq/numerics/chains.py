"""R-hat, effective sample size and E-BFMI (Vehtari et al. 2021), for many quantities at once.

Arrays are (quantity, chain, draw). These agree with ArviZ, which the tests check. ArviZ takes one quantity
at a time and a second to import, and both would cost more than the sampling does. Constant or non-finite
draws give NaN.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import filling, inlined, summing
from bayes_uq.numerics.averages import dot
from bayes_uq.numerics.ordering import order
from bayes_uq.threads import map_blocks

FEWEST_DRAWS = 8  # in a chain, for two halves with an autocorrelation each
DIRECT_LAGS = 64  # a good sampler's autocorrelations end long before these, which saves the Fourier transform


@dataclass(frozen=True)
class Mixing:
    rhat: Array
    ess_bulk: Array
    ess_tail: Array


def mixing(draws: Array) -> Mixing:
    """Rank-normalised split R-hat, bulk ESS, and tail ESS at the 5% and 95% quantiles."""
    figures = np.full((3, len(draws)), np.nan)
    usable = np.flatnonzero(np.isfinite(draws).all(axis=(1, 2)) & (draws.shape[2] >= FEWEST_DRAWS))

    def work(block: slice, _: object) -> None:
        figures[:, usable[block]] = _mixing(_halves(draws[usable[block]]))

    map_blocks(work, len(usable), 2 * draws[0].size, "Checking")
    if draws.shape[1] < 2:
        figures[0] = np.nan
    return Mixing(*figures)


def ess(draws: Array) -> Array:
    """The effective sample size for the mean."""
    if draws.shape[2] < FEWEST_DRAWS:
        return np.full(len(draws), np.nan)
    return _split_chains(draws)[1]


def bfmi(energy: Array) -> Array:
    """E-BFMI of each chain, from (chain, draw) energies."""
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy)).mean(axis=1) / energy.var(axis=1, ddof=1)


def _halves(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _mixing(halves: Array) -> tuple[Array, Array, Array]:
    flat = np.ascontiguousarray(halves, float).reshape(len(halves), -1)
    count, orders, series = flat.shape[1], order(flat), np.empty((2, *flat.shape))
    _rank(flat, orders, _score_table(count), np.empty((2, count)), np.empty((2, count), np.int64), series)
    scores, folded = series.reshape(2, *(shape := (len(halves), halves.shape[1] // 2, -1)))
    limits = np.take_along_axis(flat, orders[:, [int(0.05 * (count - 1)), int(0.95 * (count - 1))]], axis=1)
    # No draw of a 0/1 quantity exceeds its 95% quantile, and all may lie equally far from its median.
    tail = np.fmin(*(_split_chains(below.reshape(shape))[1] for below in flat <= limits.T[..., None]))
    (rhat, bulk), in_spread = _split_chains(scores), _split_chains(folded, with_ess=False)[0]
    return np.where(np.isnan(rhat), rhat, np.fmax(rhat, in_spread)), bulk, np.where(np.isnan(tail), bulk, tail)


def plain_rhat(draws: Array) -> Array:
    """Split R-hat without ranks, which is cheap enough for any number of quantities."""
    return _split_chains(draws / draws.std(axis=(1, 2), keepdims=True), with_ess=False)[0]


@lru_cache(maxsize=4)
def _score_table(count: int) -> Array:
    """Blom's normal score for the ranks 1, 1.5, 2, ..., count."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


@filling
def _rank(flat: Array, orders: Array, table: Array, values: Array, places: Array, series: Array) -> None:
    """Fill in, for each quantity, the normal scores of its draws and of their distances from the median.

    `values` is room for both in order, and `places` for the draws that those belong to.
    """
    count = flat.shape[1]
    for q in range(len(flat)):
        for i in range(count):
            values[0, i], places[0, i] = flat[q, orders[q, i]], orders[q, i]
        median, low, high = (values[0, (count - 1) // 2] + values[0, count // 2]) / 2, count // 2 - 1, count // 2
        for i in range(count):  # the distances are two sorted runs, so merge them
            below = median - values[0, low] if low >= 0 else np.inf
            above = values[0, high] - median if high < count else np.inf
            down = (below <= above) & (low >= 0)
            values[1, i], places[1, i] = below if down else above, places[0, low if down else high]
            low, high = low - down, high + 1 - down
        for line in range(2):
            first = 0
            for i in range(1, count + 1):
                if i == count or values[line, i] != values[line, first]:  # ties share their mean rank
                    for k in range(first, i):
                        series[line, q, places[line, k]] = table[first + i - 1]
                    first = i


@summing
def _centre(line: Array, origin: float, centred: Array) -> float:
    """Fill in the deviations. The mean is given from `origin`, so that a constant leaves no rounding."""
    total = 0.0
    for i in range(len(line)):
        centred[i] = line[i] - origin
        total += centred[i]
    for i in range(len(line)):
        centred[i] -= total / len(line)
    return total / len(line)


@inlined
def _autocovariance(centred: Array, known: Array, lag: int, count: int) -> float:
    return known[lag] if len(known) else dot(centred[lag:], centred) / count


@filling
def _geyer(draws: Array, known: Array, lags: int, centred: Array, means: Array, found: Array) -> None:
    """For each quantity: the variances within and between half chains, and the autocorrelation time.

    That is by Geyer's initial monotone sequence, and -inf if it does not end within `lags`. Autocovariances that
    are not `known` come from `centred`, which is room for the half chains with zeros between them.
    """
    halves, length = len(means), draws.shape[2] // 2
    for q in range(len(draws)):
        for h in range(halves):
            start, room = h % 2 * (draws.shape[2] - length), centred[h * len(centred) // halves :]
            means[h] = _centre(draws[q, h // 2, start : start + length], draws[q, 0, 0], room)
        _centre(means, 0.0, means)
        between, variance = dot(means, means) / (halves - 1), dot(centred, centred) / (halves * length)
        within, time, least = variance * length / (length - 1), -1.0, np.inf
        found[0, q], found[1, q], found[2, q] = within, between, -np.inf
        for lag in range(0, lags - 1, 2):
            even = _autocovariance(centred, known[q], lag, halves * length) if lag else within
            odd = _autocovariance(centred, known[q], lag + 1, halves * length)
            even, odd = 1 - (within - even) / (variance + between), 1 - (within - odd) / (variance + between)
            if not even + odd > 0 or lag + 3 >= max(4, length - 1):
                found[2, q] = time + (0.0 if even < 0 else even)
                break
            least = min(least, even + odd)
            time += 2 * least


def _split_chains(draws: Array, with_ess: bool = True) -> tuple[Array, Array]:
    """R-hat and the effective sample size, with each chain cut in two."""
    draws, halves, length = np.require(draws, float, ["C", "W"]), 2 * draws.shape[1], draws.shape[2] // 2

    def geyer(draws: Array, known: Array, lags: int) -> Array:
        found = np.empty((3, len(draws)))
        _geyer(draws, known, lags, np.zeros(halves * (length + DIRECT_LAGS)), np.empty(halves), found)
        return found

    within, between, time = geyer(draws, np.empty((len(draws), 0)), DIRECT_LAGS * with_ess)
    with np.errstate(all="ignore"):
        if with_ess and (slow := time == -np.inf).any():
            centred = (centred := _halves(draws[slow])) - centred.mean(axis=2, keepdims=True)
            power = np.square(np.abs(np.fft.rfft(centred, 2 * length))).mean(axis=1)
            time[slow] = geyer(draws[slow], np.fft.irfft(power) / length, length)[2]
        rhat = np.sqrt(np.where(within > 1e-20, between / within, np.nan) + (length - 1) / length)
    return rhat, halves * length / np.maximum(time, 1 / np.log10(halves * length))
