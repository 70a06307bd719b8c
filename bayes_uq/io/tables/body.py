"""From the cells below the names, whether of text or of a sheet, to a typed table with its notes."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.io.tables import layout, lines, summaries
from bayes_uq.io.tables.arguments import Arguments
from bayes_uq.io.tables.lines import Lines
from bayes_uq.tables import cells

MOST_GAPS = 1_000  # with more empty rows than this, messages give a cell's row but not its line


@dataclass(frozen=True)
class Body:
    """The cells below the names, with each row's line in the file, before any row is left out."""

    frame: pd.DataFrame
    names: list[str]
    header: int  # the line on which the names end
    lines: Array
    empty: Array
    omitted: Array
    notes: list[str]


def as_table(body: Body, arguments: Arguments, mark: str | None, points_are_usual: bool) -> pd.DataFrame:
    """Leave out the empty rows, type the columns, and record the rows' lines and what was passed over."""
    table, empty = _named(body), body.empty
    if empty.all():
        raise InputError(f"It has no rows below the column names on line {body.header}.")
    if table.shape[1] == 1:  # between the values of a single column, an empty row is an empty cell
        empty = (np.arange(len(empty)) > np.flatnonzero(~empty)[-1]) | np.isin(body.lines, body.omitted)
    table = table[~empty].reset_index(drop=True) if empty.any() else table
    limits.ROWS.check(len(table))
    table = layout.interpret(table, arguments.decimal, mark, points_are_usual)
    table = arguments.without_codes(table)
    numbers = body.lines[~empty]
    after_gap = np.append(False, (body.empty & ~np.isin(body.lines, body.omitted))[:-1])[~empty]
    _refuse_summaries(table, numbers, after_gap, body, arguments.keep_lines)
    if numbers[-1] - body.header - len(table) <= MOST_GAPS:
        gaps = np.diff(numbers, prepend=body.header) - 1
        rows = np.flatnonzero(gaps)
        table.attrs["lines"] = (body.header + 1, len(table), np.repeat(rows, gaps[rows]).tolist())
    left_out = [f"Left out, as asked: {lines.named(body.omitted)} of the file."] if len(body.omitted) else []
    table.attrs["notes"] = body.notes + left_out
    table.attrs["column_notes"] = {} if arguments.own_missing else _doubts_about_na(table)
    return table


def _named(body: Body) -> pd.DataFrame:
    """The columns under their names, without those that have neither a name nor a value."""
    columns = dict(body.frame.items())
    for column in list(columns.values())[len(body.names) :]:
        if column.count():
            raise extra_cells(body.lines[column.first_valid_index()])
    names = [" ".join(name.splitlines()) for name in body.names]
    names[0] = re.sub("^# (?!of )", "", names[0])  # as NumPy's savetxt writes it
    used = [(name or f"column{j + 1}", columns[j]) for j, name in enumerate(names) if name or columns[j].count()]
    if repeated := [name for name, count in Counter(name for name, _ in used).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)} on line {body.header}. Give each its own name, "
            "or the number of lines above the names with --skip."
        )
    return pd.DataFrame(dict(used), copy=False)


def extra_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than there are column names. Put quotes around a value that holds "
        "the separator, or give --separator, or the number of lines above the names with --skip. If each row "
        f"starts with a name of its own, give --row-names. {layout.MIXED_SPACES}"
    )


def _refuse_summaries(table: pd.DataFrame, numbers: Array, after_gap: Array, body: Body, keep: Lines | None) -> None:
    """A row of totals would pass for an observation wherever its label's column goes unused."""
    rows = summaries.find(table, after_gap)
    if keep is not None:
        rows = rows[~keep.holds(numbers[rows])]
    if len(found := numbers[rows]):
        looks, it = ("looks like a summary", "it") if len(found) == 1 else ("look like summaries", "them")
        kept = [f"{first}-{last}" for first, last in (keep.spans if keep else ())]
        raise InputError(
            f"{lines.named(found).capitalize()} {looks} of other rows: line {found[0]} holds "
            f"{listing(map(cells.level_of, table.iloc[rows[0]].dropna()[:6]))}. Leave {it} out with --omit-lines "
            f"{lines.spell(np.union1d(body.omitted, found))}, or take {it} for data with --keep-lines "
            f"{','.join([*kept, lines.spell(found)])}."
        )


def _doubts_about_na(table: pd.DataFrame) -> dict[str, str]:
    """Among codes such as EU and AS, a missing value may have been the code NA."""
    texts = table.select_dtypes("str").items()
    coded = [n for n, c in texts if c.head(1000).dropna().str.fullmatch("[A-Z]{2,5}").all() and 0 < c.count() < len(c)]
    return {
        name: f"Column {name!r} has missing values. If NA is one of its codes, keep it with --missing ''."
        for name in coded
    }


def tidied(column: pd.Series, mark: str, missing: Collection[str]) -> pd.Series:
    """A column that is not numbers as text, with no stray spaces and with missing values as such."""
    if column.dtype.kind in "iuf":
        return column
    if column.dtype != "str":
        column = column.map(partial(_spelling, mark=mark), na_action="ignore").astype("str")
    column = column.str.strip()
    if not column.dropna().str.isascii().all():
        column = column.str.normalize("NFC")
    return column.where(~column.isin(missing))


def _spelling(value: object, mark: str) -> str:
    return cells.level_of(value).replace(".", mark) if isinstance(value, float) else cells.level_of(value)


def encoding_notes(encoding: str | None, guessed: bool = False) -> list[str]:
    if not encoding or re.fullmatch("(?i)utf[-_]?8(-sig)?|ascii", encoding):
        return []
    doubt = " If its names or levels look garbled, give --encoding." if guessed else ""
    return [f"The file was read as {encoding}, not UTF-8.{doubt}"]
