"""Plain text for the terminal. Nothing is read as markup, and control characters are shown, not obeyed."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, chop_cells

WIDEST = 110
GAP = "  "
NARROWEST_COLUMN = 12
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # with those that reorder text


def harmless(text: object) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def width() -> int:
    return max(40, min(WIDEST, shutil.get_terminal_size().columns))


def say(text: object = "", indent: int = 0, bullet: str = "") -> None:
    """A paragraph, wrapped between words only, so that a path can be copied."""
    first = " " * indent + bullet
    wrapper = textwrap.TextWrapper(width(), first, " " * len(first), break_long_words=False, break_on_hyphens=False)
    print(wrapper.fill(harmless(text)))


def heading(text: str) -> None:
    say()
    say(text)
    print("-" * min(width(), cell_len(harmless(text))))


def show_findings(findings: Mapping[str, Iterable[str]]) -> None:
    for question, sentences in findings.items():
        heading(question)
        for sentence in sentences:
            say(sentence, bullet="* ")


def show_table(columns: Mapping[str, Iterable[Any]], left: int = 1) -> None:
    """Columns of text by heading; the first `left` label the rows. A heading may have several lines.

    Columns that do not fit follow in another table, under the same labels.
    """
    depth = max(name.count("\n") for name in columns) + 1
    cells = [
        [harmless(cell) for cell in (*[""] * (depth - 1 - name.count("\n")), *name.split("\n"), *column)]
        for name, column in columns.items()
    ]
    sizes = [max(map(cell_len, column)) for column in cells]
    sizes = [min(size, max(NARROWEST_COLUMN, width() // 2 // max(1, left))) for size in sizes[:left]] + [
        min(size, width() // 2) for size in sizes[left:]
    ]
    parts: list[list[int]] = []
    for index in range(left, len(cells)):
        if not parts or sum(sizes[i] + len(GAP) for i in parts[-1]) + sizes[index] > width():
            parts.append(list(range(left)))
        parts[-1].append(index)
    for number, part in enumerate(parts or [list(range(left))]):
        if number:
            print()
        for row in zip(*(cells[i] for i in part), strict=True):
            _show_row(row, [sizes[i] for i in part], left)


def _show_row(row: Sequence[str], sizes: Sequence[int], left: int) -> None:
    for line in zip_longest(*map(chop_cells, row, sizes), fillvalue=""):
        spaces = [" " * (size - cell_len(cell)) for cell, size in zip(line, sizes, strict=True)]
        print(GAP.join(c + spaces[i] if i < left else spaces[i] + c for i, c in enumerate(line)).rstrip())
