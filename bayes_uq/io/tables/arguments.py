"""The arguments of `read_table`, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.io.tables.lines import Lines
from bayes_uq.tables import cells
from bayes_uq.tables.options import READING

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Arguments:
    encoding: str | None
    separator: str | None
    decimal: str | None
    skip: int | None
    sheet: str | int | None
    own_missing: tuple[str, ...]  # the user's, after the empty cell; none if the user named none
    omit_lines: Lines | None
    keep_lines: Lines | None
    row_names: bool | None

    def __post_init__(self) -> None:
        separator, skip = self.separator, self.skip
        if self.row_names not in (None, True, False):
            raise InputError(
                f"row_names is true or false, not {self.row_names!r}. Leave a named column out with '. - name'."
            )
        if separator is not None and (len(separator) != 1 or separator in '"\r\n' or not separator.isascii()):
            raise InputError(f"The separator must be one character, 'tab' or 'space', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if skip is not None and not (isinstance(skip, int) and skip >= 0):
            raise InputError(f"skip is the number of lines above the column names, so it cannot be {skip!r}.")

    @property
    def missing(self) -> tuple[str, ...]:
        return self.own_missing or cells.MISSING

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any but these, and `missing`, which applies to every kind of file."""
        for name in READING:
            value = getattr(self, name)
            if value is not None and value is not False and name not in (*names, "missing"):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}.")

    def omitted(self, count: int) -> Array:
        """The numbers of the lines to leave out, of a file of `count` lines."""
        if self.omit_lines is None:
            return np.zeros(0, int)
        if self.omit_lines.last > count:
            raise InputError(f"--omit-lines names line {self.omit_lines.last}, but there are {count:,} lines.")
        return 1 + np.flatnonzero(self.omit_lines.holds(np.arange(1, count + 1)))

    def without_codes(self, table: pd.DataFrame) -> pd.DataFrame:
        """The user's missing values in columns that are typed already, so that -999 also stands for -999.0."""
        if not self.own_missing:
            return table
        codes = cells.to_numbers(pd.Series([text.replace(",", ".") for text in self.own_missing], dtype="str"))
        for name, column in table.items():
            if (absent := column.isin(codes if column.dtype.kind in "iuf" else self.own_missing)).any():
                table[name] = column.mask(absent)
        return table


def missing_texts(given: str | Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    texts = given if pd.api.types.is_list_like(given) else [given]
    return tuple(dict.fromkeys(["", *(cells.plain(cells.level_of(text)) for text in texts)]))
