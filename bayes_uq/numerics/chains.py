"""R-hat, effective sample size and E-BFMI (Vehtari et al. 2021), for many quantities at once.

Arrays are (quantity, chain, draw). These agree with ArviZ, which the tests check. ArviZ takes one quantity
at a time and a second to import, and both would cost more than the sampling does. Constant or non-finite
draws give NaN.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from bayes_uq.arrays import Array, blocks

FEWEST_DRAWS = 8  # in a chain, for two halves with an autocorrelation each
FIRST_LAGS = 12  # a good sampler's autocorrelations end within these, which saves the Fourier transform


@dataclass(frozen=True)
class Mixing:
    rhat: Array
    ess_bulk: Array
    ess_tail: Array


def mixing(draws: Array) -> Mixing:
    """Rank-normalised split R-hat, bulk ESS, and tail ESS at the 5% and 95% quantiles."""
    figures = np.full((3, len(draws)), np.nan)
    usable = np.flatnonzero(np.isfinite(draws).all(axis=(1, 2)) & (draws.shape[2] >= FEWEST_DRAWS))
    for block in blocks(len(usable), draws[0].size, cells=50_000):
        figures[:, usable[block]] = _mixing(_halves(draws[usable[block]]))
    if draws.shape[1] < 2:
        figures[0] = np.nan
    return Mixing(*figures)


def ess(draws: Array) -> Array:
    """The effective sample size for the mean."""
    if draws.shape[2] < FEWEST_DRAWS:
        return np.full(len(draws), np.nan)
    return _ess(_halves(draws))


def bfmi(energy: Array) -> Array:
    """E-BFMI of each chain, from (chain, draw) energies."""
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy)).mean(axis=1) / energy.var(axis=1, ddof=1)


def _halves(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _mixing(halves: Array) -> tuple[Array, Array, Array]:
    scores, ordered = _normal_scores(halves)
    last = ordered.shape[1] - 1
    median = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
    folded, _ = _normal_scores(np.abs(halves - median[:, None, None]))
    tails = [_ess(halves <= ordered[:, int(level * last), None, None]) for level in (0.05, 0.95)]
    # No draw of a 0/1 quantity exceeds its 95% quantile, and all may lie equally far from its median.
    bulk, tail, rhat = _ess(scores), np.fmin(*tails), _rhat(scores)
    return np.where(np.isnan(rhat), rhat, np.fmax(rhat, _rhat(folded))), bulk, np.where(np.isnan(tail), bulk, tail)


@lru_cache(maxsize=4)
def _score_table(count: int) -> Array:
    """Blom's normal score for the ranks 1, 1.5, 2, ..., count."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _normal_scores(draws: Array) -> tuple[Array, Array]:
    """The normal scores of each quantity's ranks, ties sharing their mean rank; and its sorted draws."""
    flat = draws.reshape(len(draws), -1)
    count = flat.shape[1]
    order = (np.argsort(flat) + count * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    fresh = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    fresh[::count] = True
    first = np.flatnonzero(fresh)
    tied = np.diff(first, append=flat.size)
    scores = np.empty(flat.size)
    scores[order] = np.repeat(_score_table(count)[2 * (first % count) + tied - 1], tied)
    return scores.reshape(draws.shape), ordered.reshape(flat.shape)


def _rhat(draws: Array) -> Array:
    length = draws.shape[2]
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    between = draws.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(all="ignore"):
        return np.sqrt(np.where(within > 1e-20, between / within, np.nan) + (length - 1) / length)


def _ess(draws: Array) -> Array:
    chains, length = draws.shape[1:]
    with np.errstate(all="ignore"):
        means = draws.mean(axis=2)
        centred = draws - means[..., None]
        between = means.var(axis=1, ddof=1)
        lags = range(min(FIRST_LAGS, length))
        products = [np.vecdot(centred[..., lag:], centred[..., : length - lag]).mean(axis=1) for lag in lags]
        time, ended = _geyer_time(np.stack(products, axis=1) / length, between, length)
        if not ended.all():
            power = np.square(np.abs(np.fft.rfft(centred[~ended], 2 * length))).mean(axis=1)
            autocovariance = np.fft.irfft(power)[:, : max(4, length - 1)] / length
            time[~ended], _ = _geyer_time(autocovariance, between[~ended], length)
    varies = (draws != draws[:, :1, :1]).any(axis=(1, 2))
    return np.where(varies, chains * length / np.maximum(time, 1 / np.log10(chains * length)), np.nan)


def _geyer_time(autocovariance: Array, between: Array, length: int) -> tuple[Array, Array]:
    """The autocorrelation time by Geyer's initial monotone sequence, and whether the sequence ended."""
    variance = autocovariance[:, :1]
    rho = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between[:, None])
    rho[:, 0] = 1
    pairs = rho[:, :-1:2] + rho[:, 1::2]
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    ended = ~positive[:, -1]
    positive[:, -1] = False
    next_even = rho[np.arange(len(rho)), 2 * positive.sum(axis=1)]
    total = (np.minimum.accumulate(pairs, axis=1) * positive).sum(axis=1)
    return 2 * total - 1 + np.maximum(next_even, 0), ended
