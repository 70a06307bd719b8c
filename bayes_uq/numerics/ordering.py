"""Quantiles and largest values of many sets of draws at once, by selection.

NumPy's partition branches on each value where it has several ranks to find, and its AVX-512 sort is ten times slower
on AMD's Zen 4 than elsewhere. These loops have no branch that depends on the values.
"""

from collections.abc import Sequence

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.native.compiling import filling, inlined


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


@inlined
def _gather(line: Array, low: int, high: int, pivot: float, equal: bool) -> int:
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


@filling
def _collect(values: Array, least: Array, held: Array, tail: Array, places: Array) -> None:
    for s in range(len(values)):
        count = 0
        for i in range(values.shape[1]):
            held[count] = i
            count += values[s, i] > least[s]
        for i in range(values.shape[1]):
            if count == len(tail):
                break
            held[count] = i
            count += values[s, i] == least[s]
        for i in range(count):
            tail[i] = values[s, held[i]]
        for i in range(count):
            rank = 0
            for j in range(count):
                rank += (tail[j] < tail[i]) | ((tail[j] == tail[i]) & (j < i))
            places[s, rank] = held[i]
