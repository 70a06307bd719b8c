"""The options of `read_table`, as commands and study files offer them, and its notes.

No numerical library is imported here.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    typed: object  # its type on the command line
    stated: tuple[type, ...]  # and in a study file
    metavar: str
    help: str
    shared: bool = False  # whether it also holds for a study's other files of the same type


READING = {
    "encoding": Option(str, (str,), "NAME", "A text file's encoding, such as cp1252.", shared=True),
    "separator": Option(str, (str,), "MARK", "One character, 'tab' or 'space'.", shared=True),
    "decimal": Option(str, (str,), "MARK", "The decimal mark, '.' or ','.", shared=True),
    "skip": Option(int, (int,), "N", "The number of lines above the column names."),
    "sheet": Option(str, (str, int), "NAME", "A sheet or an R data frame: its name, or its position from 1."),
    "missing": Option(
        list[str], (str, list), "TEXT", "A cell that means missing; repeat it. '' keeps a level called NA.", shared=True
    ),
    "omit_lines": Option(str, (str, int, list), "14-17,20", "Lines to leave out, such as rows of totals."),
    "keep_lines": Option(str, (str, int, list), "14,20|all", "Lines that are data, though they look like summaries."),
    "row_names": Option(bool, (bool,), "", "Whether each row starts with a name that has no heading."),
}


def reading_notes(table: object, used: Iterable[object]) -> list[str]:
    """What `read_table` passed over or assumed in a table's file and in these columns."""
    said = getattr(table, "attrs", {})
    by_column = said.get("column_notes", {})
    return [*said.get("notes", ()), *(by_column[name] for name in used if name in by_column)]
