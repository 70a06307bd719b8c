"""Files to data frames: delimited text, spreadsheets and Parquet here, and other programs' files in `packages`."""

import codecs
import csv
import io
import os
import re
import textwrap
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.io.tables import headings, layout, lines, packages, summaries
from bayes_uq.io.tables.lines import Lines
from bayes_uq.tables import cells
from bayes_uq.tables.frames import as_frame

# With more, a Western "°C" is taken for CJK text. Even cp949, a superset of EUC-KR, does that.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "euc_kr"]
SAMPLE_BYTES = 2**20
CHUNK_CELLS = 1_000_000
COLUMNS = limits.Limit("columns in a data file", 10_000)
CELLS = limits.Limit("cells in a data file", limits.DESIGN_CELLS.most)
MOST_GAPS = 1_000  # with more empty rows than this, messages give a cell's row but not its line
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
UNREAD = {
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "a file of SAS",
    rb"MATLAB \d": "a file of MATLAB",
    rb"\x89HDF": "an HDF5 or netCDF file",
    rb"ARROW1": "a Feather file",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code",
    rb"SQLite format": "an SQLite database",
}


@dataclass(frozen=True)
class _Options:
    """The arguments of `read_table`, checked."""

    encoding: str | None
    separator: str | None
    decimal: str | None
    skip: int | None
    sheet: str | int | None
    missing: tuple[str, ...]
    omit_lines: Lines | None
    keep_lines: Lines | None
    row_names: bool | None

    def allow(self, kind: str, *names: str) -> None:
        for name, value in vars(self).items():
            if value is not None and name not in (*names, "missing"):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}.")

    def omitted(self, count: int) -> Array:
        """The numbers of the lines to leave out, of a file of `count` lines."""
        if self.omit_lines is None:
            return np.zeros(0, int)
        if self.omit_lines.last > count:
            raise InputError(f"--omit-lines names line {self.omit_lines.last}, but there are {count:,} lines.")
        return 1 + np.flatnonzero(self.omit_lines.holds(np.arange(1, count + 1)))


@dataclass(frozen=True)
class _Grid:
    """The cells below the names, with each row's line in the file, before any row is left out."""

    frame: pd.DataFrame
    names: list[str]
    header: int  # the line on which the names end
    lines: Array
    empty: Array
    omitted: Array
    notes: list[str]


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
    _check_options(separator, decimal, skip, row_names)
    omit = None if omit_lines is None else Lines.of(omit_lines, "--omit-lines")
    keep_lines = f"1-{10**11}" if isinstance(keep_lines, str) and keep_lines == "all" else keep_lines
    keep = None if keep_lines is None else Lines.of(keep_lines, "--keep-lines")
    options = _Options(encoding, separator, decimal, skip, sheet, _missing(missing), omit, keep, row_names or None)
    try:
        table = _read(file, options)
    except UnicodeError as error:
        raise InputError(f"Cannot read {file}. {_ENCODING} ({error})") from None
    except (InputError, OSError, csv.Error) as error:
        raise InputError(f"Cannot read {file}. {getattr(error, 'strerror', None) or error}") from None
    if missing is not None and len(options.missing) > 1:
        note = f"Cells that hold {listing(options.missing[1:])} were read as missing."
        table.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return table


def _read(file: Path, options: _Options) -> pd.DataFrame:
    if not file.is_file():
        raise InputError("It is not a regular file." if file.exists() else "There is no such file.")
    limits.FILE_BYTES.check(file.stat().st_size)
    with file.open("rb") as stream:
        start = stream.read(64)
    for signature, kind in UNREAD.items():
        if re.match(signature, start):
            raise InputError(f"It is {kind}. Save the table as CSV or Parquet.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        options.allow("a spreadsheet", "decimal", "skip", "sheet", "omit_lines", "keep_lines")
        return _read_sheet(file, options)
    if start.startswith(b"PAR1"):
        options.allow("Parquet")
        table = _read_parquet(file)
    elif (stata := bool(re.match(packages.STATA, start))) or re.match(packages.SPSS, start):
        options.allow("a file of Stata or SPSS", "encoding")
        table = packages.read_stata_or_spss(file, options.encoding, _check_size, stata)
    elif re.match(packages.R_OR_PACKED, start):
        options.allow("a file of R or a compressed one", "encoding", "sheet")
        table = packages.read_r(file, options.encoding, options.sheet)
        _check_size(*table.shape)
    else:
        options.allow("a text file", *vars(options).keys() - {"sheet"})
        return _read_text(file, options)
    # These formats mark their own missing values, so there "NA" is a level unless the user says otherwise.
    return as_frame(table if options.missing is cells.MISSING else _without_codes(table, options.missing))


def _check_size(rows: int, columns: int) -> None:
    limits.ROWS.check(rows)
    COLUMNS.check(columns)
    CELLS.check(rows * columns)


def _missing(given: str | Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return cells.MISSING
    texts = given if pd.api.types.is_list_like(given) else [given]
    return tuple(dict.fromkeys(["", *(cells.plain(cells.level_of(text)) for text in texts)]))


def _without_codes(table: pd.DataFrame, missing: Collection[str]) -> pd.DataFrame:
    """The user's missing values in columns that are typed already, so that -999 also stands for -999.0."""
    codes = cells.to_numbers(pd.Series([text.replace(",", ".") for text in missing], dtype="str"))
    for name, column in table.items():
        if (absent := column.isin(codes if column.dtype.kind in "iuf" else list(missing))).any():
            table[name] = column.mask(absent)
    return table


_SEVERAL = "look like summaries", "them"
_MIXED = "If spaces and tabs both stand between cells, give --separator space."
_ZERO_BYTES = "It holds zero bytes, so it is damaged, not text, or UTF-16 (give --encoding utf-16-le)."
_ENCODING = "It is not text in the expected encoding. Give --encoding, or save it as UTF-8."


def _check_options(separator: str | None, decimal: str | None, skip: int | None, row_names: bool | None) -> None:
    if row_names not in (None, True, False):
        raise InputError(f"row_names is true or false, not {row_names!r}. Leave a named column out with '. - name'.")
    if separator is not None and (len(separator) != 1 or separator in '"\r\n' or not separator.isascii()):
        raise InputError(f"The separator must be one character, 'tab' or 'space', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise InputError(f"skip is the number of lines above the column names, so it cannot be {skip!r}.")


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


def _read_text(file: Path, options: _Options) -> pd.DataFrame:
    line_count = _count_lines(file)
    try:
        stream = file.open(encoding=options.encoding or _encoding_of(file))
    except LookupError:
        raise unknown("encoding", options.encoding, ["utf-8", "utf-16", "cp1252", "cp949", "latin-1"]) from None
    with stream:
        source, omitted = _blanked(stream, options)
        top = _below(source, options.skip or 0).readlines(SAMPLE_BYTES)
        if any("\0" in line for line in top):
            raise InputError(_ZERO_BYTES)
        top[:1] = [line.lstrip("\ufeff") for line in top[:1]]
        COLUMNS.check(max((line.count(s) for line in top[:9] for s in layout.SEPARATORS), default=0))
        separator = options.separator or layout.find_separator(top)
        rows, ends = layout.split_rows(top, separator)
        starts = [(options.skip or 0) + end + 1 for end in [0, *ends]]
        header = _header(rows, starts, options.skip)
        above, body = starts[header + 1] - 1, rows[header + 1 :]
        names = _names(rows[header], body, top[ends[header] :], separator, options.row_names)
        CELLS.check(line_count * len(names))
        plain, mark = layout.plain_columns(body, options.decimal)
        width = max(map(len, [names, *body]))
        frame = _parse(_below(source, above), separator, width, plain, mark or ".", above, options.missing)
        numbers, empty = _places(source, separator, frame, len(names), above, line_count)
    encoding = codecs.lookup(stream.encoding).name
    notes = [] if encoding in ("utf-8", "utf-8-sig", "ascii") else [_encoding_note(encoding, options)]
    notes += _passed_over(rows[:header], starts, options.skip)
    grid = _Grid(frame, names, above, numbers, empty, omitted, notes)
    return _table(grid, options, mark, points_are_usual=separator in ", ")


def _encoding_note(encoding: str, options: _Options) -> str:
    doubt = "" if options.encoding else " If its names or levels look garbled, give --encoding."
    return f"The file was read as {encoding}, not UTF-8.{doubt}"


def _blanked(stream: TextIO, options: _Options) -> tuple[TextIO, Array]:
    """The text with its omitted lines empty, so that the others keep their numbers; and the omitted lines."""
    if options.omit_lines is None:
        return stream, options.omitted(0)
    text = stream.readlines()
    omitted = options.omitted(len(text))
    for number in omitted:
        text[number - 1] = "\n"
    return io.StringIO("".join(text)), omitted


def _passed_over(above: layout.Grid, numbers: Sequence[int], skip: int | None) -> list[str]:
    """The note on the lines above the names. `above` holds those that `skip` did not cover."""
    texts = [" ".join(filter(None, row)) for row in above if any(row)]
    if not (skip or texts):
        return []
    start = f", starting with {textwrap.shorten(texts[0], 60, placeholder='...')!r}," if texts else ""
    header = numbers[len(above)]
    passed = f"The {header - 1} lines above them{start} were" if header > 2 else f"The line above them{start} was"
    return [f"The column names are on line {header} of the file. {passed} passed over."]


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
            f"which is missing. Add a separator for each empty cell, or leave the line out with --omit-lines. {_MIXED}"
        )
    return numbers, widths == 0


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


def _header(rows: layout.Grid, numbers: list[int], skip: int | None) -> int:
    if not any(map(any, rows)):
        raise InputError("It holds no table" + (f" after --skip {skip}." if skip else "."))
    header = headings.find(rows, numbers) if skip is None else next(i for i, row in enumerate(rows) if any(row))
    COLUMNS.check(len(rows[header]))
    return header


def _parse(
    stream: TextIO, separator: str, width: int, plain: set[int], mark: str, above: int, missing: Collection[str]
) -> pd.DataFrame:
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
            raise _extra_cells(above + int(found[1])) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(f"A quote on line {above + int(found[1]) + 1} is never closed.") from None
        raise InputError(str(error)) from None
    return pd.DataFrame({position: _text(frame[position], mark, missing) for position in frame}, copy=False)


def _extra_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than there are column names. Put quotes around a value that holds "
        "the separator, or give --separator, or the number of lines above the names with --skip. If each row "
        f"starts with a name of its own, give --row-names. {_MIXED}"
    )


def _text(column: pd.Series, mark: str, missing: Collection[str]) -> pd.Series:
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


def _table(grid: _Grid, options: _Options, mark: str | None, points_are_usual: bool) -> pd.DataFrame:
    """Leave out the empty rows, type the columns, and record the rows' lines and what was passed over."""
    table, empty = _named(grid), grid.empty
    if empty.all():
        raise InputError(f"It has no rows below the column names on line {grid.header}.")
    if table.shape[1] == 1:  # between the values of a single column, an empty row is an empty cell
        empty = (np.arange(len(empty)) > np.flatnonzero(~empty)[-1]) | np.isin(grid.lines, grid.omitted)
    table = table[~empty].reset_index(drop=True) if empty.any() else table
    limits.ROWS.check(len(table))
    table = layout.interpret(table, options.decimal, mark, points_are_usual)
    table = table if options.missing is cells.MISSING else _without_codes(table, options.missing)
    numbers = grid.lines[~empty]
    after_gap = np.append(False, (grid.empty & ~np.isin(grid.lines, grid.omitted))[:-1])[~empty]
    _refuse_summaries(table, numbers, after_gap, grid, options.keep_lines)
    if numbers[-1] - grid.header - len(table) <= MOST_GAPS:
        gaps = np.diff(numbers, prepend=grid.header) - 1
        rows = np.flatnonzero(gaps)
        table.attrs["lines"] = (grid.header + 1, len(table), np.repeat(rows, gaps[rows]).tolist())
    left_out = [f"Left out, as asked: {lines.named(grid.omitted)} of the file."] if len(grid.omitted) else []
    table.attrs["notes"] = grid.notes + left_out
    table.attrs["column_notes"] = _doubts_about_na(table) if options.missing is cells.MISSING else {}
    return table


def _named(grid: _Grid) -> pd.DataFrame:
    """The columns under their names, without those that have neither a name nor a value."""
    columns = dict(grid.frame.items())
    for column in list(columns.values())[len(grid.names) :]:
        if column.count():
            raise _extra_cells(grid.lines[column.first_valid_index()])
    names = [" ".join(name.splitlines()) for name in grid.names]
    names[0] = re.sub("^# (?!of )", "", names[0])  # as NumPy's savetxt writes it
    used = [(name or f"column{j + 1}", columns[j]) for j, name in enumerate(names) if name or columns[j].count()]
    if repeated := [name for name, count in Counter(name for name, _ in used).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)} on line {grid.header}. Give each its own name, "
            "or the number of lines above the names with --skip."
        )
    return pd.DataFrame(dict(used), copy=False)


def _refuse_summaries(table: pd.DataFrame, numbers: Array, after_gap: Array, grid: _Grid, keep: Lines | None) -> None:
    """A row of totals would pass for an observation wherever its label's column goes unused."""
    rows = summaries.find(table, after_gap)
    if len(rows := rows if keep is None else rows[~keep.holds(numbers[rows])]):
        found, (looks, it) = numbers[rows], ("looks like a summary", "it") if len(rows) == 1 else _SEVERAL
        kept = [f"{first}-{last}" for first, last in (keep.spans if keep else ())]
        raise InputError(
            f"{lines.named(found).capitalize()} {looks} of other rows: line {found[0]} holds "
            f"{listing(map(cells.level_of, table.iloc[rows[0]].dropna()[:6]))}. Leave {it} out with --omit-lines "
            f"{lines.spell(np.union1d(grid.omitted, found))}, or take {it} for data with --keep-lines "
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


def _read_sheet(file: Path, options: _Options) -> pd.DataFrame:
    values, skip = _sheet_values(file, options.sheet), options.skip or 0
    omitted = options.omitted(len(values))
    for number in omitted:
        values[number - 1] = [""] * len(values[number - 1])
    numbers, values = np.arange(min(skip, len(values)), len(values)) + 1, values[skip:]
    top = [[cells.plain(cells.level_of(value)) for value in row] for row in values[: layout.TOP_ROWS]]
    header = _header(top, numbers[: layout.TOP_ROWS].tolist(), options.skip)
    body = pd.DataFrame(values[header + 1 :], columns=range(len(top[header])), dtype=object)
    empty = np.array([all(not str(value).strip() for value in row) for row in values[header + 1 :]], bool)
    frame = pd.DataFrame({position: _sheet_column(body[position], options) for position in body})
    notes = _passed_over(top[:header], numbers[: header + 1].tolist(), options.skip)
    grid = _Grid(frame, top[header], int(numbers[header]), numbers[header + 1 :], empty, omitted, notes)
    return _table(grid, options, None, points_are_usual=True)


def _sheet_column(column: pd.Series, options: _Options) -> pd.Series:
    """Cells that are numbers stay as they are, unless there is text among them."""
    numbers = column.map(cells.is_number).astype(bool)
    rest = _text(column[~numbers], ".", options.missing)
    if numbers.any() and cells.is_missing_number(rest.dropna()).all():
        return column.where(numbers).astype(float)
    return _text(column, options.decimal or ".", options.missing)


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
            _check_size(source.metadata.num_rows, source.metadata.num_columns)
            frame = source.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a whole Parquet file ({error}).") from None
    frame.attrs = {}  # pandas stores them, and they would pass for this reader's own
    return as_frame(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True))
