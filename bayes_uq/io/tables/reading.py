"""Files to data frames. A file's first bytes say which reader takes it."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayes_uq import limits
from bayes_uq.errors import InputError, listing
from bayes_uq.io.tables import packages
from bayes_uq.io.tables.arguments import SEPARATOR_NAMES, Arguments, missing_texts
from bayes_uq.io.tables.delimited import read_delimited
from bayes_uq.io.tables.lines import Lines
from bayes_uq.io.tables.sheets import read_sheet
from bayes_uq.tables.frames import as_frame
from bayes_uq.tables.options import READING

UNREAD = {
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "a file of SAS",
    rb"MATLAB \d": "a file of MATLAB",
    rb"\x89HDF": "an HDF5 or netCDF file",
    rb"ARROW1": "a Feather file",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code",
    rb"SQLite format": "an SQLite database",
}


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
    omit = None if omit_lines is None else Lines.of(omit_lines, "--omit-lines")
    keep_lines = f"1-{10**11}" if isinstance(keep_lines, str) and keep_lines == "all" else keep_lines
    keep = None if keep_lines is None else Lines.of(keep_lines, "--keep-lines")
    arguments = Arguments(encoding, separator, decimal, skip, sheet, missing_texts(missing), omit, keep, row_names)
    try:
        table = _read(file, arguments)
    except UnicodeError as error:
        raise InputError(
            f"Cannot read {file}. It is not text in the expected encoding. Give --encoding, or save it as UTF-8. "
            f"({error})"
        ) from None
    except (InputError, OSError, csv.Error) as error:
        raise InputError(f"Cannot read {file}. {getattr(error, 'strerror', None) or error}") from None
    if codes := arguments.own_missing[1:]:
        note = f"Cells that hold {listing(codes)} were read as missing."
        table.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return table


def _read(file: Path, arguments: Arguments) -> pd.DataFrame:
    if not file.is_file():
        raise InputError("It is not a regular file." if file.exists() else "There is no such file.")
    limits.FILE_BYTES.check(file.stat().st_size)
    with file.open("rb") as stream:
        start = stream.read(64)
    for signature, kind in UNREAD.items():
        if re.match(signature, start):
            raise InputError(f"It is {kind}. Save the table as CSV or Parquet.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        arguments.allow("a spreadsheet", "decimal", "skip", "sheet", "omit_lines", "keep_lines")
        return read_sheet(file, arguments)
    if start.startswith(b"PAR1"):
        arguments.allow("Parquet")
        table = _read_parquet(file)
    elif (stata := bool(re.match(packages.STATA, start))) or re.match(packages.SPSS, start):
        arguments.allow("a file of Stata or SPSS", "encoding")
        table = packages.read_stata_or_spss(file, arguments.encoding, stata)
    elif re.match(packages.R_OR_PACKED, start):
        arguments.allow("a file of R or a compressed one", "encoding", "sheet")
        table = packages.read_r(file, arguments.encoding, arguments.sheet)
        limits.check_table(*table.shape)
    else:
        arguments.allow("a text file", *READING.keys() - {"sheet"})
        return read_delimited(file, arguments)
    # These formats mark their own missing values, so there "NA" is a level unless the user says otherwise.
    return as_frame(arguments.without_codes(table))


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file) as source:
            limits.check_table(source.metadata.num_rows, source.metadata.num_columns)
            frame = source.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a whole Parquet file ({error}).") from None
    frame.attrs = {}  # pandas stores them, and they would pass for this reader's own
    return as_frame(frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True))
