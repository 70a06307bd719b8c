"""How a file lays out its table: the separator, and the spelling of numbers and dates."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

import pandas as pd

from bayes_uq.errors import InputError
from bayes_uq.tables import cells

type Grid = list[list[str]]

SEPARATORS = ("\t", ";", "|", ",")  # a tie goes to the first, since commas also serve as decimal marks
TOP_ROWS = 200  # the header is looked for among these
DATE_FORMATS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y")
DATE_FORMATS_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
MIXED_SPACES = "If spaces and tabs both stand between cells, give --separator space."
THOUSANDS = {".": "[,'’ \xa0\u202f]", ",": "[.'’ \xa0\u202f]"}  # what may set them off, by decimal mark


def records(lines: Iterable[str], separator: str) -> Any:
    """A csv reader of the lines. A space stands for any run of spaces and tabs."""
    source = (line.strip().expandtabs(1) for line in lines) if separator == " " else lines
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def split_rows(lines: list[str], separator: str) -> tuple[Grid, list[int]]:
    """The top rows, and the number of lines up to the end of each."""
    reader = records(lines, separator)
    found = [([cells.plain(cell) for cell in row], reader.line_num) for row in islice(reader, TOP_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def find_separator(lines: list[str]) -> str:
    """The candidate that splits the most rows alike. Spaces count only where no other does, and not in phrases."""

    def agreement(separator: str) -> float:
        widths = [len(row) for row in split_rows(lines, separator)[0] if any(row)]
        if 2 * sum(width > 1 for width in widths) < max(len(widths), 1):
            return 0
        return max(count for width, count in Counter(widths).items() if width > 1)

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    rows = [row for row in split_rows(lines, " ")[0] if any(row)]
    phrases = len(set(map(len, rows))) > 1 and not any(re.search(r"\d", line) for line in lines[1:TOP_ROWS])
    return " " if agreement(" ") > 1 and not phrases else ","


def _number_pattern(mark: str) -> str:
    whole = f"(?:[1-9][0-9]{{0,2}}(?:{THOUSANDS[mark]}[0-9]{{3}})+|[0-9]+)"
    return f"[-+−]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"


def decimal_marks(texts: pd.Series) -> set[str]:
    """The decimal marks under which every cell is a number or missing. "1,234" and "7" suit both."""
    present = texts[~cells.is_missing_number(texts)].dropna()
    return {mark for mark in ".," if len(present) and present.str.fullmatch(_number_pattern(mark)).all()}


def plain_columns(top: Grid, decimal: str | None) -> tuple[set[int], str | None]:
    """The columns that the parser can read as numbers itself, and the mark that their top rows show."""
    columns = dict(enumerate(zip(*filter(any, top), strict=False)))
    for mark in decimal or ".,":
        number = re.compile(cells.NUMBER.replace(r"\.", f"[{mark}]"))
        certain = re.compile(rf"(?![-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$).*[{mark}]")
        plain = {j for j in columns if all(c in cells.MISSING or number.fullmatch(c) for c in columns[j])}
        if decimal or any(certain.match(cell) for j in plain for cell in columns[j]):
            return plain, mark
    return set(), None


def interpret(frame: pd.DataFrame, decimal: str | None, seen: str | None, points_are_usual: bool) -> pd.DataFrame:
    """Turn each column of text that is wholly numbers, dates or truth values into those.

    `decimal` is the user's mark, and `seen` the one in the columns that are numbers already.
    """
    text = [name for name in frame if frame[name].dtype == "str"]
    marks = {name: decimal_marks(frame[name]) for name in text}
    shown = {mark for found in marks.values() if len(found) == 1 for mark in found}
    shown |= {seen} if seen else set()
    settled = decimal or (shown.pop() if len(shown) == 1 else None)
    for name, found in marks.items():
        texts = frame[name]
        if len(found) == 2 and not settled:
            found = _unsettled(texts, points_are_usual)
        elif decimal or len(found) == 2:
            found = found & {settled}
        frame[name] = _numbers(texts, found.pop()) if found else _dates_or_levels(texts)
    return frame


def _unsettled(texts: pd.Series, points_are_usual: bool) -> set[str]:
    """The mark for a column that suits both, where the rest of the file does not tell."""
    doubtful = texts[texts.str.contains(",[0-9]" if points_are_usual else "[.,][0-9]")]
    if len(doubtful):
        raise InputError(
            f"In column {texts.name!r}, the mark in {doubtful.iloc[0]!r} could set off decimals or "
            "thousands. Name the decimal mark with --decimal '.' or --decimal ','."
        )
    return {"."}


def _numbers(texts: pd.Series, mark: str) -> pd.Series:
    digits = texts.str.replace(THOUSANDS[mark], "", regex=True)
    digits = digits.str.replace(",", ".").str.replace("−", "-")
    if digits.str.fullmatch("-?[0-9]{1,18}").all():
        return digits.astype("int64[pyarrow]").astype("int64")
    return pd.Series(cells.to_numbers(digits), index=texts.index)


def _dates_or_levels(texts: pd.Series) -> pd.Series:
    present = texts.where(~cells.is_missing_number(texts))
    if present.isna().all():
        return texts
    first = present.dropna().iloc[:1]
    if first.str.fullmatch(cells.ISO_DATE).all():
        readings = [cells.to_dates(present)]
    elif first.str.fullmatch(cells.DAY_AND_MONTH).all():
        formats = [date + time for date in DATE_FORMATS + DATE_FORMATS_IN_WORDS for time in TIME_FORMATS]
        fitting = [form for form in formats if pd.to_datetime(first, format=form, errors="coerce").notna().all()]
        readings = [pd.to_datetime(present, format=form, errors="coerce") for form in fitting]
    elif texts.dropna().str.lower().isin(["true", "false"]).all():
        truth = texts.str.lower() == "true"
        return truth.astype("boolean").where(texts.notna()) if texts.hasnans else truth
    else:
        return texts
    whole = [dates for dates in readings if dates.count() == present.count()]
    return whole[0] if whole and all(dates.equals(whole[0]) for dates in whole) else texts
