"""Which of a file's top rows holds the column names. Where two could, or none, the file is refused."""

import re
import textwrap
from collections import Counter
from statistics import median_low

from bayes_uq import limits
from bayes_uq.errors import InputError
from bayes_uq.io.tables.layout import MIXED_SPACES, Grid
from bayes_uq.tables import cells

NUMERIC = re.compile(f"{cells.DRESSED_NUMBER}|{cells.NUMBER}|{cells.ISO_DATE}|{cells.DAY_AND_MONTH}")
YEAR = re.compile(r"(?:1[89]|20)\d\d")
MEASURED = re.compile(rf"{NUMERIC.pattern}|{cells.LIMIT}|ND|BDL|n\.d\.")


def position(rows: Grid, lines: list[int], skip: int | None) -> int:
    """Of the names among the rows. After `skip`, they are the first that is not empty."""
    if not any(map(any, rows)):
        raise InputError("It holds no table" + (f" after --skip {skip}." if skip else "."))
    header = _likeliest(rows, lines) if skip is None else next(i for i, row in enumerate(rows) if any(row))
    limits.COLUMNS.check(len(rows[header]))
    return header


def passed_over(above: Grid, lines: list[int], skip: int | None) -> list[str]:
    """The note on the lines above the names. `above` holds those that `skip` did not cover."""
    texts = [" ".join(filter(None, row)) for row in above if any(row)]
    if not (skip or texts):
        return []
    start = f", starting with {textwrap.shorten(texts[0], 60, placeholder='...')!r}," if texts else ""
    header = lines[len(above)]
    passed = f"The {header - 1} lines above them{start} were" if header > 2 else f"The line above them{start} was"
    return [f"The column names are on line {header} of the file. {passed} passed over."]


def _likeliest(rows: Grid, lines: list[int]) -> int:
    """The row with the most names among those that reach across the table, above its first numbers.

    `lines` holds each row's line in the file.
    """
    filled = {index: row for index, row in enumerate(rows) if any(row)}
    width = median_low(map(_extent, filled.values()))
    wide = [i for i in filled if _extent(filled[i]) >= max(width - 1, min(width, 2))] or list(filled)
    numeric, start = _numbers_start(filled)
    below = [filled[i] for i in wide if i > start]
    if numeric:
        worded = [i for i in wide if i < start and any(_is_word(c) for j, c in enumerate(filled[i]) if j in numeric)]
        choices = worded + [start] * _is_years(filled[start], below) or [i for i in wide if i < start] or wide[:1]
    else:
        choices = wide[: 1 + _has_two_headings([filled[i] for i in wide])]
    order = {index: place for place, index in enumerate(filled)}

    def merit(index: int) -> tuple[int, bool, int]:
        """Its names; then not being a comment; then standing below the empty rows that follow a title."""
        row = filled[index]
        comment = row[0].startswith("#")
        row = row[row[0] == "#" and len(row) > width :]
        names = sum(_is_word(cell) or (index == start and cell != "") for cell in row[:width]) + (row[0] == "")
        return names - (_extent(row) > width + 1), not comment, index - order[index]

    best, *others = sorted(choices, key=merit, reverse=True)
    if others and merit(others[0]) == merit(best):
        raise _two_headings({lines[i]: filled[i] for i in (best, others[0])})
    spaced = any(len(" ".join(filled[i]).split()) == width > _extent(filled[i]) for i in filled if i < best)
    if _is_data(filled[best], [filled[i] for i in wide if i > best], numeric, spaced):
        raise InputError(
            f"Found no row of column names: line {lines[best]}, {filled[best][:6]}, looks like data. If it is the "
            f"names, give --skip {lines[best] - 1}. {MIXED_SPACES} Otherwise add the names, or give the number of "
            "lines above them with --skip."
        )
    return best


def _extent(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def _is_word(cell: str) -> bool:
    return cell not in (*cells.MISSING, *"-–—.?") and not MEASURED.fullmatch(cell)


def _numbers_start(filled: dict[int, list[str]]) -> tuple[set[int], int]:
    """The columns that are mostly numbers, and the first of two rows running that have numbers there."""
    numbers = [{j for j, cell in enumerate(row) if MEASURED.fullmatch(cell)} for row in filled.values()]
    counts = Counter(position for found in numbers for position in found)
    numeric = {position for position, count in counts.items() if 2 * count >= len(filled)}
    is_data = [2 * len(found & numeric) > len(numeric) for found in numbers]
    return numeric, next((i for k, i in enumerate(filled) if all(is_data[k : k + 2])), max(filled))


def _column(rows: Grid, position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


def _is_years(row: list[str], below: Grid) -> bool:
    """Whether a row's numbers are rising years, above columns that hold something else."""
    numbers = {j: cell for j, cell in enumerate(row) if NUMERIC.fullmatch(cell)}
    years = list(numbers.values())
    under = [cell for j in numbers for cell in _column(below, j)]
    rising = len(years) > 1 and all(map(YEAR.fullmatch, years)) and years == sorted(set(years))
    return rising and 2 * sum(bool(YEAR.fullmatch(cell)) for cell in under) < len(under)


def _is_data(row: list[str], below: Grid, numeric: set[int], spaced: bool) -> bool:
    """Whether the likeliest row of names could be an observation. `spaced`: a line above splits into names."""
    heads = [cell for j, cell in enumerate(row) if j in numeric and (j or cell)]
    numbers = [cell for cell in heads if NUMERIC.fullmatch(cell)]
    if heads and any(map(_is_word, heads)):
        return not all(map(str.isdigit, numbers)) and 2 * len(numbers) > len(heads)
    if any(heads) and below:
        return not _is_years(row, below)
    repeating = {j: column for j in range(len(row)) if len(set(column := _column(below, j))) < len(column)}
    recurs = bool(repeating) and all(row[j] in column for j, column in repeating.items()) and len(row) > 1
    return (
        any(NUMERIC.fullmatch(cell) and not cell.isdigit() for cell in row)
        or bool(numbers)
        or recurs
        or (spaced and not numeric)
    )


def _has_two_headings(rows: Grid) -> bool:
    """In a table of text: whether the second row, like the first and unlike any other, shares no cell."""
    counts = Counter(pair for row in rows for pair in enumerate(row))
    apart = [all(counts[pair] == 1 for pair in enumerate(row)) for row in rows]
    return len(rows) > 5 and all(apart[:2]) and 10 * sum(apart[2:]) < len(rows)


def _two_headings(rows: dict[int, list[str]]) -> InputError:
    first, second = sorted(rows)
    return InputError(
        f"The column names could be line {first}, {rows[first][:6]}, or line {second}, {rows[second][:6]}. Give "
        f"--skip {second - 1} for the second. For the first give --skip {first - 1}, with --omit-lines {second} if "
        "the second holds units or similar labels."
    )
