"""A table, laid out for the width of a terminal or of a page."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from markupsafe import Markup

from bayes_uq.document.elements import (
    Artist,
    Badge,
    Element,
    Method,
    WithError,
    captioned,
    harmless,
    tag,
    wrapped,
)
from bayes_uq.wording import cell_text, number

WIDEST, NARROWEST_COLUMN, GAP = 110, 12, 2  # in characters
MOST_ROWS, LONGEST_CELL, LONG_CELL = 60, 400, 16
BOLD = 1.08  # how much wider
LETTER, PADDING, STEP, MOST_EMS = 0.56, 1.1, 2, 130  # in ems: what a table needs on a page is rounded up to a step
FIGURE = re.compile(r"(?:[-+±–<>≤×%.,()\d ]|(?<=\d)e|to|inf|over|under|limit){0,60}")


@dataclass
class Table(Element):
    """Columns by heading, or a DataFrame less its index. A cell is text, a number, or a Badge, Method or WithError.

    Floats get three digits. The first `labels` columns name the rows: in text, columns that do not fit follow in
    another table under the same labels, and a heading breaks where it has a newline. Text leaves out the caption.
    On a page that is too narrow for it, each row becomes a block of its own. `values` is a DataFrame of the same
    figures as numbers, for a CSV file.
    """

    columns: Any
    caption: str = ""
    most: int = MOST_ROWS
    labels: int = 1
    values: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.columns = {name: list(cells) for name, cells in self.columns.items()}

    def _cut(self) -> str:
        rows = max(map(len, self.columns.values()), default=0)
        return f"The first {self.most:,} of {rows:,} rows are shown." * (rows > self.most)

    def lines(self, width: int | None) -> list[str]:
        from rich.cells import cell_len

        room, left = width or WIDEST, self.labels
        heads = [list(map(harmless, str(name).split("\n"))) for name in self.columns]
        cells = [[harmless(_cell(cell)) for cell in column[: self.most]] for column in self.columns.values()]
        sizes = [max(map(cell_len, [*h, *c])) for h, c in zip(heads, cells, strict=True)]
        sizes[left:] = [min(size, room // 2) for size in sizes[left:]]
        for_labels = max(room // 2, room - sum(sizes[left:]) - GAP * len(sizes))
        while sum(sizes[:left]) > for_labels and (widest := max(sizes[:left])) > NARROWEST_COLUMN:
            sizes[sizes.index(widest)] -= 1
        parts = [list(range(min(left + 1, len(cells))))]
        for index in range(left + 1, len(cells)):
            if sum(sizes[i] + GAP for i in parts[-1]) + sizes[index] > room:
                parts.append(list(range(left)))
            parts[-1].append(index)
        tables = [_laid_out([("\n".join(heads[i]), cells[i], sizes[i], i < left) for i in part]) for part in parts]
        return [*"\n\n".join(tables).split("\n"), *wrapped(self._cut(), width)]

    def texts(self) -> dict[str, list[str]]:
        """Every row, as it is shown."""
        return {" ".join(str(name).split()): [str(_cell(c)) for c in own] for name, own in self.columns.items()}

    def html(self, artist: Artist | None) -> Markup:
        heads, columns, needs = [], [], []
        for place, (name, column) in enumerate(self.columns.items()):
            cells, title = [_cell(cell) for cell in column[: self.most]], " ".join(str(name).split())
            style = "n" * all(is_figure(str(cell)) for cell in cells)
            heads.append(tag("th", _inline(name, artist), style, ' scope="col"'))
            long = [not style and isinstance(cell, str) and _letters(cell) > LONG_CELL for cell in cells]
            needs.append(_ems(name, cells, long))
            cell = Markup(
                '<td class="{0}"' + ' data-label="{1}"' * (bool(artist) and len(self.columns) > 1) + ">{2}</td>"
            )
            styles = (f"{style or 'long' * wraps}{' key' * (place < self.labels)}".strip() for wraps in long)
            columns.append([cell.format(s, title, _inline(c, artist)) for c, s in zip(cells, styles, strict=True)])
        head, *rows = (tag("tr", Markup().join(row)) for row in [heads, *zip(*columns, strict=True)])
        table = tag("table", tag("thead", head) + tag("tbody", Markup("\n").join(rows)))
        whole, least = (min(STEP * math.ceil(sum(own[k] for own in needs) / STEP), MOST_EMS) for k in (0, 1))
        return captioned(
            tag("div", table, f"table whole-{whole} least-{least}"), f"{self.caption} {self._cut()}".strip()
        )


def _laid_out(columns: Sequence[tuple[str, list[str], int, bool]]) -> str:
    """Each column has its heading, cells, width, and whether it labels the rows. Nothing is read as rich's markup."""
    from rich import console, table
    from rich.cells import cell_len

    grid = table.Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False)
    for head, _, size, left in columns:
        grid.add_column(head, width=max(size, 1), justify="left" if left else "right", overflow="fold")
    rows: Iterable[Sequence[str]] = zip(*(cells for _, cells, _, _ in columns), strict=True)
    if all(cell_len(cell) <= size for _, cells, size, _ in columns for cell in cells):
        rows = [["\n".join(cells) for _, cells, _, _ in columns]]  # no cell folds, and one tall row is much quicker
    for row in rows:
        grid.add_row(*row)
    screen = console.Console(width=10**4, markup=False, emoji=False, highlight=False, force_jupyter=False)
    return "\n".join("".join(piece.text for piece in line).rstrip() for line in screen.render_lines(grid, pad=False))


def _inline(cell: Any, artist: Artist | None) -> str:
    return cell.html(artist) if isinstance(cell, Badge | Method | WithError) else str(cell)


def _cell(cell: Any) -> str | Badge | Method | WithError:
    if isinstance(cell, Badge | Method | WithError):
        return cell
    if type(cell).__name__ == "bool":  # Python's or NumPy's
        return "yes" if cell else "no"
    if isinstance(cell, Real):
        return f"{cell:,}" if isinstance(cell, Integral) else number(float(cell))
    text = cell_text(cell)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"


def _ems(heading: Any, cells: Sequence[Any], long: Sequence[bool]) -> tuple[float, float]:
    """A column's width on a page with only its long cells wrapped, and with every cell broken between its words."""

    def broken(cell: Any) -> float:
        return _letters(cell) if isinstance(cell, Badge | Method) else max(map(_letters, str(cell).split()), default=0)

    whole = least = BOLD * broken(heading)
    for cell, wraps in zip(cells, long, strict=True):
        wrapping = min(max(_letters(cell) / 3, 12), 2 * LONG_CELL)  # so as to take a few lines
        whole = max(whole, max(wrapping, LONG_CELL + 2) if wraps else _letters(cell))
        least = max(least, wrapping if wraps else broken(cell))
    return LETTER * whole + PADDING, LETTER * least + PADDING / 2


def _letters(cell: object) -> float:
    """A cell's width, in letters of the Latin alphabet."""
    beside = 2.0 * isinstance(cell, Badge | Method)
    return beside + sum(map(_letter, str(cell)))


def _letter(letter: str) -> float:
    if letter in "MWmw%@—" or unicodedata.east_asian_width(letter) in "WF":
        return 1.8
    return 1.3 if letter.isupper() or letter in "±<>+×" else 0.6 if letter in " .,()-iljtfr" else 1


def is_figure(text: str) -> bool:
    """Whether a cell is empty, or holds numbers with no more than the words that join them."""
    return FIGURE.fullmatch(text) is not None
