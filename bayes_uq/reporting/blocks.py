"""The pieces of a page. Each takes plain values, escapes them, and gives markup."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayes_uq.analysis.inputs import cell_text
from bayes_uq.plots.colours import colour
from bayes_uq.wording import number

if TYPE_CHECKING:
    from bayes_uq.reporting.figures import Picture

MOST_ROWS = 60
LONGEST_CELL = 400
TONES = {
    **dict.fromkeys(("agrees", "passed", "inside", "best", "valid"), "good"),
    **dict.fromkeys(("too narrow", "too wide", "shifted", "failed", "outside", "flagged", "invalid"), "bad"),
    **dict.fromkeys(("inconclusive", "gap"), "open"),
}
TEMPLATES = Environment(
    loader=PackageLoader("bayes_uq.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _macro(name: str, *arguments: Any) -> Markup:
    return getattr(TEMPLATES.get_template("blocks.html").module, name)(*arguments)


def paragraph(text: str) -> Markup:
    return _macro("element", "p", "", text)


def note(text: str) -> Markup:
    """A quieter paragraph: how to read a figure, or what was left out of it."""
    return _macro("element", "p", "note", text)


def alert(text: str) -> Markup:
    return _macro("element", "p", "alert", text)


def heading(text: str) -> Markup:
    return _macro("element", "h3", "", text)


def code(lines: Iterable[str]) -> Markup:
    return _macro("element", "pre", "", "\n".join(lines))


def bullets(sentences: Iterable[str]) -> Markup:
    return _macro("bullets", list(sentences))


def folded(summary: str, *content: Markup) -> Markup:
    """Content that opens on a click."""
    return _macro("folded", summary, content)


def pictures(*shown: "Picture", caption: str = "") -> Markup:
    """Pictures side by side, as many as the screen has room for, over one caption."""
    return _macro("pictures", shown, caption)


def badge(word: str, tone: str | None = None) -> Markup:
    """A verdict. Its tone is "good", "bad" or "open", or that which TONES gives the word."""
    return _macro("element", "span", f"badge {tone or TONES.get(word, '')}", word)


def method_label(method: str) -> Markup:
    """A method's name beside its colour."""
    return _macro("swatch", colour(method), method)


def legend(methods: Iterable[str]) -> Markup:
    return _macro("element", "p", "note", Markup(" &emsp; ").join(map(method_label, methods)))


def with_error(value: str, error: str) -> Markup:
    return _macro("with_error", value, error)


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[str]
    numeric: bool


def table(columns: pd.DataFrame | Mapping[Any, Iterable[Any]], caption: str = "", most: int = MOST_ROWS) -> Markup:
    """Columns by heading; a frame's index is left out. Floats get three digits, and markup stays markup."""
    listed = [(name, list(cells)) for name, cells in columns.items()]
    rows = len(listed[0][1]) if listed else 0
    if rows > most:
        caption = f"{caption} The first {most:,} of {rows:,} rows are shown.".strip()
    texts = [(name, [_text(cell) for cell in cells[:most]]) for name, cells in listed]
    shown = [_Column(name, cells, all(map(_is_figure, cells))) for name, cells in texts]
    return _macro("table", shown, min(rows, most), caption)


def _text(cell: Any) -> str:
    if isinstance(cell, Markup):
        return cell
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, Real):
        return f"{cell:,}" if isinstance(cell, Integral) else number(float(cell))
    text = cell_text(cell)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"


def _is_figure(text: str) -> bool:
    return text.lstrip("+-±")[:1] in "0123456789–" or text.lstrip("-") == "inf"
