"""A plain table of draws, as (chain, draw) numbers by column."""

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.io.draws import conventions
from bayes_uq.io.draws.conventions import CHAINS, COUNTERS
from bayes_uq.tables import cells

TRUTHS = {"true": "1", "false": "0", "missing": "nan"}  # the last is Julia's


def by_chain(table: pd.DataFrame, source: str) -> tuple[dict[str, Array], list[str], bool]:
    """The numeric columns; the names of all that are no parameter; and whether the table tells its chains apart."""
    if indexed := [name for name in table.index.names if str(name).casefold() in (*CHAINS, *COUNTERS)]:
        table = table.reset_index([name for name in indexed if name not in table])
    numbers = {name: _numbers(table[name]) for name in table}
    counted = [name for name, values in numbers.items() if values is not None and conventions.is_row_number(values)]
    aside = list(dict.fromkeys([*conventions.bookkeeping(list(table)), *counted]))
    if worded := [name for name, values in numbers.items() if values is None and name not in aside]:
        raise InputError(
            f"The draws in {source!r} must be numbers, a column for each parameter, but {listing(worded)} hold text."
        )
    columns = {name: values for name, values in numbers.items() if values is not None}
    chain = next((name for name in table if name.casefold() in CHAINS), None)
    if chain is None and (wide := _side_by_side(columns, aside)):
        return wide, conventions.bookkeeping(wide), True
    rows = _rows(table[chain] if chain else pd.Series(np.zeros(len(table))), columns, source, chain is not None)
    if {"log_p__", "log_g__"} <= columns.keys() and len(rows) == 1 and not columns["log_g__"][rows[0, :1]].any():
        rows = rows[:, 1:]  # the mean of Stan's variational approximation
    columns = {name: values[rows] for name, values in columns.items()}
    aside += [name for name in columns if name not in aside and all(map(conventions.is_row_number, columns[name]))]
    return columns, aside, chain is not None


def _numbers(column: pd.Series) -> Array | None:
    """Floats, NaN where empty; None for a column of other text."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes, texts = cells.distinct(column)
    texts = texts.str.strip().str.lower().replace(TRUTHS)
    try:
        values = [float(text) for text in texts.mask(cells.is_missing_number(texts), "nan")]
    except ValueError:
        return None
    return np.append(values, np.nan)[codes]


def _rows(chains: pd.Series, columns: dict[str, Array], source: str, labelled: bool) -> Array:
    """(chain, draw) positions, each chain in the order of its counter."""
    if chains.isna().any():
        raise InputError(f"{chains.isna().sum():,} of the draws in {source!r} have an empty cell for their chain.")
    parts = list(chains.groupby(chains.to_numpy()).indices.values())
    if len({len(part) for part in parts}) > 1:
        raise InputError(f"The chains in {source!r} differ in length: {listing(len(part) for part in parts)} draws.")
    rows = np.array(parts, dtype=int).reshape(max(1, len(parts)), len(parts[0]) if parts else 0)
    counters = [name for name in columns if name.casefold() in COUNTERS]
    for name in counters:
        order = np.take_along_axis(rows, np.argsort(columns[name][rows], kind="stable"), axis=1)
        if (np.diff(columns[name][order]) > 0).all():
            return order
    if counters and labelled:
        raise InputError(
            f"In {source!r}, {counters[0]!r} repeats within a chain. Give one row for each draw, with a column for "
            "each entry of an array."
        )
    return rows


def _side_by_side(columns: dict[str, Array], aside: list[str]) -> dict[str, Array] | None:
    """The columns of a table that has one for each chain and parameter, if this is one."""
    groups: dict[str, dict[str, Array]] = {}
    for column, values in columns.items():
        if found := conventions.chain_and_name(column):
            groups.setdefault(found[1], {})[found[0]] = values
        elif column not in aside:
            return None
    if len({frozenset(group) for group in groups.values()}) != 1:
        return None
    return {name: np.array([group[chain] for chain in sorted(group, key=int)]) for name, group in groups.items()}
