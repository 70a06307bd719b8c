"""Spreadsheets: Excel's and OpenDocument's."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.io.tables import headings, layout
from bayes_uq.io.tables.arguments import Arguments
from bayes_uq.io.tables.body import Body, as_table, tidied
from bayes_uq.tables import cells


def read_sheet(file: Path, arguments: Arguments) -> pd.DataFrame:
    values, skip = _sheet_values(file, arguments.sheet), arguments.skip or 0
    omitted = arguments.omitted(len(values))
    for number in omitted:
        values[number - 1] = [""] * len(values[number - 1])
    numbers, values = np.arange(min(skip, len(values)), len(values)) + 1, values[skip:]
    top = [[cells.plain(cells.level_of(value)) for value in row] for row in values[: layout.TOP_ROWS]]
    header = headings.position(top, numbers[: layout.TOP_ROWS].tolist(), arguments.skip)
    body = pd.DataFrame(values[header + 1 :], columns=range(len(top[header])), dtype=object)
    empty = np.array([all(not str(value).strip() for value in row) for row in values[header + 1 :]], bool)
    frame = pd.DataFrame({position: _sheet_column(body[position], arguments) for position in body})
    notes = headings.passed_over(top[:header], numbers[: header + 1].tolist(), arguments.skip)
    found = Body(frame, top[header], int(numbers[header]), numbers[header + 1 :], empty, omitted, notes)
    return as_table(found, arguments, None, points_are_usual=True)


def _sheet_column(column: pd.Series, arguments: Arguments) -> pd.Series:
    """Cells that are numbers stay as they are, unless there is text among them."""
    numbers = column.map(cells.is_number).astype(bool)
    rest = tidied(column[~numbers], ".", arguments.missing)
    if numbers.any() and cells.is_missing_number(rest.dropna()).all():
        return column.where(numbers).astype(float)
    return tidied(column, arguments.decimal or ".", arguments.missing)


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
    limits.CELLS.check((tables[0].end[0] + 1) * (tables[0].end[1] + 1))
    return tables[0].to_python(skip_empty_area=False)
