"""Telling models apart: which rows of the user's table each holds, and which density.

An equal y does not show equal rows: where y has ties, as classes and counts do, other rows can spell the same y.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import listing
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.streams import digest

MOST_ROWS, MOST_COLUMNS = 5_000, 100
DIGITS = 12


def origin_of(frame: pd.DataFrame, kept: Array, response: Collection[str]) -> dict[str, Any]:
    """Digests of the kept rows' labels and of the table's columns there, whether or not the model uses them."""
    labels = pd.util.hash_pandas_object(frame.index[kept], index=False, categorize=False).to_numpy()
    names = [name for name in frame.columns if name not in response][:MOST_COLUMNS]
    sample = frame[names].iloc[kept[spread_out(len(kept), MOST_ROWS)]]
    return {
        "labels": digest(labels)[:DIGITS],
        "columns": {name: digest(_pattern(column))[:DIGITS] for name, column in sample.items()},
    }


def _pattern(column: pd.Series) -> Array:
    """What a change of units or of the levels' names leaves: ranks, or each value's first appearance.

    A sorted column has the same ranks on any rows, so there its spacing counts.
    """
    if column.dtype.kind not in "iuf":
        return pd.factorize(column.astype(str))[0]
    numbers = pd.Series(column.to_numpy(dtype=float, na_value=np.nan))
    if numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing:
        return (numbers.sub(numbers.iloc[0]).abs().pipe(lambda d: d / d.max())).round(6).fillna(0).to_numpy()
    return numbers.rank().fillna(0).to_numpy()


def density_probe(model: BaseModel) -> str:
    """The log density at one point, which tells apart models and priors that print alike."""
    with np.errstate(all="ignore"):
        return f"{model.log_density(model.density.start[None] + np.linspace(0.01, 0.02, model.size))[0]:.9g}"


def other_rows(first: BaseModel, second: BaseModel) -> str | None:
    """For two models with the same y: the sign that their rows are not the same, if there is one."""
    shared = [name for name in first.needs if name in second.needs]
    equal = [name for name in shared if _same(first.data[name], second.data[name])]
    if not first.data[equal].set_axis(range(1, len(equal) + 1), axis=1).assign(y=first.y).duplicated().any():
        return None
    if moved := [name for name in shared if name not in equal and _reordered(first.data[name], second.data[name])]:
        return f"their rows are in different orders, as {listing(moved)} shows"
    if first.origin and second.origin:
        return _other_origin(first.origin, second.origin)
    if first.dropped and second.dropped and set(first.needs) != set(second.needs):
        return "each left out incomplete rows, and a fit among them does not record which"
    return None


def _same(first: pd.Series, second: pd.Series) -> bool:
    return np.array_equal(first.to_numpy(), second.to_numpy())


def _reordered(first: pd.Series, second: pd.Series) -> bool:
    return np.array_equal(np.sort(first.to_numpy()), np.sort(second.to_numpy()))


def _other_origin(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    """Labels can be renumbered, and a column can be recoded, so neither decides alone."""
    shared = [name for name in first["columns"] if name in second["columns"]]
    differing = [name for name in shared if first["columns"][name] != second["columns"][name]]
    relabelled = first["labels"] != second["labels"]
    if differing and (relabelled or len(differing) > len(shared) - len(differing)):
        return f"they are of different rows, on which {listing(differing)} differ{'s' * (len(differing) == 1)}"
    return "they kept different rows of their tables" if relabelled and not shared else None
