"""Weights are frequencies: a row of weight w counts as w rows that are all the same."""

import numpy as np

from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import InputError

MOST_COUNTED = 100_000
FINENESS = 20  # copies of an average row, where weights are not whole


def check_weights(text: str, weights: Array) -> None:
    if (negative := weights < 0).any():
        raise InputError(
            f"Weights must be 0 or more, but {text!r} is negative in {np.count_nonzero(negative):,} of "
            f"{len(weights):,} rows, the first with the value {weights[negative][0]:g}."
        )
    if weights.sum() < 2:
        raise InputError(
            f"The weights {text!r} add up to {weights.sum():g}. A weight is the number of observations that its row "
            "stands for, so they must add up to the size of the sample."
        )


def are_whole(weights: Array) -> bool:
    return bool((weights == np.round(weights)).all())


def counted(weights: Array) -> Array:
    """Positions that repeat each row by its weight; in proportion to it, and at least once, where that cannot be."""
    if not are_whole(weights) or weights.sum() > max(MOST_COUNTED, 2 * len(weights)):
        total = max(min(FINENESS * len(weights), MOST_COUNTED), 2 * len(weights))
        total = max(total, MOST_COUNTED) if are_whole(weights) else total
        weights = np.maximum(1, np.round(weights * (total / weights.sum())))
    return np.repeat(np.arange(len(weights)), weights.astype(np.int64))


def observations(rows: int, weights: Array | None, most: int) -> Array:
    """The row of each observation, or of a fixed random choice of `most`. Weights that are not whole are rounded."""
    if weights is None:
        return spread_out(rows, most)
    ends = np.round(weights.cumsum())
    return np.searchsorted(ends, spread_out(int(ends[-1]), most), "right")


def weights_note(text: str, weights: Array) -> str:
    said = (
        f"The weights {text!r} are frequencies: the {len(weights):,} rows count as {weights.sum():,.6g} observations."
    )
    return said + " Survey weights and precisions are no such counts, and would give wrong intervals." * (
        not are_whole(weights)
    )
