"""Delimited text: CSV, TSV, and columns with spaces between them."""

import codecs
import io
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown
from bayes_uq.io.tables import headings, layout
from bayes_uq.io.tables.arguments import Arguments
from bayes_uq.io.tables.body import Body, as_table, encoding_notes, extra_cells, tidied
from bayes_uq.tables import cells

# With more, a Western "°C" is taken for CJK text. Even cp949, a superset of EUC-KR, does that.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "euc_kr"]
SAMPLE_BYTES = 2**20
CHUNK_CELLS = 1_000_000


def read_delimited(file: Path, arguments: Arguments) -> pd.DataFrame:
    line_count = _count_lines(file)
    try:
        stream = file.open(encoding=arguments.encoding or _encoding_of(file))
    except LookupError:
        raise unknown("encoding", arguments.encoding, ["utf-8", "utf-16", "cp1252", "cp949", "latin-1"]) from None
    with stream:
        source, omitted = _blanked(stream, arguments)
        top = _below(source, arguments.skip or 0).readlines(SAMPLE_BYTES)
        if any("\0" in line for line in top):
            raise InputError("It holds zero bytes, so it is damaged, not text, or UTF-16 (give --encoding utf-16-le).")
        top[:1] = [line.lstrip("\ufeff") for line in top[:1]]
        limits.COLUMNS.check(max((line.count(s) for line in top[:9] for s in layout.SEPARATORS), default=0))
        separator = arguments.separator or layout.find_separator(top)
        rows, ends = layout.split_rows(top, separator)
        starts = [(arguments.skip or 0) + end + 1 for end in [0, *ends]]
        header = headings.position(rows, starts, arguments.skip)
        above, body = starts[header + 1] - 1, rows[header + 1 :]
        names = _names(rows[header], body, top[ends[header] :], separator, arguments.row_names)
        limits.CELLS.check(line_count * len(names))
        plain, mark = layout.plain_columns(body, arguments.decimal)
        width = max(map(len, [names, *body]))
        frame = _parse(_below(source, above), separator, width, plain, mark or ".", above, arguments.missing)
        numbers, empty = _places(source, separator, frame, len(names), above, line_count)
    notes = encoding_notes(codecs.lookup(stream.encoding).name, guessed=not arguments.encoding)
    notes += headings.passed_over(rows[:header], starts, arguments.skip)
    found = Body(frame, names, above, numbers, empty, omitted, notes)
    return as_table(found, arguments, mark, points_are_usual=separator in ", ")


def _count_lines(file: Path) -> int:
    """In constant memory, so that a file past the limits is never loaded."""
    feeds, returns, block = 0, 0, b""
    with file.open("rb") as stream:
        for block in iter(partial(stream.read, SAMPLE_BYTES), b""):
            if len(block) >= SAMPLE_BYTES and b"\n" not in block and b"\r" not in block:
                raise InputError(f"It has a line of more than {SAMPLE_BYTES:,} bytes, so it is no table.")
            feeds += block.count(b"\n")
            returns += 0 if feeds else block.count(b"\r")
            limits.ROWS.check(max(feeds, returns) - layout.TOP_ROWS)
    return max(feeds, returns) + (not block.rstrip(b"\0").endswith((b"\n", b"\r")))


def _encoding_of(file: Path) -> str:
    from charset_normalizer import from_path

    # A table looks like noise beside prose, so no reading is ruled out for that, and valid UTF-8 comes first.
    matches = from_path(file, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=np.inf)
    return min((match.encoding for match in matches), key=lambda name: name != "utf_8", default="utf_8")


def _blanked(stream: TextIO, arguments: Arguments) -> tuple[TextIO, Array]:
    """The text with its omitted lines empty, so that the others keep their numbers; and the omitted lines."""
    if arguments.omit_lines is None:
        return stream, arguments.omitted(0)
    text = stream.readlines()
    omitted = arguments.omitted(len(text))
    for number in omitted:
        text[number - 1] = "\n"
    return io.StringIO("".join(text)), omitted


def _below(stream: TextIO, lines: int) -> TextIO:
    """The stream, placed after its first `lines` lines."""
    stream.seek(0)
    for _ in range(lines):
        if not stream.readline():
            break
    return stream


def _names(row: list[str], body: layout.Grid, text: list[str], separator: str, row_names: bool | None) -> list[str]:
    """The names, after an empty one where each row starts with a name of its own, as from R's write.table."""
    filled = [cells_ for cells_ in body if any(cells_)]
    widths = set(map(len, filled))
    if separator == " " and row[0] == "#" and widths != {len(row)}:  # as NumPy's savetxt writes it
        row = row[1:]
    if separator == " " and widths and max(widths) < len(row):
        raise InputError(
            f"There are {len(row)} column names, {row[:6]}, for rows of {max(widths)} cells. Put quotes around a "
            "name that holds spaces, or give --separator, or the number of lines above the names with --skip."
        )
    if row_names:
        if row[0] != "" and len(row) + 1 not in widths:
            raise InputError(
                f"--row-names is for rows with one cell more than there are names, but the first column is named "
                f"{row[0]!r}. Leave a named column out of '.' with '. - name'."
            )
        return row if row[0] == "" else ["", *row]
    firsts = [cells_[0] for cells_ in filled]
    if widths != {len(row) + 1} or len(set(firsts)) < len(firsts) or not all(cells_[-1] for cells_ in filled):
        return row
    quoted = all(line.startswith('"') for line in text[: len(body)] if line.strip())
    counted = separator != "," and firsts == [str(number + 1) for number in range(len(firsts))]
    spaced = len(" ".join(row).split()) == len(row) + 1  # spaces may stand between some of the names
    return ["", *row] if quoted or (counted and not spaced) else row


def _parse(
    stream: TextIO, separator: str, width: int, plain: set[int], mark: str, above: int, missing: Collection[str]
) -> pd.DataFrame:
    """Every line below the header, with a spare column to catch cells that have no name."""
    limits.COLUMNS.check(width)
    width += 1
    try:
        chunks = pd.read_csv(
            stream,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            dtype=dict.fromkeys(set(range(width)) - plain, "str"),
            keep_default_na=False,
            na_values=list(missing),
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal=mark,
            low_memory=False,
            chunksize=max(1, CHUNK_CELLS // width),
        )
        frame = pd.concat(chunks, ignore_index=True)
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise extra_cells(above + int(found[1])) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(f"A quote on line {above + int(found[1]) + 1} is never closed.") from None
        raise InputError(str(error)) from None
    return pd.DataFrame({position: tidied(frame[position], mark, missing) for position in frame}, copy=False)


def _places(
    stream: TextIO, separator: str, frame: pd.DataFrame, names: int, above: int, line_count: int
) -> tuple[Array, Array]:
    """Each row's first line, and whether it is empty: "NA,NA" is a row, though an incomplete one, and "," is not."""
    empty, last = frame.isna().all(axis="columns").to_numpy(), frame[names - 1]
    # A short row may lack a cell anywhere. Text at the end would show that by moving left; a number would not.
    doubtful = 0 < last.count() < len(last) and _holds_quantities(last)
    if not (empty.any() or doubtful or above + len(frame) < line_count):
        return above + 1 + np.arange(len(frame)), empty
    reader = layout.records(_below(stream, above), separator)
    found = ((len(row) * bool("".join(row).strip()), reader.line_num) for row in reader)
    widths, ends = np.fromiter(found, np.dtype((int, 2)))[: len(frame)].T
    if len(ends) < len(frame):
        raise InputError("Its quotes can be read in more than one way. Put each around a whole cell.")
    numbers = above + 1 + np.append(0, ends)[:-1]
    if doubtful and len(short := np.flatnonzero((widths > 0) & (widths < names))):
        raise InputError(
            f"Line {numbers[short[0]]} has {widths[short[0]]} cells for {names} column names, so it is not clear "
            "which is missing. Add a separator for each empty cell, or leave the line out with --omit-lines. "
            f"{layout.MIXED_SPACES}"
        )
    return numbers, widths == 0


def _holds_quantities(column: pd.Series) -> bool:
    codes, texts = cells.distinct(column.dropna().head(1000))
    return cells.is_quantity(texts, codes)
