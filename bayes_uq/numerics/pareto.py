"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many sets of weights at once.

The tests check it against ArviZ, whose version negates its input, raises on an exact match, takes one set
at a time and is slow to import.
"""

import numpy as np
from scipy.special import softmax

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import filling, summing
from bayes_uq.native.elementary import log
from bayes_uq.numerics.ordering import largest

FEWEST_DRAWS = 25  # for a tail of five
EQUAL_WEIGHTS = 1e-8  # log weights this close are equal, up to rounding


def khat_limit(draws: int) -> float:
    """The largest k-hat at which `draws` importance weights are reliable."""
    return min(1 - 1 / np.log10(draws), 0.7)


def smooth(log_ratios: Array) -> tuple[Array, Array]:
    """Normalised smoothed log weights and k-hat, from (set, draw) values of log target - log proposal.

    k-hat is -inf where the largest weights are equal, as in an exact match; inf where one draw has all the
    weight; and NaN where the ratios hold NaN or are too few.
    """
    draws = log_ratios.shape[1]
    with np.errstate(all="ignore"):
        logs = log_ratios - log_ratios.max(axis=1, keepdims=True)
        khat = np.full(len(logs), np.nan)
        if draws >= FEWEST_DRAWS:
            size = int(min(draws / 5, 3 * np.sqrt(draws)))
            top = largest(logs, size + 1)
            tail = np.exp(np.take_along_axis(logs, top, 1))
            khat, scale = _fit_pareto(tail[:, 1:] - tail[:, :1])
            levels = -np.log1p(-(np.arange(size) + 0.5) / size)
            fitted = tail[:, :1] + (scale / khat)[:, None] * np.expm1(khat[:, None] * levels)
            smoothed = np.where(np.isfinite(khat)[:, None], np.minimum(fitted, 1), tail[:, 1:])
            np.put_along_axis(logs, top[:, 1:], np.log(smoothed), 1)
            khat[np.isnan(khat) & ~np.isnan(tail).any(axis=1)] = np.inf
            khat[tail[:, 0] > 1 - EQUAL_WEIGHTS] = -np.inf
        logs -= log_total(logs)[:, None]
        return logs, khat


def log_total(logs: Array) -> Array:
    """Of each row's exponentials. SciPy's takes five times as long."""
    top = np.nan_to_num(logs.max(axis=1), posinf=0, neginf=0)
    shifted = logs - top[:, None]
    return top + np.log(np.exp(shifted, out=shifted).sum(axis=1))


def systematic(weights: Array, count: int, offset: float = 0.5) -> Array:
    """(set, count) positions in rising order, each picked in proportion to (set, draw) weights that add up to 1."""
    picks = np.zeros((len(weights), count + 1), np.int64)
    _mark(np.require(weights, float, ["C", "W"]), offset, picks)
    return picks[:, :-1]


@filling
def _mark(weights: Array, offset: float, picks: Array) -> None:
    """A draw with weight claims the first pick that is left, and keeps it and those after until another does."""
    count = picks.shape[1] - 1
    for s in range(len(weights)):
        passed = min(1 - offset, 1 - 1e-12)
        for i in range(weights.shape[1]):
            if weights[s, i] > 0:
                picks[s, np.uint64(min(passed, count))] = i
                passed += count * weights[s, i]
        for k in range(1, count):
            picks[s, k] = max(picks[s, k], picks[s, k - 1])


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Shape and scale of a generalised Pareto, from sorted (set, n) excesses (Zhang and Stephens 2009)."""
    size = excess.shape[1]
    points = 30 + int(np.sqrt(size))
    quartile = excess[:, int(size / 4 + 0.5) - 1, None]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.empty_like(grid)
    _shapes(grid, np.pad(excess, ((0, 0), (0, -size % 4))).reshape(len(excess), 4, -1), size, shapes)
    rate = (grid * softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1)).sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (size * shape + 5) / (size + 10), -shape / rate  # shrunk a little towards 0.5


@summing
def _log_sum(rate: float, x: Array) -> float:
    """Of log(1 - rate x), with one logarithm for the four values in each column of x."""
    total = 0.0
    for i in range(x.shape[1]):
        total += log((1 - rate * x[0, i]) * (1 - rate * x[1, i]) * (1 - rate * x[2, i]) * (1 - rate * x[3, i]))
    return total


@filling
def _shapes(rates: Array, quarters: Array, size: int, shapes: Array) -> None:
    for s in range(len(rates)):
        for k in range(rates.shape[1]):
            shapes[s, k] = _log_sum(rates[s, k], quarters[s]) / size
