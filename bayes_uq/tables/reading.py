"""Files to data frames: delimited text, spreadsheets and Parquet."""

import csv
import os
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.tables import cells, layout
from bayes_uq.tables.frames import as_frame

# With more, a Western "°C" is taken for CJK text. Even cp949, a superset of EUC-KR, does that.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "euc_kr"]
SAMPLE_BYTES = 2**20
CHUNK_CELLS = 1_000_000
COLUMNS = limits.Limit("columns in a data file", 10_000)
CELLS = limits.Limit("cells in a data file", limits.DESIGN_CELLS.most)
MOST_GAPS = 1_000  # with more empty rows than this, messages give a cell's row but not its line
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average|합계|총계|평균):?")


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    sheet: str | int | None = None,
    missing: str | Sequence[str] | None = None,
    omit_lines: str | int | Sequence[int] | None = None,
    keep_lines: str | int | Sequence[int] | None = None,
    row_names: bool | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, spreadsheet, Parquet, Stata, SPSS or R file. What is ambiguous is refused.

    encoding     such as "cp1251"; any but UTF-8 is named in the notes
    separator    one character, "tab", or "space" for any run of spaces and tabs
    decimal      "." or ","
    skip         the number of lines above the column names
    sheet        a sheet, or a data frame in an R workspace: its name, or its position from 1
    missing      the cells that mean missing, in place of NA, NULL and the like; "" keeps a level called NA
    omit_lines   lines of the file to leave out, such as rows of totals: "14-17,20" or [14, 15]
    keep_lines   lines that are observations though they look like summaries, in the same form, or "all"
    row_names    True if each row starts with a name that has no heading, as from R's write.table

    `attrs["notes"]` of the result says what was passed over or assumed. A model adds that to its own notes.
    """
    file = Path(path).expanduser()
    separator = SEPARATOR_NAMES.get(separator or "", separator)
    _check_options(separator, decimal, skip)
    try:
        if not file.is_file():
            raise InputError("It is not a regular file." if file.exists() else "There is no such file.")
        limits.FILE_BYTES.check(file.stat().st_size)
        with file.open("rb") as stream:
            signature = stream.read(4)
        if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            _refuse_options("a spreadsheet", encoding=encoding, separator=separator)
            return _read_sheet(file, sheet, decimal, skip)
        if signature == b"PAR1":
            _refuse_options("Parquet", encoding=encoding, separator=separator, decimal=decimal, skip=skip, sheet=sheet)
            return _read_parquet(file)
        _refuse_options("a text file", sheet=sheet)
        return _read_text(file, encoding, separator, decimal, skip)
    except UnicodeError as error:
        raise InputError(f"Cannot read {file}. {_ENCODING} ({error})") from None
    except (InputError, OSError, csv.Error) as error:
        raise InputError(f"Cannot read {file}. {getattr(error, 'strerror', None) or error}") from None


_ZERO_BYTES = "It holds zero bytes, so it is damaged, not text, or UTF-16 (give --encoding utf-16-le)."
_ENCODING = "It is not text in the expected encoding. Unpack it if it is compressed, or give --encoding."


def _check_options(separator: str | None, decimal: str | None, skip: int | None) -> None:
    if separator is not None and (len(separator) != 1 or separator in '"\r\n' or not separator.isascii()):
        raise InputError(f"The separator must be one character, 'tab' or 'space', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise InputError(f"skip is the number of lines above the column names, so it cannot be {skip!r}.")


def _refuse_options(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} does not apply to {kind}.")


def _survey(file: Path) -> tuple[bytes, int]:
    """The first block of lines that is not plain ASCII, and the number of lines, in constant memory."""
    sample, feeds, returns = b"", 0, 0
    with file.open("rb") as stream:
        for block in iter(partial(stream.read, SAMPLE_BYTES), b""):
            # End on a whole character: UTF-16, which has zero bytes, is in pairs already.
            block += b"" if b"\0" in block else stream.readline(SAMPLE_BYTES)
            sample = sample or (b"" if block.isascii() and b"\0" not in block else block)
            if len(block) >= SAMPLE_BYTES and b"\n" not in block and b"\r" not in block:
                raise InputError(f"It has a line of more than {SAMPLE_BYTES:,} bytes, so it is no table.")
            feeds += block.count(b"\n")
            returns += 0 if feeds else block.count(b"\r")
            limits.ROWS.check(max(feeds, returns) - layout.TOP_ROWS)
    return sample, max(feeds, returns)


def _encoding_of(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table looks like noise beside prose, so no reading is ruled out for that, and valid UTF-8 comes first.
    matches = from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=np.inf)
    if not matches:
        raise InputError(_ENCODING)
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def _read_text(
    file: Path, encoding: str | None, separator: str | None, decimal: str | None, skip: int | None
) -> pd.DataFrame:
    sample, line_count = _survey(file)
    try:
        stream = file.open(encoding=encoding or _encoding_of(sample))
    except LookupError:
        raise unknown("encoding", encoding, ["utf-8", "utf-16", "cp1252", "cp949", "latin-1"]) from None
    with stream:
        lines = _below(stream, skip or 0).readlines(SAMPLE_BYTES)
        if any("\0" in line for line in lines):
            raise InputError(_ZERO_BYTES)
        lines[:1] = [line.lstrip("\ufeff") for line in lines[:1]]
        COLUMNS.check(max((line.count(s) for line in lines[:9] for s in layout.SEPARATORS), default=0))
        separator = separator or layout.find_separator(lines)
        rows, ends = layout.split_rows(lines, separator)
        header = _header(rows, skip)
        names, body = rows[header], rows[header + 1 :]
        if separator != "," and body and all(_is_numbered(r, i, names) for i, r in enumerate(body, 1)):
            names = ["", *names]
        CELLS.check(line_count * len(names))
        above = (skip or 0) + ends[header]
        plain, mark = layout.plain_columns(body, decimal)
        width = max(map(len, [names, *body]))
        frame = _parse(_below(stream, above), separator, width, plain, mark or ".", above)
        empty, last = frame.isna().all(axis="columns").to_numpy(), frame[len(names) - 1]
        # A short row may lack a cell anywhere. Text at the end would show that by moving left; a number would not.
        doubtful = 0 < last.count() < len(last) and _holds_quantities(last)
        if empty.any() or doubtful:  # "NA,NA" is a row, though an incomplete one, and "," is not
            records = csv.reader(_below(stream, above), delimiter=separator, skipinitialspace=True)
            widths = np.fromiter((len(row) * bool("".join(row).strip()) for row in records), int)[: len(frame)]
            empty = widths == 0
            if doubtful and len(short := np.flatnonzero(~empty & (widths < len(names)))):
                raise InputError(
                    f"Line {above + 1 + short[0]} has {widths[short[0]]} cells for {len(names)} column names, so it "
                    "is not clear which is missing. Add a separator for each empty cell, or delete the line."
                )
    table = _tidy(frame, names, above, empty)
    return layout.interpret(table, decimal, mark, points_are_usual=separator in ", ")


def _holds_quantities(column: pd.Series) -> bool:
    codes, texts = cells.distinct(column.dropna().head(1000))
    return cells.is_quantity(texts, codes)


def _below(stream: TextIO, lines: int) -> TextIO:
    """The stream, placed after its first `lines` lines."""
    stream.seek(0)
    for _ in range(lines):
        if not stream.readline():
            break
    return stream


def _is_numbered(row: list[str], number: int, names: list[str]) -> bool:
    """Whether a row starts with its number, which R's write.table gives no column name."""
    return len(row) == len(names) + 1 and row[0] == str(number) and row[-1] != ""


def _header(rows: layout.Rows, skip: int | None) -> int:
    if not any(map(any, rows)):
        raise InputError("It holds no table" + (f" after --skip {skip}." if skip else "."))
    header = layout.find_header(rows) if skip is None else next(i for i, row in enumerate(rows) if any(row))
    COLUMNS.check(len(rows[header]))
    return header


def _parse(stream: TextIO, separator: str, width: int, plain: set[int], mark: str, above: int) -> pd.DataFrame:
    """Every line below the header, with a spare column to catch cells that have no name."""
    COLUMNS.check(width)
    width += 1
    try:
        chunks = pd.read_csv(
            stream,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            dtype=dict.fromkeys(set(range(width)) - plain, "str"),
            keep_default_na=False,
            na_values=cells.MISSING,
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal=mark,
            low_memory=False,
            chunksize=max(1, CHUNK_CELLS // width),
        )
        frame = pd.concat(chunks, ignore_index=True)
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _extra_cells(above + int(found[1])) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(f"A quote on line {above + int(found[1]) + 1} is never closed.") from None
        raise InputError(str(error)) from None
    return pd.DataFrame({position: _text(frame[position], mark) for position in frame}, copy=False)


def _extra_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than there are column names. Put quotes around a value that holds "
        "the separator, or give --separator, or the number of lines above the names with --skip."
    )


def _text(column: pd.Series, mark: str) -> pd.Series:
    """A column that is not numbers as text, with no stray spaces and with missing values as such."""
    if column.dtype.kind in "iuf":
        return column
    if column.dtype != "str":
        column = column.map(partial(_spelling, mark=mark), na_action="ignore").astype("str")
    column = column.str.strip()
    if not column.dropna().str.isascii().all():
        column = column.str.normalize("NFC")
    return column.where(~column.isin(cells.MISSING))


def _spelling(value: object, mark: str) -> str:
    return cells.level_of(value).replace(".", mark) if isinstance(value, float) else cells.level_of(value)


def _tidy(frame: pd.DataFrame, names: list[str], above: int, empty: Array) -> pd.DataFrame:
    """Name the columns, leave out empty rows and nameless empty columns, and record the rows' lines."""
    columns = dict(frame.items())
    for column in list(columns.values())[len(names) :]:
        if column.count():
            raise _extra_cells(above + 1 + column.first_valid_index())
    names = [" ".join(name.splitlines()) for name in names]
    names[0] = re.sub("^# (?!of )", "", names[0])  # as NumPy's savetxt writes it
    used = [(name or f"column{j + 1}", columns[j]) for j, name in enumerate(names) if name or columns[j].count()]
    if repeated := [name for name, count in Counter(name for name, _ in used).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)} on line {above}. Give each its own name, "
            "or the number of lines above the names with --skip."
        )
    table = pd.DataFrame(dict(used), copy=False)
    if empty.all():
        raise InputError(f"It has no rows below the column names on line {above}.")
    if len(used) == 1:  # between the values of a single column, an empty row is an empty cell
        empty = np.arange(len(empty)) > np.flatnonzero(~empty)[-1]
    table = table[~empty] if empty.any() else table
    limits.ROWS.check(len(table))
    _refuse_summary(table, above)
    table = table.reset_index(drop=True)
    gaps = np.flatnonzero(empty)
    multiline = any(table[name].str.contains("\n", regex=False).any() for name in table.select_dtypes("str"))
    if len(gaps) <= MOST_GAPS and not multiline:
        table.attrs["lines"] = (above + 1, len(table), (gaps - np.arange(len(gaps))).tolist())
    return table


def _refuse_summary(table: pd.DataFrame, above: int) -> None:
    """A row of totals would pass for an observation wherever its label's column goes unused."""
    labels = table.iloc[:, 0]
    for row, label in labels.tail(3).items():
        if isinstance(label, str) and SUMMARY.fullmatch(label) and (labels == label).sum() == 1:
            raise InputError(
                f"Line {above + 1 + row} starts with {label!r}, so it looks like a summary of the other "
                "rows. Delete it, or relabel it if it is an observation."
            )


def _read_sheet(file: Path, sheet: str | int | None, decimal: str | None, skip: int | None) -> pd.DataFrame:
    values = _sheet_values(file, sheet)[skip or 0 :]
    top = [[cells.plain(cells.level_of(value)) for value in row] for row in values[: layout.TOP_ROWS]]
    header = _header(top, skip)
    body = pd.DataFrame(values[header + 1 :], columns=range(len(top[header])), dtype=object)
    empty = np.array([all(not str(value).strip() for value in row) for row in values[header + 1 :]], bool)
    frame = pd.DataFrame({position: _sheet_column(body[position], decimal) for position in body})
    table = _tidy(frame, top[header], (skip or 0) + header + 1, empty)
    return layout.interpret(table, decimal, None, points_are_usual=True)


def _sheet_column(column: pd.Series, decimal: str | None) -> pd.Series:
    """Cells that are numbers stay as they are, unless there is text among them."""
    numbers = column.map(cells.is_number).astype(bool)
    rest = _text(column[~numbers], ".")
    if numbers.any() and cells.is_missing_number(rest.dropna()).all():
        return column.where(numbers).astype(float)
    return _text(column, decimal or ".")


def _sheet_values(file: Path, sheet: str | int | None) -> list[list[Any]]:
    """The cells of the chosen sheet, or of the one visible sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                limits.FILE_BYTES.check(sum(member.file_size for member in archive.infolist()))
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if sheet is not None:
                choices = {str(number): name for number, name in enumerate(names, 1)}
                choices |= {name: name for name in book.sheet_names}
                if str(sheet) not in choices:
                    raise unknown("sheet", sheet, book.sheet_names)
                names = [choices[str(sheet)]]
            return _only_table([book.get_sheet_by_name(name, load_merged_cells=False) for name in names])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"It is not a spreadsheet that can be opened ({error}).") from None


def _only_table(pages: list[Any]) -> list[list[Any]]:
    """A sheet with a single row or column is taken for notes, unless there is nothing else."""
    filled = [page for page in pages if page.end is not None]
    tables = [page for page in filled if min(page.height, page.width) > 1] or filled
    if not tables:
        return []
    if len(tables) > 1:
        raise InputError(f"The sheets {listing(page.name for page in tables)} hold data. Choose with --sheet.")
    CELLS.check((tables[0].end[0] + 1) * (tables[0].end[1] + 1))
    return tables[0].to_python(skip_empty_area=False)


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file) as source:
            limits.ROWS.check(source.metadata.num_rows)
            COLUMNS.check(source.metadata.num_columns)
            CELLS.check(source.metadata.num_rows * source.metadata.num_columns)
            frame = source.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a whole Parquet file ({error}).") from None
    return as_frame(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True))
