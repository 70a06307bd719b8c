"""Quantiles, largest values and orders of many sets of draws at once.

NumPy's partition branches on each value where it has several ranks to find, and its AVX-512 sort is several times
slower on AMD's Zen 4 than elsewhere.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import filling, inlined, summing

MOST_SHARING = 8  # pairs in one bin for each value, up to which insertion is the quicker way to finish


def quantiles_of(values: Array, levels: Sequence[float]) -> Array:
    """`np.quantile` over the draws of (..., draw, row) values, as (level, ..., row)."""
    places, shares = np.divmod(np.multiply(levels, values.shape[-2] - 1), 1)
    ranks, back = np.unique(np.append(places, places + (shares > 0)).astype(np.int64), return_inverse=True)
    low, high = ranked(values.mT.reshape(-1, values.shape[-2]), ranks).T[back].reshape(2, len(levels), -1)
    return (low + shares[:, None] * (high - low)).reshape(len(levels), *values.shape[:-2], values.shape[-1])


def ranked(values: Array, ranks: Array) -> Array:
    """`np.sort(values)[:, ranks]` for (set, draw) values and rising ranks, but all NaN for a set that holds one."""
    values = np.require(values, float, ["C", "W"])
    found = np.empty((len(values), len(ranks)))
    _select(values, ranks, np.empty(values.shape[1]), np.empty(len(ranks), np.int64), found)
    found[np.isnan(values).any(axis=1)] = np.nan
    return found


def largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest of (set, draw) values, the largest last. Any, for a set that holds NaN."""
    values, places = np.require(values, float, ["C", "W"]), np.tile(np.arange(count), (len(values), 1))
    least = ranked(values, np.array([values.shape[1] - count]))[:, 0].copy()
    _collect(values, least, np.empty(count + 1, np.int64), np.empty(count), places)
    return places


def order(values: Array) -> Array:
    """`np.argsort` of (set, draw) values. Those that are spread evenly enough are dealt into bins, which is quicker."""
    values, count = np.require(values, float, ["C", "W"]), values.shape[1]
    orders, crowded = np.empty(values.shape, np.int64), np.ones(len(values), bool)
    low, high = values.min(axis=1), values.max(axis=1)
    _deal(values, low, high, np.empty(count, np.uint32), np.empty(2 * count + 2, np.uint32), orders, crowded)
    orders[crowded] = np.argsort(values[crowded])
    return orders


@filling
def _deal(values: Array, low: Array, high: Array, bins: Array, starts: Array, orders: Array, crowded: Array) -> None:
    for s in range(len(values)):
        line, own, scale, pairs = values[s], orders[s], 2 * len(bins) / (high[s] - low[s]), 0
        if not 0 < scale < np.inf:
            continue
        for b in range(len(starts)):
            starts[b] = 0
        for i in range(len(line)):
            bins[i] = (line[i] - low[s]) * scale
            pairs += starts[bins[i] + 1]
            starts[bins[i] + 1] += 1
        if pairs > MOST_SHARING * len(line):
            continue
        for b in range(1, len(starts)):
            starts[b] += starts[b - 1]
        for i in range(len(line)):
            own[starts[bins[i]]] = i
            starts[bins[i]] += 1
        for i in range(1, len(line)):  # only those that share a bin can be out of order
            moved, j = own[i], i
            while j and line[own[j - 1]] > line[moved]:
                own[j], j = own[j - 1], j - 1
            own[j] = moved
        crowded[s] = False


@inlined
def _gather(line: Array, low: int, high: int, pivot: float, equal: bool) -> Any:
    """Move what is below the pivot, or with `equal` not above it, to the front of line[low:high]. Gives its end."""
    end = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        value = line[i]
        line[i], line[end] = line[end], value
        end += np.uint64(not value > pivot if equal else value < pivot)
    return np.int64(end)


@filling
def _select(values: Array, ranks: Array, line: Array, ends: Array, found: Array) -> None:
    """Hoare's selection. Nothing from a rank's entry in `ends` on is smaller than the value at that rank."""
    for s in range(len(values)):
        for i in range(len(line)):
            line[i] = values[s, i]
        for r in range(len(ranks)):
            ends[r] = len(line)
        low, state = 0, 1
        for r in range(len(ranks)):
            while ends[r] - low > 1 and low <= ranks[r]:
                # Pivots are taken at scattered places, so that no order of the draws makes this quadratic.
                high, state = ends[r], state * 48271 % 2147483647
                third, first = (high - low) // 3, low + state % ((high - low + 2) // 3)
                a, b, c = line[first], line[first + third], line[first + 2 * third]
                pivot = max(min(a, b), min(max(a, b), c))
                middle = _gather(line, low, high, pivot, False)
                if middle == low:  # ties
                    low = _gather(line, low, high, pivot, True)
                elif middle <= ranks[r]:
                    low = middle
                for later in range(r, len(ranks)):
                    if low < middle and ranks[later] < middle:
                        ends[later] = middle
            found[s, r], low = line[ranks[r]], max(low, ranks[r] + 1)


@summing
def _count_above(line: Array, limit: float) -> int:
    count = 0
    for i in range(len(line)):
        count += line[i] > limit
    return count


@filling
def _collect(values: Array, least: Array, held: Array, tail: Array, places: Array) -> None:
    for s in range(len(values)):
        if np.isnan(least[s]):
            continue
        line, limit, count = values[s], least[s], 0
        ties = len(tail) - _count_above(line, limit)
        for i in range(len(line)):
            held[count], tied = i, (line[i] == limit) & (ties > 0)
            count, ties = count + ((line[i] > limit) | tied), ties - tied
        for i in range(count):
            tail[i], places[s, i] = line[held[i]], -1
        for i in range(count):
            rank = count - 1 - _count_above(tail, tail[i])
            while places[s, rank] >= 0:  # ties
                rank -= 1
            places[s, rank] = held[i]
