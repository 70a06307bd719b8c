"""From any table to the columns that a model uses: each one float64 or categorical."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.tables import cells
from bayes_uq.tables.options import reading_notes

type Cells = Array | pd.Categorical

MOST_RESPELT = 1000
LISTED = "listed"  # in a frame's attrs: columns whose levels come in an order that need not be a ranking


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The complete rows of the used columns. `kept` holds their positions in the input."""

    frame: pd.DataFrame
    dropped: int
    kept: Array
    notes: tuple[str, ...]
    dates: tuple[str, ...]


class Ranked(str):
    """The name of a column under a contrast that depends on the order of its levels."""


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas or Polars frame, or a dict of columns, as a pandas frame whose column names are text."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping):
        frame = _from_columns(data)
    elif hasattr(data, "to_pandas") and hasattr(data, "columns"):
        limits.ROWS.check(len(data))
        frame = data.to_pandas()
        # Polars lists a Categorical's levels as it meets them; only an Enum's order is the user's.
        loose = [name for name in frame.select_dtypes("category") if not frame[name].cat.ordered]
        frame = frame.astype(dict.fromkeys(loose, "str"))
        frame.attrs[LISTED] = list(frame.select_dtypes("category"))
    else:
        raise InputError(
            f"The data must be a pandas or Polars DataFrame or a dict of columns, not {type(data).__name__}. "
            "Read a file with read_table."
        )
    limits.ROWS.check(len(frame))
    names = [str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Give each its own name.")
    return frame.set_axis(names, axis="columns")


def _from_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns pair up by position, whatever their indexes, and a single value is repeated."""
    columns = {}
    for name, value in data.items():
        value = value[()] if isinstance(value, np.ndarray) else value
        if pd.api.types.is_list_like(value) and hasattr(value, "__len__"):
            limits.ROWS.check(len(value))
        try:
            columns[name] = pd.Series(value if pd.api.types.is_list_like(value) else [value]).array
        except (TypeError, ValueError):
            raise InputError(f"Column {name!r} must be one value or a flat sequence of values.") from None
    rows = max(map(len, columns.values()), default=0)
    if any(len(column) not in (1, rows) for column in columns.values()):
        lengths = ", ".join(f"{name!r} has {len(column)}" for name, column in columns.items())
        raise InputError(f"The columns must be equally long, or single values, but {lengths}.")
    return pd.DataFrame({name: c if len(c) == rows else c.repeat(rows) for name, c in columns.items()})


def training_rows(
    frame: pd.DataFrame,
    columns: Iterable[str],
    reference: Mapping[str, object] = {},
    factors: Collection[str] = (),
) -> TrainingRows:
    """The rows that are complete in `columns`. Applied to its own result, it changes nothing.

    `reference` names a column's first level, and makes the column categorical. Text in `factors`
    (the columns under C()) is taken as levels even where most of it looks like numbers or dates.
    Those of them that are `Ranked` must come with an order. The notes start with those of the file.
    """
    sources = {name: _source(frame, name) for name in columns}
    for name in reference.keys() - sources.keys():
        raise unknown("column in the model for the reference level of", name, sources)
    typed: dict[str, Cells] = {}
    kinds = {}
    for name, source in sources.items():
        levels = name in reference or (name in factors and source.dtype.kind not in "iuf")
        typed[name], kinds[name] = (_factor(source), "") if levels else _typed(source)
    complete = _complete(typed, len(frame))
    kept = np.flatnonzero(complete)
    if not len(kept):
        raise InputError(_no_rows(typed, len(frame)))
    dates = tuple(name for name, kind in kinds.items() if kind == _DATES)
    notes = _file_notes(frame, sources) + tuple(
        f"Column {name!r} holds {kind}." for name, kind in kinds.items() if kind
    )
    for name, column in typed.items():
        if isinstance(column, pd.Categorical):
            typed[name] = _used_levels(name, column[kept], reference)
        else:
            _refuse_infinite(sources[name], column)
            typed[name] = column[kept]
    rows = pd.DataFrame(typed, index=pd.RangeIndex(len(kept)), copy=False)
    for name in factors:
        if isinstance(name, Ranked) and rows[name].dtype == "category":
            notes += (_order_note(sources[name], list(rows[name].cat.categories)),)
    return TrainingRows(rows, len(frame) - len(kept), kept, notes, dates)


def _file_notes(frame: pd.DataFrame, used: Collection[str]) -> tuple[str, ...]:
    """What `read_table` had to say of the file and of the columns in use, and which hold row names."""
    unused = [name for name in cells.row_name_columns(list(map(str, frame.columns))) if name not in used]
    return (
        *reading_notes(frame, used),
        *(f"Column {name!r} is taken for row names, and is not used." for name in unused),
    )


def _order_note(source: pd.Series, levels: list[str]) -> str:
    """The order of `levels`, if it is the user's or that of numbers, and a reference level has not upset it."""
    own = [level for level in _factor(source).categories if level in set(levels)]
    if own != levels or not _has_order(source, own):
        cause = "its reference level changes that order" if own != levels else "text has none but the alphabet's"
        raise InputError(
            f"The contrast for {source.name!r} depends on the order of its levels, and {cause}. List them from "
            f"lowest to highest inside C(), as levels=[...]. They are {listing(own)}."
        )
    return f"The levels of {source.name!r} are taken in the order {listing(levels)}."


def _has_order(source: pd.Series, levels: list[str]) -> bool:
    """Whether the levels' order is the user's or that of numbers."""
    worded = np.isnan(cells.to_numbers(pd.Series(levels, dtype="str"))).any() and not set(levels) <= {"False", "True"}
    return not worded or (source.dtype == "category" and (source.cat.ordered or levels != sorted(levels)))


def is_ranked(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column is an ordered Categorical."""
    ordered = name in frame and frame[name].dtype == "category" and frame[name].cat.ordered
    return bool(ordered) and name not in frame.attrs.get(LISTED, ())


def ranked(frame: pd.DataFrame, name: str, levels: Any) -> pd.DataFrame:
    """The frame with that column as an ordered Categorical of these levels."""
    given = [cells.level_of(level) for level in levels] if pd.api.types.is_list_like(levels) else []
    if len(set(given)) < max(2, len(given)):
        raise InputError(
            f"levels lists each level of {name!r} once, from the lowest to the highest, not {levels!r:.60}."
        )
    column = _factor(_source(frame, name))
    places = [cells.find_level(level, given) for level in column.categories]
    for level in (column.categories[k] for k in np.unique(column.codes) if k >= 0 and places[k] is None):
        raise InputError(f"Column {name!r} has the level {level!r}, which is not among the levels {listing(given)}.")
    codes = np.array([-1 if place is None else place for place in (*places, None)])[column.codes]
    frame = frame.assign(**{name: pd.Categorical.from_codes(codes, pd.Index(given, dtype="str"), ordered=True)})
    frame.attrs[LISTED] = ()
    return frame


def empty_ranks(frame: pd.DataFrame, name: str, used: list[str]) -> list[str]:
    """The levels of an ordinal response that are not among the `used`. Refuses levels whose order is not known."""
    source = _source(frame, name)
    own = list(_factor(source).categories)
    if not _has_order(source, own) and len(used) > 2:
        raise InputError(
            f"The ordinal family needs the order of {name!r}, and text has none but the alphabet's. Give it as "
            f"levels=[...], from the lowest to the highest, or make it an ordered Categorical. It has {listing(own)}."
        )
    return [level for level in own if level not in used] if source.dtype == "category" else []


def new_rows(
    data: Any, training: pd.DataFrame, columns: Iterable[str], dates: Collection[str] = ()
) -> tuple[pd.DataFrame, Array]:
    """Every row of `data` in the types of `training`, and a mask of the complete ones."""
    frame = as_frame(data)
    typed: dict[str, Cells] = {}
    for name in columns:
        source, dtype = _source(frame, name), training[name].dtype
        if isinstance(dtype, pd.CategoricalDtype):
            typed[name] = _known_levels(source, dtype)
        else:
            typed[name] = _new_numbers(source, name in dates)
    return pd.DataFrame(typed, index=pd.RangeIndex(len(frame))), _complete(typed, len(frame))


_DATES = "dates, which enter the model as days since 1970-01-01"
_DURATIONS = "durations, which enter the model in days"
_NUMERALS = "numbers written as text, which are read as numbers"


def _source(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, with the rarer pandas types turned into the usual ones."""
    found = [name] if name in frame else [c for c in frame if cells.plain(str(c)) == cells.plain(name)]
    if not found:
        raise unknown("column", name, frame.columns)
    source = frame[found[0]]
    if isinstance(source.dtype, pd.PeriodDtype):
        return source.dt.to_timestamp()
    if isinstance(source.dtype, pd.ArrowDtype) and source.dtype.kind in "mM":
        return source.astype(f"{source.dtype.kind}8[us]")
    if source.dtype.kind == "c" or (source.dtype == object and not all(map(_is_single, source))):
        raise InputError(f"Column {name!r} must hold one real number, date or level in each cell.")
    return source.infer_objects() if source.dtype == object else source


def _is_single(value: object) -> bool:
    return isinstance(value, str) or (pd.api.types.is_scalar(value) and not isinstance(value, complex))


def _typed(source: pd.Series) -> tuple[Cells, str]:
    """A column as floats or levels, and what it held if that deserves a note."""
    if source.dtype.kind in "iuf":
        return source.to_numpy(dtype=float, na_value=np.nan), ""
    if source.dtype.kind in "mM":
        return cells.to_days(source), _DATES if source.dtype.kind == "M" else _DURATIONS
    if source.dtype.kind == "b" or isinstance(source.dtype, pd.CategoricalDtype):
        return _factor(source), ""
    codes, texts = cells.distinct(source)
    texts = texts.str.strip()
    if not cells.is_quantity(texts, codes):
        _refuse_respellings(str(source.name), texts)
        return _factor(source), ""
    dated = bool(cells.to_dates(texts).notna().any()) and not texts.str.fullmatch(cells.NUMBER).any()
    way_out = " If it is a predictor whose values are levels, write C() around it in the formula."
    return _from_text(source, codes, texts, dated, way_out), _DATES if dated else _NUMERALS


def _refuse_respellings(name: str, texts: pd.Series) -> None:
    """Two spellings of one word would pass for two levels. Short codes, such as the genotypes Aa and aa, may differ."""
    spellings: dict[str, list[str]] = {}
    for word in dict.fromkeys(texts.tolist()):
        spellings.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip(".,;"), []).append(word)
    for words in (words for bare, words in spellings.items() if len(words) > 1 and len(bare) > 2):
        raise InputError(
            f"Column {name!r} has the levels {listing(words)}, which look like spellings of "
            "one. Correct them. If they do differ, write C() around a predictor, or give the column a reference level."
        )


def _from_text(source: pd.Series, codes: Array, texts: pd.Series, dated: bool, way_out: str = "") -> Array:
    values = cells.to_days(cells.to_dates(texts)) if dated else cells.to_numbers(texts)
    stray = np.flatnonzero(np.isnan(values) & ~cells.is_missing_number(texts))
    if len(stray):
        # A plain word is the likeliest culprit: it also keeps a file's decimal commas from being read.
        word = next((i for i in stray[:1000] if not any(map(str.isdigit, texts.iloc[i]))), stray[0])
        text, row = texts.iloc[word], int(np.argmax(codes == word))
        raise InputError(
            f"Column {source.name!r} has {text!r} {_place(source, row)}, which is not "
            f"{'a date such as 2024-01-31' if dated else 'a number'}. {cells.advice(text)}{way_out}"
        )
    return np.append(values, np.nan)[codes]


def _place(source: pd.Series, row: int) -> str:
    """Where a cell is: its row, counted from 1, and its line if the rows are still as read from a file."""
    first, rows, gaps = source.attrs.get("lines", (0, None, ()))
    if rows != len(source) or not source.index.equals(pd.RangeIndex(rows)):
        return f"in row {row + 1}"
    return f"in row {row + 1} (line {first + row + sum(gap <= row for gap in gaps)} of the file)"


def _factor(source: pd.Series) -> pd.Categorical:
    """Levels as text: in a Categorical's own order, and otherwise sorted, by value if all are numbers."""
    if isinstance(source.dtype, pd.CategoricalDtype):
        codes = source.cat.codes.to_numpy()
        names = order = [cells.level_of(level) for level in source.cat.categories]
    else:
        codes, texts = cells.distinct(source)
        names, numbers = texts.tolist(), np.full(1, np.nan) if cells.is_worded(texts) else cells.to_numbers(texts)
        order = sorted(names) if np.isnan(numbers).any() else [names[i] for i in np.argsort(numbers)]
    levels = pd.Index([name for name in dict.fromkeys(order) if name.strip()], dtype="str")
    return pd.Categorical.from_codes(np.append(levels.get_indexer(names), -1)[codes], levels)


def _used_levels(name: str, factor: pd.Categorical, reference: Mapping[str, object]) -> pd.Categorical:
    levels = list(factor.categories[np.bincount(factor.codes, minlength=len(factor.categories)) > 0])
    if name in reference:
        if (first := cells.find_level(reference[name], levels)) is None:
            raise unknown(f"level of {name!r} called", reference[name], levels)
        levels.insert(0, levels.pop(first))
    return factor.set_categories(pd.Index(levels, dtype="str"))


def _known_levels(source: pd.Series, dtype: pd.CategoricalDtype) -> pd.Categorical:
    if source.dtype == dtype and source.cat.categories.equals(dtype.categories):
        return source.array
    codes, texts = cells.distinct(source)
    levels, positions = list(dtype.categories), []
    for text in texts:
        position = cells.find_level(text, levels)
        if position is None and text.strip() not in cells.MISSING:
            raise unseen_level(str(source.name), text, levels)
        positions.append(-1 if position is None else position)
    return pd.Categorical.from_codes(np.array([*positions, -1])[codes], dtype=dtype)


def as_labels(column: pd.Series) -> pd.Categorical:
    """Numbers as levels, in their order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    codes, numbers = pd.factorize(column, sort=True)
    return pd.Categorical.from_codes(
        codes, pd.Index([cells.level_of(number) for number in numbers.tolist()], dtype="str")
    )


def new_labels(frame: pd.DataFrame, name: str, known: pd.Index) -> pd.Categorical:
    """A column of labels that need not be known ones, nor be there at all."""
    if not any(cells.plain(str(column)) == cells.plain(name) for column in frame):
        return pd.Categorical.from_codes(np.full(len(frame), -1), known)
    codes, texts = cells.distinct(_source(frame, name))
    found = known.get_indexer(texts)
    for j in np.flatnonzero(found < 0)[:MOST_RESPELT]:  # such as 308.0 for 308
        found[j] = -1 if (position := cells.find_level(texts.iloc[j], list(known))) is None else position
    fresh = (found < 0) & ~texts.str.strip().isin(cells.MISSING).to_numpy()
    places, labels = pd.factorize(texts[fresh])
    found[fresh] = len(known) + places
    return pd.Categorical.from_codes(np.append(found, -1)[codes], known.append(labels))


def unseen_level(name: str, level: str, levels: Iterable[str]) -> InputError:
    return InputError(f"Column {name!r} has the level {level!r}, which the fit never saw (it knows {listing(levels)}).")


def _new_numbers(source: pd.Series, dated: bool) -> Array:
    """Floats. Numbers given for a column of dates are taken as days, as in the training frame."""
    if source.dtype.kind in "iufb":
        values = source.to_numpy(dtype=float, na_value=np.nan)
    elif source.dtype.kind == ("M" if dated else "m"):
        values = cells.to_days(source)
    else:
        codes, texts = cells.distinct(source)
        values = _from_text(source, codes, texts.str.strip(), dated)
    _refuse_infinite(source, values)
    return values


def _refuse_infinite(source: pd.Series, values: Array) -> None:
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise InputError(
            f"Column {source.name!r} has {values[row]} {_place(source, row)}. "
            "Give a finite number, or leave the cell empty."
        )


def _complete(columns: Mapping[str, Cells], rows: int) -> Array:
    complete = np.ones(rows, dtype=bool)
    for column in columns.values():
        complete &= ~pd.isna(column)
    return complete


def _no_rows(columns: Mapping[str, Cells], rows: int) -> str:
    if not rows:
        return "The data have no rows."
    empty = {name: int(pd.isna(column).sum()) for name, column in columns.items()}
    counts = ", ".join(f"{name!r} is empty in {count:,}" for name, count in empty.items() if count)
    return f"No row is complete in the columns that the model uses. Of {rows:,} rows, {counts}."
